// A call that waits for the world: its result from outside, and the tool's notice of a cancel.
import { DetentError, errorFields } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import { type Callable, resultOf } from '../../harness/tools/invocation.ts';
import { Payload } from '../../machines/meta.ts';
import type { CallFact } from '../../machines/tool-call-types.ts';
import type { FinishedCall } from '../api/inputs.ts';
import { iso } from '../environment.ts';
import { missing } from '../runs/active-run.ts';
import type { SoFar } from '../journal/entries.ts';
import { stageArtifacts } from '../journal/files.ts';
import type { MessageOf } from '../runs/messages.ts';
import type { Change, EffectContext, Transaction } from '../runs/services.ts';
import { type CallActor, callOf, findCall } from './call.ts';
import { correctReceipt, findLateCall } from './correction.ts';
import { askTool } from './execute.ts';

export function recordSuspension(
  tx: Transaction,
  { id, until, note, sofar }: Extract<CallFact, { type: 'call.suspended' }> & { sofar?: Payload<SoFar> },
): void {
  tx.write({
    type: 'call.suspended',
    callId: id,
    tool: callOf(tx, id).tool,
    until: iso(until),
    note,
    own: sofar && { ...sofar.value, artifacts: stageArtifacts(tx.staged.blobs, sofar.value.artifacts) },
  });
}

/** An output passes the tool's `summarize`, if this process has the tool. */
function toResult(finished: FinishedCall, callable: Callable | undefined): CallResult {
  if (!('error' in finished))
    return resultOf(callable?.tool, finished.output, finished.output as Json | undefined);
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
  const open = tx.view.calls.get(callId);
  const call = open ?? (await findLateCall(tx, callId));
  if (call?.runId !== runId)
    throw new DetentError('not_found', `Run "${runId}" has no call ${quoted(callId)}.`);

  const result = {
    ...toResult(given, tx.services.definitions.get(tx.state.key.agent)?.registry.get(call.tool)),
    artifacts: open?.suspended?.artifacts,
    durationMs: open?.suspended && tx.now() - open.suspended.at,
  };
  const outcome = result.outcome === 'succeeded' ? 'succeeded' : 'failed';
  const actor = findCall(tx.tree, callId);
  if (actor && !tx.trySend(actor, { type: 'finish', outcome, result: new Payload(result) })) {
    throw conflict(open?.delegates ? 'is a child run, which gives its own result' : 'has not started');
  }
  tx.write({ type: 'finished', callId, digest }, runId);
  // Its sender will not send it again.
  tx.staged.sync = true;
  if (!actor) await correctReceipt(tx, callId, result);
}

export function keepResult(
  tx: Transaction,
  { id, result }: { id: string; result: Payload<CallResult> },
): void {
  tx.write({ type: 'kept', callId: id, result: result.value });
}

/** Ends a call with the result that came before it suspended. */
export function collectResult(tx: Transaction, actor: CallActor): void {
  const { id } = actor.getSnapshot().context;
  const result = callOf(tx, id).kept ?? missing(`result for call ${id}`);
  const outcome = result.outcome === 'succeeded' ? 'succeeded' : 'failed';
  tx.send(actor, { type: 'finish', outcome, result: new Payload(result) });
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
