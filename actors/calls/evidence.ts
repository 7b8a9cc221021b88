// Evidence reports how each call ended. It never ends the task.
import { hash } from 'node:crypto';
import { isMutation } from '../../guardrails/tiers.ts';
import type { Outcome } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import { type CallResult, shownText, textOf } from '../../harness/tools/evidence.ts';
import type { Payload } from '../../machines/meta.ts';
import type { CallEnding } from '../../machines/tool-call-types.ts';
import type { Resolution } from '../api/events.ts';
import { toBlob } from '../journal/blobs.ts';
import type { EntryOf, FrozenCall } from '../journal/entries.ts';
import { stageArtifacts } from '../journal/files.ts';
import { activeRun } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';
import { spend } from './budget.ts';
import { callOf } from './call.ts';
import { closeRequest, LOSSES } from './requests.ts';

type Ended = EntryOf<'call.ended'>;

export type EndingFact = CallEnding & { result?: Payload<CallResult> };

/** A call that has ended, with its result if it has one. */
export interface EndedCall extends CallEnding {
  call: CallView;
  result: CallResult | undefined;
  /** Equal for the same call with the same result. */
  resultHash: string;
  /** A process that does not know the agent can still record a cancel, and then no model will read on. */
  agent: CompiledAgent | undefined;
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
  const entry: Ended = {
    type: 'call.ended',
    evidenceId: `e${tx.view.evidenceCount + 1}`,
    callId: id,
    tool,
    input,
    ...facts,
    artifacts: stageArtifacts(tx.staged.blobs, facts.artifacts),
    answerReadiness: facts.outcome === 'succeeded',
    openGoals: activeRun(tx).goals.flatMap((goal) => (goal.status === 'open' ? goal.id : [])),
    durationMs: facts.durationMs ?? 0,
  };
  if (entry.artifacts.length > 0) entry.own = withShownFiles(entry);
  const blob = toBlob({ output: entry.output, artifacts: entry.artifacts });
  if (!blob) return tx.write(entry);
  tx.staged.blobs.push(blob);
  const shown = shownText({ ...entry, ...entry.own }, tx.services.limits.shownChars);
  tx.write({
    ...entry,
    output: undefined,
    artifacts: [],
    own: { ...entry.own, blob: { key: blob.key, shown } },
  });
}

/** Adds the files that the model is to see, and tells it of those that were refused. */
function withShownFiles({ artifacts, own }: Ended): Ended['own'] {
  const files = artifacts.flatMap(({ file }) => file ?? []);
  const refused = artifacts.filter(({ error }) => error).length;
  const note = `${refused} of the files that came with this result could not be read, so you have not seen them.`;
  return {
    ...own,
    files: files.length > 0 ? files : undefined,
    notes: refused > 0 ? [note, ...(own?.notes ?? [])] : own?.notes,
  };
}

export function mayHaveApplied(
  call: Pick<CallView, 'readOnly' | 'attempt'>,
  outcome: Outcome,
  result: CallResult | undefined,
): true | undefined {
  return (isStartedWrite(call) && outcome !== 'succeeded' && result?.effect !== 'none') || undefined;
}

function isStartedWrite({ readOnly, attempt }: Pick<CallView, 'readOnly' | 'attempt'>): boolean {
  return !readOnly && attempt > 0;
}

/** `annotate` gives what the program keeps with the evidence, such as notes for a model. */
export function recordEnding(
  tx: Transaction,
  { result: payload, ...ending }: EndingFact,
  annotate?: (ended: EndedCall) => Ended['own'],
): void {
  const { id, outcome } = ending;
  const call = callOf(tx, id);
  const result = payload?.value;
  const whole = `${call.digest} ${outcome} ${result?.error} ${textOf(result?.output)}`;
  const resultHash = hash('sha1', whole, 'base64url').slice(0, 12);
  const ended = { ...ending, call, result, resultHash, agent: tx.services.agents.get(tx.state.key.agent) };
  closeRequest(tx, call, resolutionOf(outcome, result));
  const released = result?.effect === 'none' ? call.reserved : undefined;
  if (released) spend(tx, released, -1);

  write(tx, call, {
    outcome,
    mayHaveApplied: mayHaveApplied(call, outcome, result),
    summary: result?.summary ?? explain(tx, ended),
    output: result?.output,
    error: result?.error,
    artifacts: result?.artifacts,
    durationMs: result?.durationMs,
    own: {
      resultHash,
      textField: result?.textField,
      doubt: doubtLeftBy(tx, ended),
      awaitsLateResult: (isStartedWrite(call) && (!result || result.source !== undefined)) || undefined,
      released: released && true,
      terminal: result?.terminal,
      countsAs: outcome === 'succeeded' ? result?.countsAs : undefined,
      memo: result?.memo,
      ...annotate?.(ended),
    },
  });
}

/** Why the tool's next call must ask a person, if it must. */
function doubtLeftBy(
  { services, state }: Transaction,
  { call, outcome, loss = 'cancel', result }: EndedCall,
): string | undefined {
  if (!isMutation(call) || call.leavesNoDoubt) return undefined;
  const isRepeatable =
    services.definitions.get(state.key.agent)?.registry.get(call.tool)?.tool.idempotent === true;
  const isInDoubt = outcome === 'unknown' || (result?.effect === 'unknown' && !isRepeatable);
  if (!isInDoubt) return undefined;
  const input = clip(JSON.stringify(call.input), 300);
  const cause = result?.error ? `It threw: ${clip(result.error, 300)}` : LOSSES[loss];
  return `An earlier call of ${call.tool}, with ${input}, may have been applied. ${cause}`;
}

/** What became of a request that nobody answered. */
function resolutionOf(outcome: Outcome, result: CallResult | undefined): Resolution {
  if (result) return 'settled';
  if (outcome === 'expired') return outcome;
  return outcome === 'cancelled' || outcome === 'unknown' ? 'cancelled' : 'superseded';
}

function explainStale({ tool, ended, isEdited }: CallView): string {
  const fate = isEdited
    ? 'was edited by a person'
    : `did not succeed (${ended?.own?.countsAs ? 'see its receipt' : ended?.outcome})`;
  return `The call did not run, since the earlier call of ${tool} in the same reply ${fate}. If it is still right, make it again.`;
}

/** Of a call that has no result. */
function explain(tx: Transaction, { call, outcome, loss, cause }: EndedCall): string {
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
      if (cause === undefined) return 'The call was cancelled, so it did not run.';
      const earlier = activeRun(tx).writes.find(({ id }) => id === cause);
      if (earlier && earlier.ended?.outcome !== 'denied') return explainStale(earlier);
      return 'The call did not run, since an earlier call was denied.';
    }
    case 'unknown':
      return `${LOSSES[loss ?? 'cancel']} Nobody knows whether it was applied.`;
    default:
      return LOSSES[outcome === 'timed_out' ? 'timeout' : (loss ?? 'crash')];
  }
}

const SOURCES = { person: 'A person', reconcile: "The tool's own check" };

/** The result of a lost call, as a person or `reconcile` reported it. `output` is what they found. */
export function settledBy(
  source: keyof typeof SOURCES,
  outcome: 'applied' | 'not_applied',
  output: CallResult['output'],
): CallResult {
  const confirmed = `Its result was lost. ${SOURCES[source]} confirmed that it was`;
  return outcome === 'applied'
    ? { outcome: 'succeeded', output, source, summary: `${confirmed} applied.` }
    : { outcome: 'failed', effect: 'none', output, source, summary: `${confirmed} not applied.` };
}
