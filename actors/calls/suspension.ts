// A call that waits for the world: its result from outside, and the tool's notice of a cancel.
import { DetentError, errorFields } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import { summarize } from '../../harness/tools/invocation.ts';
import { Payload } from '../../machines/meta.ts';
import type { CallFact } from '../../machines/tool-call-types.ts';
import type { FinishedCall } from '../api/inputs.ts';
import { iso } from '../environment.ts';
import { missing } from '../runs/active-run.ts';
import type { MessageOf } from '../runs/messages.ts';
import type { Change, EffectContext, Transaction } from '../runs/services.ts';
import { type CallActor, callOf, findCall } from './call.ts';
import { correctReceipt } from './correction.ts';
import { askTool } from './execute.ts';

export function recordSuspension(
  tx: Transaction,
  { id, until, note }: Extract<CallFact, { type: 'call.suspended' }>,
): void {
  tx.write({ type: 'call.suspended', callId: id, tool: callOf(tx, id).tool, until: iso(until), note });
}

function toResult(finished: FinishedCall): CallResult {
  if (!('error' in finished)) {
    const output = finished.output as Json | undefined;
    return { outcome: 'succeeded', output, summary: summarize(output) };
  }
  const { error, applied } = finished;
  return applied === false
    ? { outcome: 'failed', effect: 'none', error, summary: 'It ended in an error, and applied nothing.' }
    : { outcome: 'failed', effect: 'unknown', error, summary: 'It ended in an error.' };
}

/** Applies a result from `finishCall`, whether it is early, on time or late. */
export async function finishCall(
  tx: Transaction,
  { runId, callId, result: given, digest }: MessageOf<'finish'>,
): Promise<void> {
  const conflict = (why: string): DetentError =>
    new DetentError('conflict', `Call "${callId}" ${why}. This result changed nothing.`);
  const earlier = await tx.state.control.index.get<{ runId: string; digest: string }>(`result:${callId}`);
  if (earlier?.runId === runId) {
    if (earlier.digest === digest) return;
    throw conflict('has already been given another result');
  }
  const call = tx.view.calls.get(callId) ?? tx.view.awaitingLateResult.get(callId);
  if (call?.runId !== runId)
    throw new DetentError('not_found', `Run "${runId}" has no call ${quoted(callId)}.`);

  const result = toResult(given);
  const outcome = 'error' in given ? 'failed' : 'succeeded';
  const actor = findCall(tx.tree, callId);
  if (actor && !tx.trySend(actor, { type: 'finish', outcome, result: new Payload(result) })) {
    throw conflict(call.delegates ? 'is a child run, which gives its own result' : 'has not started');
  }
  tx.write({ type: 'finished', callId, digest }, runId);
  if (!actor) correctReceipt(tx, callId, result);
}

export function keepResult(
  tx: Transaction,
  { id, result }: { id: string; result: Payload<CallResult> },
): void {
  tx.write({ type: 'kept', callId: id, result: result.value });
}

/** Ends a call with the result that came before it suspended. */
export function collectResult(tx: Transaction, actor: CallActor): void {
  const { id, attempt } = actor.getSnapshot().context;
  const result = callOf(tx, id).kept ?? missing(`result for call ${id}`);
  tx.send(actor, { type: 'returned', attempt, outcome: result.outcome, result: new Payload(result) });
}

/** A failure is logged, and the cancel goes on: the receipt says `unknown` either way. */
export async function onCancel(ctx: EffectContext, actor: CallActor): Promise<Change> {
  const { id: callId, tool } = callOf(ctx, actor.getSnapshot().context.id);
  await askTool(ctx, actor, 'onCancel').catch((error: unknown) => {
    if (!ctx.controller.signal.aborted)
      ctx.services.logger.warn({ callId, tool, ...errorFields(error) }, 'onCancel failed.');
  });
  return (tx) => {
    const current = ctx.actorIn<CallActor>(tx);
    if (current) tx.send(current, { type: 'notified' });
  };
}
