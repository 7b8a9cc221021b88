// Evidence reports how each call ended. It never ends the task.
import { hash } from 'node:crypto';
import { armsGate } from '../../guardrails/reflect.ts';
import { isMutation } from '../../guardrails/tiers.ts';
import type { Outcome } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import { type CallResult, textOf } from '../../harness/evidence.ts';
import { controlAlias } from '../../harness/planner/controls.ts';
import { CRASH_LOOP } from '../../machines/agent-loop.ts';
import type { CallEnding } from '../../machines/tool-call.ts';
import type { Resolution } from '../api/events.ts';
import type { Draft } from '../host/draft.ts';
import type { EntryOf, FrozenCall } from '../journal/entries.ts';
import type { CallView } from '../journal/view.ts';
import { closeRequest, LOSSES } from './requests.ts';

type Ended = EntryOf<'call.ended'>;

const WARN_FROM_REPEATS = 3;

export function recordEvidence(draft: Draft): void {
  const { loop } = draft;
  // Failing the run ends its other calls too, and they belong in the same record.
  if (!loop.getSnapshot().context.error) failIfTerminal(draft);
  const recorded = loop.getSnapshot().context.ended.map((ending) => record(draft, ending));
  draft.send(loop, {
    type: 'recorded',
    succeeded: recorded.some(({ outcome }) => outcome === 'succeeded' || outcome === 'simulated'),
    mutated: recorded.some(({ arms }) => arms),
    repeats: Math.max(0, ...recorded.map(({ repeats }) => repeats)),
  });
}

function failIfTerminal(draft: Draft): void {
  for (const { id, outcome, loss } of draft.loop.getSnapshot().context.ended) {
    const call = draft.call(id);
    const result = draft.results.get(id);
    if (result?.terminal) return draft.fail('tool_terminal', `${call.tool}: ${result.error}`);
    // A search that was cancelled or timed out after a crash has not run out of attempts.
    const isOutOfAttempts = outcome === 'failed' && !result && loss === 'crash';
    if (call.retrieval && isOutOfAttempts) return draft.fail(CRASH_LOOP.code, CRASH_LOOP.message);
  }
}

/** For what never became a call that could run. */
export function recordInvalid(
  draft: Draft,
  call: Pick<FrozenCall, 'id' | 'tool' | 'input'>,
  problem: string,
): void {
  write(draft, call, { outcome: 'invalid', summary: 'Nothing ran.', error: problem });
}

function write(
  draft: Draft,
  { id, tool, input }: Pick<FrozenCall, 'id' | 'tool' | 'input'>,
  facts: Pick<Ended, 'outcome' | 'summary'> & Partial<Ended>,
): void {
  draft.write({
    type: 'call.ended',
    evidenceId: `e${draft.view.evidence.size + 1}`,
    callId: id,
    tool,
    input,
    ...facts,
    artifacts: facts.artifacts ?? [],
    answerReadiness: facts.outcome === 'succeeded',
    openGoals: draft.run.goals.flatMap((goal) => (goal.status === 'open' ? goal.id : [])),
    durationMs: facts.durationMs ?? 0,
  });
}

export function mayHaveApplied(
  call: CallView,
  outcome: Outcome,
  result: CallResult | undefined,
): true | undefined {
  return (
    (!call.readOnly && call.attempt > 0 && outcome !== 'succeeded' && result?.effect !== 'none') || undefined
  );
}

function record(draft: Draft, ending: CallEnding): { outcome: Outcome; arms: boolean; repeats: number } {
  const { id, outcome } = ending;
  const call = draft.call(id);
  const result = draft.results.get(id);
  // A process that does not know the agent can still record a cancel, and then no model will read on.
  const agent = draft.services.agents.get(draft.state.key.agent);
  closeRequest(draft, call, resolutionOf(outcome, result));

  const { cancelling, error } = draft.loop.getSnapshot().context;
  const summary = result?.summary ?? explain(call, ending, cancelling === true || error !== undefined);
  const isUncertain = mayHaveApplied(call, outcome, result);
  const released = call.reserved && result?.effect === 'none' ? call.reserved : undefined;
  if (released) draft.spend(released, -1);
  const isRepeatable = agent?.registry.get(call.tool)?.tool.idempotent === true;
  const leavesDoubt =
    isMutation(call) && (outcome === 'unknown' || (result?.effect === 'unknown' && !isRepeatable));
  const arms =
    agent?.definition.reflect !== false &&
    armsGate(call, { outcome, dispatched: call.attempt > 0, mayHaveApplied: isUncertain });
  const sameness = hash(
    'sha1',
    `${call.digest} ${outcome} ${result?.error} ${textOf(result?.output)}`,
    'base64url',
  ).slice(0, 12);
  const repeats = (draft.run.repeats.get(sameness) ?? 0) + 1;

  const notes = [
    result?.isHearsay && outcome === 'succeeded' && summary,
    call.isEdited &&
      `A person changed the arguments before approving. The call was: ${clip(JSON.stringify(call.input), 4000)}`,
    isUncertain &&
      result?.effect === 'unknown' &&
      'It may have been applied before it failed. Check before you repeat it.',
    repeats >= WARN_FROM_REPEATS &&
      `This call has now given the same result ${repeats} times. Try something else, or answer.`,
    arms && `Call ${controlAlias('reflect', agent?.registry)} on this result before you answer.`,
  ].filter((note) => typeof note === 'string');
  const cause = result?.error ? `It threw: ${clip(result.error, 300)}` : LOSSES[ending.loss ?? 'cancel'];
  const reader = controlAlias('read_evidence', agent?.registry);
  write(draft, call, {
    outcome,
    mayHaveApplied: isUncertain,
    summary,
    output: result?.output,
    error: result?.error,
    artifacts: result?.artifacts,
    durationMs: result?.durationMs,
    own: {
      sameness,
      notes: notes.length > 0 ? notes : undefined,
      reader: reader === 'read_evidence' ? undefined : reader,
      doubt: leavesDoubt
        ? `An earlier call of ${call.tool}, with ${clip(JSON.stringify(call.input), 300)}, may have been applied. ${cause}`
        : undefined,
      unheard: (!call.readOnly && call.attempt > 0 && (!result || result.isHearsay)) || undefined,
      released: released && true,
    },
  });
  return { outcome, arms, repeats };
}

/** What became of a request that nobody answered. */
function resolutionOf(outcome: Outcome, result: CallResult | undefined): Resolution {
  if (result) return 'settled';
  if (outcome === 'expired') return outcome;
  return outcome === 'cancelled' || outcome === 'unknown' ? 'cancelled' : 'superseded';
}

/** Of a call that has no result. */
function explain(
  { decided, closed, attempt }: CallView,
  { outcome, loss }: CallEnding,
  isStopping: boolean,
): string {
  switch (outcome) {
    case 'rejected': {
      if (closed?.reply?.type !== 'reject') return `${decided?.reason} It did not run. Do not ask again.`;
      return `A person rejected this call, so it did not run.${closed.reply.reason ? ` Their reason: ${closed.reply.reason}` : ''}`;
    }
    case 'expired':
      return 'Nobody approved this call in time, so it did not run.';
    case 'superseded':
      return `${decided?.decision === 'supersede' ? decided.reason : 'The user steered the run while this call waited.'} It did not run.`;
    case 'denied':
    case 'blocked':
      return `${decided?.reason} It did not run.`;
    case 'cancelled':
      if (attempt > 0) return 'The call was stopped.';
      return `The call did not run, since ${isStopping ? 'the run was stopped' : 'an earlier call was denied'}.`;
    case 'unknown':
      return `${LOSSES[loss ?? 'cancel']} Nobody knows whether it was applied.`;
    default:
      return LOSSES[outcome === 'timed_out' ? 'timeout' : (loss ?? 'crash')];
  }
}
