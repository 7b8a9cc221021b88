import { DetentError } from '../../guardrails/errors.ts';
import { jsonCopy } from '../../guardrails/json.ts';
import type { Reply } from '../api/inputs.ts';
import { spend } from './budget.ts';
import { delimit } from '../../harness/tools/delimiter.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import type { Transaction } from '../runs/services.ts';
import { mayHaveApplied, settledBy } from './evidence.ts';
import type { EntryOf, LateCall } from '../journal/entries.ts';
import { stageArtifacts } from '../journal/files.ts';

type Correction = EntryOf<'run.corrected'>;

/** A write that has ended, and whose own result may still come. */
export async function findLateCall({ state }: Transaction, callId: string): Promise<LateCall | undefined> {
  const late = await state.control.index.get<LateCall>(`late:${callId}`);
  return late?.isSettled ? undefined : late;
}

/** Records a result that arrives after its call has ended. It outranks what a person or `reconcile` said. */
export async function correctReceipt(tx: Transaction, callId: string, result: CallResult): Promise<void> {
  const late = await findLateCall(tx, callId);
  if (!late) return;
  const { tool, runId, reserved, line: ended } = late;
  const { output, error, artifacts } = result;
  // A throw does not show whether the write applied. It is added to an unknown outcome, and overrules no other.
  const isInconclusive = result.effect === 'unknown';
  if (isInconclusive && ended.outcome !== 'unknown') return;
  const outcome = isInconclusive ? 'unknown' : result.outcome;

  const wasReleased = late.released === true;
  // A write that has been applied counts on the budget, even past the cap.
  if (reserved && wasReleased !== (result.effect === 'none')) spend(tx, reserved, wasReleased ? 1 : -1);
  const isConfirmed = result.source === 'person' || undefined;
  const lateSummary = `Its result arrived late. ${result.summary}${isInconclusive ? ' It may have been applied.' : ''}`;
  const released = isConfirmed ? result.effect === 'none' || undefined : late.released;
  const correction: Correction = {
    type: 'run.corrected',
    callId,
    tool,
    outcome,
    mayHaveApplied: mayHaveApplied({ ...late, readOnly: false }, outcome, result),
    own: { ...late, isConfirmed, released },
    output,
    error,
    artifacts: artifacts?.length ? stageArtifacts(tx.staged.blobs, artifacts) : undefined,
    summary: isConfirmed ? result.summary : lateSummary,
  };
  tx.write(correction, runId);
  if (outcome !== ended.outcome)
    noteCorrection(tx, runId, `[${ended.evidenceId}], the call of ${tool}`, correction);
}

/** A person says what became of a write that ended as `unknown` with no request, as when its run was cancelled. */
export async function settleEndedCall(
  tx: Transaction,
  callId: string,
  { outcome, output }: Extract<Reply, { type: 'resolve' }>,
  by: string | undefined,
): Promise<void> {
  const result = settledBy('person', outcome, jsonCopy(output));
  const known = (await findLateCall(tx, callId))?.line.outcome;
  if (known === result.outcome) return;
  if (known !== 'unknown') {
    throw new DetentError(
      'conflict',
      `Call "${callId}" is already settled as ${known}. This reply changed nothing.`,
    );
  }
  await correctReceipt(tx, callId, {
    ...result,
    summary: by ? `${result.summary} That was ${by}.` : result.summary,
  });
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
