// Evidence reports how each call ended. It never ends the task.
import { hash } from 'node:crypto';
import { armsGate } from '../../guardrails/reflect.ts';
import { isMutation } from '../../guardrails/tiers.ts';
import type { Outcome } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import { type CallResult, textOf } from '../../harness/tools/evidence.ts';
import { controlAlias } from '../../harness/planner/controls.ts';
import { CRASH_LOOP } from '../../machines/agent-loop.ts';
import type { CallEnding } from '../../machines/tool-call.ts';
import type { Resolution } from '../api/events.ts';
import type { Transaction } from '../kernel/transaction.ts';
import type { EntryOf, FrozenCall } from '../journal/entries.ts';
import type { CallView } from '../runs/view.ts';
import { closeRequest, LOSSES } from './requests.ts';

type Ended = EntryOf<'call.ended'>;

/** A call that has ended, with its result if it has one. */
interface EndedCall extends CallEnding {
  call: CallView;
  result: CallResult | undefined;
  /** A process that does not know the agent can still record a cancel, and then no model will read on. */
  agent: CompiledAgent | undefined;
}

/** What one call's evidence means for the loop. */
interface Weight {
  outcome: Outcome;
  /** It arms the ReflectGate. */
  arms: boolean;
  /** How often the run has now had this result from this call. */
  repeats: number;
}

const WARN_FROM_REPEATS = 3;

export function recordEvidence(tx: Transaction): void {
  const { loop } = tx;
  // Failing the run ends its other calls too, and they belong in the same record.
  if (!loop.getSnapshot().context.error) failIfTerminal(tx);
  const recorded = loop.getSnapshot().context.ended.map((ending) => record(tx, ending));
  tx.send(loop, {
    type: 'recorded',
    succeeded: recorded.some(({ outcome }) => outcome === 'succeeded' || outcome === 'simulated'),
    mutated: recorded.some(({ arms }) => arms),
    repeats: Math.max(0, ...recorded.map(({ repeats }) => repeats)),
  });
}

function failIfTerminal(tx: Transaction): void {
  for (const { id, outcome, loss } of tx.loop.getSnapshot().context.ended) {
    const call = tx.call(id);
    const result = tx.results.get(id);
    if (result?.terminal) return tx.fail('tool_terminal', `${call.tool}: ${result.error}`);
    // A search that was cancelled or timed out after a crash has not run out of attempts.
    const isOutOfAttempts = outcome === 'failed' && !result && loss === 'crash';
    if (call.retrieval && isOutOfAttempts) return tx.fail(CRASH_LOOP.code, CRASH_LOOP.message);
  }
}

/** For what never became a call that could run. */
export function recordInvalid(
  tx: Transaction,
  call: Pick<FrozenCall, 'id' | 'tool' | 'input'>,
  problem: string,
): void {
  write(tx, call, { outcome: 'invalid', summary: 'Nothing ran.', error: problem });
}

function write(
  tx: Transaction,
  { id, tool, input }: Pick<FrozenCall, 'id' | 'tool' | 'input'>,
  facts: Pick<Ended, 'outcome' | 'summary'> & Partial<Ended>,
): void {
  tx.write({
    type: 'call.ended',
    evidenceId: `e${tx.view.evidence.size + 1}`,
    callId: id,
    tool,
    input,
    ...facts,
    artifacts: facts.artifacts ?? [],
    answerReadiness: facts.outcome === 'succeeded',
    openGoals: tx.run.goals.flatMap((goal) => (goal.status === 'open' ? goal.id : [])),
    durationMs: facts.durationMs ?? 0,
  });
}

export function mayHaveApplied(
  call: CallView,
  outcome: Outcome,
  result: CallResult | undefined,
): true | undefined {
  return (isStartedWrite(call) && outcome !== 'succeeded' && result?.effect !== 'none') || undefined;
}

function isStartedWrite({ readOnly, attempt }: CallView): boolean {
  return !readOnly && attempt > 0;
}

function record(tx: Transaction, ending: CallEnding): Weight {
  const { id, outcome } = ending;
  const call = tx.call(id);
  const result = tx.results.get(id);
  const agent = tx.services.agents.get(tx.state.key.agent);
  const ended = { ...ending, call, result, agent };
  closeRequest(tx, call, resolutionOf(outcome, result));
  const released = result?.effect === 'none' ? call.reserved : undefined;
  if (released) tx.spend(released, -1);

  const sameness = samenessOf(ended);
  const weight = {
    outcome,
    arms: armsReflectGate(ended),
    repeats: (tx.run.repeats.get(sameness) ?? 0) + 1,
  };
  const reader = controlAlias('read_evidence', agent?.registry);
  write(tx, call, {
    outcome,
    mayHaveApplied: mayHaveApplied(call, outcome, result),
    summary: result?.summary ?? explain(tx, ended),
    output: result?.output,
    error: result?.error,
    artifacts: result?.artifacts,
    durationMs: result?.durationMs,
    own: {
      sameness,
      notes: notesOn(ended, weight),
      reader: reader === 'read_evidence' ? undefined : reader,
      textField: result?.textField,
      doubt: doubtLeftBy(ended),
      unheard: (isStartedWrite(call) && (!result || result.isHearsay)) || undefined,
      released: released && true,
      memo: result?.memo,
    },
  });
  return weight;
}

function samenessOf({ call, outcome, result }: EndedCall): string {
  const whole = `${call.digest} ${outcome} ${result?.error} ${textOf(result?.output)}`;
  return hash('sha1', whole, 'base64url').slice(0, 12);
}

function armsReflectGate({ call, outcome, result, agent }: EndedCall): boolean {
  if (agent?.definition.reflect === false) return false;
  const dispatched = call.attempt > 0;
  return armsGate(call, { outcome, dispatched, mayHaveApplied: mayHaveApplied(call, outcome, result) });
}

/** Why the tool's next call must ask a person, if it must. */
function doubtLeftBy({ call, outcome, loss = 'cancel', result, agent }: EndedCall): string | undefined {
  if (!isMutation(call)) return undefined;
  const isRepeatable = agent?.registry.get(call.tool)?.tool.idempotent === true;
  const isInDoubt = outcome === 'unknown' || (result?.effect === 'unknown' && !isRepeatable);
  if (!isInDoubt) return undefined;
  const input = clip(JSON.stringify(call.input), 300);
  const cause = result?.error ? `It threw: ${clip(result.error, 300)}` : LOSSES[loss];
  return `An earlier call of ${call.tool}, with ${input}, may have been applied. ${cause}`;
}

/** What the model is told after the result. */
function notesOn(
  { call, outcome, result, agent }: EndedCall,
  { arms, repeats }: Weight,
): string[] | undefined {
  const notes: string[] = [];
  if (result?.isHearsay && outcome === 'succeeded') notes.push(result.summary);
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

/** What became of a request that nobody answered. */
function resolutionOf(outcome: Outcome, result: CallResult | undefined): Resolution {
  if (result) return 'settled';
  if (outcome === 'expired') return outcome;
  return outcome === 'cancelled' || outcome === 'unknown' ? 'cancelled' : 'superseded';
}

function explainStale({ tool, ended, isEdited }: CallView): string {
  const fate = isEdited ? 'was edited by a person' : `did not succeed (${ended?.outcome})`;
  return `The call did not run, since the earlier call of ${tool} in the same reply ${fate}. If it is still right, make it again.`;
}

/** Of a call that has no result. */
function explain({ loop, run }: Transaction, { call, outcome, loss, cause }: EndedCall): string {
  const { decided, closed, attempt } = call;
  switch (outcome) {
    case 'rejected': {
      if (closed?.reply?.type !== 'reject') return `${decided?.reason} It did not run. Do not ask again.`;
      const why = closed.reply.reason ? ` Their reason: ${closed.reply.reason}` : '';
      return `A person rejected this call, so it did not run.${why}`;
    }
    case 'expired':
      return 'Nobody approved this call in time, so it did not run.';
    case 'superseded':
      if (decided?.decision === 'supersede') return `${decided.reason} It did not run.`;
      return 'The user steered the run while this call waited. It did not run.';
    case 'denied':
    case 'blocked':
      return `${decided?.reason} It did not run.`;
    case 'cancelled': {
      if (attempt > 0) return 'The call was stopped.';
      const earlier = run.writes.find(({ id }) => id === cause);
      if (earlier) return explainStale(earlier);
      const { cancelling, error } = loop.getSnapshot().context;
      const why = cancelling || error ? 'the run was stopped' : 'an earlier call was denied';
      return `The call did not run, since ${why}.`;
    }
    case 'unknown':
      return `${LOSSES[loss ?? 'cancel']} Nobody knows whether it was applied.`;
    default:
      return LOSSES[outcome === 'timed_out' ? 'timeout' : (loss ?? 'crash')];
  }
}
