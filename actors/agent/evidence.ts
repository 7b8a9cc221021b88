// What a call's evidence means for the agent: notes for the model, and facts for the loop to weigh.
import { describeProgress } from '../../guardrails/guarded.ts';
import { armsGate } from '../../guardrails/reflect.ts';
import { isMutation } from '../../guardrails/tiers.ts';
import { clip } from '../../guardrails/wording.ts';
import { controlAlias } from '../../harness/planner/controls.ts';
import { CRASH_LOOP } from '../../machines/agent-loop.ts';
import { callOf } from '../calls/call.ts';
import { type EndedCall, type EndingFact, mayHaveApplied, recordEnding } from '../calls/evidence.ts';
import { activeRun, failRun, type LoopActor } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';

const WARN_FROM_REPEATS = 3;

export function recordForModel(tx: Transaction, fact: EndingFact): void {
  recordEnding(tx, fact, (ended) => {
    const arms = armsReflectGate(ended);
    const repeats = (activeRun(tx).repeats.get(ended.resultHash) ?? 0) + 1;
    const reader = controlAlias('read_evidence', ended.agent?.registry);
    return {
      arms: arms || undefined,
      notes: notesOn(ended, { arms, repeats }),
      reader: reader === 'read_evidence' ? undefined : reader,
    };
  });
}

export function weighEvidence(tx: Transaction, loop: LoopActor): void {
  const { ended, error } = loop.getSnapshot().context;
  for (const { id, isOutOfAttempts } of error ? [] : ended) {
    // Failing the run ends its other calls too. The loop then asks again, for all of them.
    const { tool, retrieval, ended: entry } = callOf(tx, id);
    if (entry?.own?.terminal) return failRun(tx, 'tool_terminal', `${tool}: ${entry.error}`);
    if (retrieval && isOutOfAttempts) return failRun(tx, CRASH_LOOP.code, CRASH_LOOP.message);
  }
  const own = ended.map(({ id }) => callOf(tx, id).ended?.own ?? {});
  tx.send(loop, {
    type: 'recorded',
    succeeded: ended.some(({ outcome }) => outcome === 'succeeded' || outcome === 'simulated'),
    mutated: own.some(({ arms }) => arms),
    repeats: Math.max(0, ...own.map(({ resultHash = '' }) => activeRun(tx).repeats.get(resultHash) ?? 0)),
  });
}

function armsReflectGate({ call, outcome, result, agent }: EndedCall): boolean {
  if (agent?.definition.reflect === false) return false;
  // A parent answers for what its children changed.
  if (
    result?.changes?.some(
      (line) =>
        isMutation({ ...line, readOnly: false }) && (line.outcome === 'succeeded' || line.mayHaveApplied),
    )
  )
    return true;
  const dispatched = call.attempt > 0;
  return armsGate(call, { outcome, dispatched, mayHaveApplied: mayHaveApplied(call, outcome, result) });
}

/** What the model is told after the result. */
function notesOn(
  { call, outcome, result, agent }: EndedCall,
  { arms, repeats }: { arms: boolean; repeats: number },
): string[] | undefined {
  const notes: string[] = [];
  if (result?.source && outcome === 'succeeded') notes.push(result.summary);
  if (result?.changes?.length) {
    const receipt = result.changes.map(({ evidenceId: _id, ...line }) => line);
    notes.push(`Its receipt:\n${describeProgress({ goals: [], receipt })}`);
  }
  if (call.isEdited) {
    const input = clip(JSON.stringify(call.input), 4000);
    notes.push(`A person changed the arguments before approving. The call was: ${input}`);
  }
  if (result?.effect === 'unknown' && mayHaveApplied(call, outcome, result)) {
    notes.push('It may have been applied before it failed. Check before you repeat it.');
  }
  if (repeats >= WARN_FROM_REPEATS) {
    notes.push(`This call has now given the same result ${repeats} times. Try something else, or answer.`);
  }
  if (arms)
    notes.push(
      `Call ${controlAlias('reflect', agent?.registry)} once, after your last change and before you answer.`,
    );
  return notes.length > 0 ? notes : undefined;
}
