import { spend } from './budget.ts';
import { delimit } from '../../harness/tools/delimiter.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import type { Transaction } from '../runs/services.ts';
import { mayHaveApplied } from './evidence.ts';
import type { EntryOf } from '../journal/entries.ts';

type Correction = EntryOf<'run.corrected'>;

/** Records a result that arrives after its call has ended. It outranks what a person or `reconcile` said. */
export function correctReceipt(tx: Transaction, callId: string, result: CallResult): void {
  const call = tx.view.awaitingLateResult.get(callId);
  if (!call?.ended) return;
  const { tool, runId, reserved, ended } = call;
  const { output, error, artifacts } = result;
  // A throw does not show whether the write applied. It is added to an unknown outcome, and overrules no other.
  const isInconclusive = result.effect === 'unknown';
  if (isInconclusive && ended.outcome !== 'unknown') return;
  const outcome = isInconclusive ? 'unknown' : result.outcome;

  const wasReleased = ended.own?.released === true;
  // A write that has been applied counts on the budget, even past the cap.
  if (reserved && wasReleased !== (result.effect === 'none')) spend(tx, reserved, wasReleased ? 1 : -1);
  const summary = `Its result arrived late. ${result.summary}${isInconclusive ? ' It may have been applied.' : ''}`;
  const correction: Correction = {
    type: 'run.corrected',
    callId,
    tool,
    outcome,
    mayHaveApplied: mayHaveApplied(call, outcome, result),
    output,
    error,
    artifacts: artifacts?.length ? artifacts : undefined,
    summary,
  };
  tx.write(correction, runId);
  if (outcome !== ended.outcome)
    noteCorrection(tx, runId, `[${ended.evidenceId}], the call of ${tool}`, correction);
}

/** Tells the model at its next step. */
export function noteCorrection(
  tx: Transaction,
  runId: string,
  subject: string,
  { outcome, summary, error }: Correction,
): void {
  const content = delimit(error ? `${summary}\n${error}` : summary);
  tx.write({ type: 'noted', text: `Correction to ${subject}: it ${outcome}.\n${content}` }, runId);
}
