// Puts what the calls wait for before a person, and what they have begun into the journal.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../guardrails/errors.ts';
import { clip } from '../../guardrails/wording.ts';
import { headAndTail } from '../../harness/tools/evidence.ts';
import { type MemoEntries, openMemo } from '../../harness/tools/memo.ts';
import type { Registered } from '../../harness/registry/registry.ts';
import { within } from '../../harness/tools/within.ts';
import type { ApprovalContext } from '../../machines/approval.ts';
import type { Loss } from '../../machines/tool-call.ts';
import type { Resolution } from '../api/events.ts';
import type { Reply } from '../api/inputs.ts';
import type { Request } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import type { Transaction } from '../kernel/transaction.ts';
import { isHeldAsUnknown } from '../kernel/pending-work.ts';
import { scopeOf } from '../kernel/state.ts';
import { type CallView, openRequestOf } from '../runs/view.ts';
import { valueOf } from './freeze.ts';
import type { JudgedCall } from './rules.ts';

const PREVIEW_WAIT_MS = 5000;
const PREVIEW_CHARS = 200_000;
const IN_DOUBT = 'It may or may not have been applied, and will not be repeated. Check, and say which.';

export const LOSSES: Record<Loss, string> = {
  crash: 'The worker stopped while the call ran.',
  timeout: 'The call ran past its timeout.',
  disconnect: 'The connection to the tool dropped while the call ran.',
  cancel: 'The run was cancelled while the call ran.',
};

/** A preview that fails says so, since the person can still decide from the arguments. */
export async function previewOf(
  { state }: Transaction,
  call: CallView,
  registered: Registered | undefined,
  { memo } = openMemo(state.view.memo),
): Promise<string | undefined> {
  if (!registered?.tool.preview) return undefined;
  const { tool, schema } = registered;
  try {
    const input = (await schema.parse(call)) as never;
    const preview: unknown = await within(PREVIEW_WAIT_MS, () =>
      tool.preview?.(input, { ...scopeOf(state), sessionId: state.key.id, callId: call.id, memo }),
    );
    const text = typeof preview === 'string' ? preview : JSON.stringify(preview);
    return text && headAndTail(text, PREVIEW_CHARS, (_, count) => `${count} characters are not shown`);
  } catch (error) {
    return `There is no preview: ${clip(messageOf(error), 500)}`;
  }
}

function basisOf(
  tx: Transaction,
  id: string,
  call: CallView,
  reason: string,
): Omit<Extract<Request, { type: 'unknown_outcome' }>, 'type'> {
  const { agent, tenant } = tx.state.key;
  const { id: callId, runId, tool, input } = call;
  const effectiveInput = isDeepStrictEqual(valueOf(call), input) ? undefined : valueOf(call);
  return {
    id,
    runId,
    callId,
    agent,
    tenant,
    createdAt: iso(tx.now()),
    tool,
    input,
    effectiveInput,
    reason,
  };
}

/** The previews are made side by side, since a cancel of the run waits for them. */
export async function openApprovals(
  tx: Transaction,
  questions: (JudgedCall & ApprovalContext)[],
): Promise<void> {
  const previewed = await Promise.all(
    questions.map(async (question) => {
      const opened = openMemo(tx.view.memo);
      const preview = await previewOf(tx, question.call, question.registered, opened);
      return { question, preview, memo: opened.changes() };
    }),
  );
  for (const { question, preview, memo } of previewed) openApproval(tx, question, preview, memo);
}

function openApproval(
  tx: Transaction,
  question: JudgedCall & ApprovalContext,
  preview: string | undefined,
  memo: MemoEntries | undefined,
): void {
  const { call, registered, policy, requestId, expiresAt } = question;
  closeRequest(tx, call, 'superseded');
  const request: Request = {
    type: 'approval',
    ...basisOf(tx, requestId, call, policy.reason),
    tier: policy.tier,
    effects: [...(registered.tool.effects ?? [])],
    digest: call.digest ?? '',
    preview,
    shadow: policy.shadow,
    expiresAt: iso(expiresAt),
  };
  tx.write({ type: 'request.opened', requestId, request, own: memo && { memo } });
}

export function closeRequest(tx: Transaction, call: CallView, resolution: Resolution, reply?: Reply): void {
  const request = openRequestOf(call);
  if (request) {
    tx.write({ type: 'request.closed', requestId: request.id, callId: call.id, resolution, reply });
  }
}

/** Journals each intent that the tree now holds, with its reservation, and asks about each unknown outcome. */
export function announceCalls(tx: Transaction): void {
  for (const actor of tx.tree.calls) {
    const snapshot = actor.getSnapshot();
    const { id, attempt, loss = 'crash' } = snapshot.context;
    const call = tx.call(id);
    if (snapshot.hasTag('inFlight') && attempt > call.attempt) {
      const charge = tx.charges.get(id);
      if (charge) tx.spend(charge, 1);
      const own = charge && { reserved: { day: charge.day, amounts: charge.amounts } };
      tx.write({ type: 'call.started', callId: id, tool: call.tool, input: call.input, attempt, own });
    } else if (isHeldAsUnknown(actor) && !openRequestOf(call)) {
      const requestId = `req_${tx.services.env.id()}`;
      const reason = `${LOSSES[loss]} ${IN_DOUBT}`;
      tx.write({
        type: 'request.opened',
        requestId,
        request: { type: 'unknown_outcome', ...basisOf(tx, requestId, call, reason) },
      });
    }
  }
}
