// The requests that a call puts before a person: an approval, or an unknown outcome.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../guardrails/errors.ts';
import { clip } from '../../guardrails/wording.ts';
import { headAndTail } from '../../harness/tools/evidence.ts';
import { openMemo } from '../../harness/tools/memo.ts';
import type { Registered } from '../../harness/registry/registry.ts';
import { within } from '../../harness/tools/within.ts';
import type { ApprovalFact } from '../../machines/approval.ts';
import { Payload } from '../../machines/meta.ts';
import type { Ask, Loss } from '../../machines/tool-call-types.ts';
import type { Resolution } from '../api/events.ts';
import type { Reply } from '../api/inputs.ts';
import type { Request } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import type { Transaction } from '../runs/services.ts';
import type { EntryOf } from '../journal/entries.ts';
import { callerOf, scopeOf } from '../runs/active-run.ts';
import { newRequestId } from '../runs/family.ts';
import { publicNeeds } from './needs.ts';
import { callOf } from './call.ts';
import { type CallView, openRequestOf } from '../runs/view.ts';
import { valueOf } from './freeze.ts';
import type { JudgedCall } from './rules.ts';

type Opening = EntryOf<'request.opened'>;

const PREVIEW_WAIT_MS = 5000;
const PREVIEW_CHARS = 200_000;
const IN_DOUBT = 'It may or may not have been applied, and will not be repeated. Check, and say which.';

export const LOSSES: Record<Loss, string> = {
  crash: 'The worker stopped while the call ran.',
  timeout: 'The call ran past its timeout.',
  disconnect: 'The connection to the tool dropped while the call ran.',
  cancel: 'The call was cancelled while it ran.',
};

/** A preview that fails says so, since the person can still decide from the arguments. */
export async function previewOf(
  { state, services }: Transaction,
  call: CallView,
  registered: Registered | undefined,
  { memo } = openMemo(state.control.view.memo),
): Promise<string | undefined> {
  if (!registered?.tool.preview) return undefined;
  const { tool, schema } = registered;
  try {
    const input = (await schema.parse(call)) as never;
    const preview: unknown = await within(
      PREVIEW_WAIT_MS,
      () => tool.preview?.(input, { ...scopeOf(state), sessionId: state.key.id, callId: call.id, memo }),
      undefined,
      services.env.after,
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

/** Words the approval request for a call. It opens only if the call's chart takes the `ask`. */
export async function askFor(tx: Transaction, { call, registered, policy }: JudgedCall): Promise<Ask> {
  const requestId = newRequestId(tx);
  const expiresAt = tx.now() + callerOf(tx).limits.approvalTtlMs;
  const opened = openMemo(tx.view.memo);
  const request: Request = {
    type: 'approval',
    ...basisOf(tx, requestId, call, policy.reason),
    tier: policy.tier,
    effects: [...(registered.tool.effects ?? [])],
    digest: call.digest ?? '',
    preview: await previewOf(tx, call, registered, opened),
    shadow: policy.shadow,
    expiresAt: iso(expiresAt),
    needs: publicNeeds(policy.needs),
    approvals: [],
    untrustedEvidence: policy.tier === 'low' ? undefined : tx.view.untrusted?.evidence,
  };
  const memo = opened.changes();
  const entry: Opening = { type: 'request.opened', requestId, request, own: memo && { memo } };
  return { requestId, expiresAt, needs: policy.needs, request: new Payload(entry) };
}

export function openApproval(
  tx: Transaction,
  { id, request }: { id: string; request: Payload<Opening> },
): void {
  closeRequest(tx, callOf(tx, id), 'superseded');
  tx.write(request.value);
}

/** Journals an approval short of the quorum, or an escalation, with the request as it then stands. */
export function updateApproval(tx: Transaction, fact: ApprovalFact): void {
  const { type, requestId } = fact;
  const open = tx.view.calls
    .values()
    .map(openRequestOf)
    .find((request) => request?.id === requestId);
  // The same transaction may have gone on to close it.
  if (open?.type !== 'approval') return;
  const change =
    fact.type === 'request.approved'
      ? { approvals: [...(open.approvals ?? []), { by: fact.by, at: iso(tx.now()) }] }
      : { needs: publicNeeds({ quorum: open.needs?.quorum ?? 1, roles: fact.roles }) };
  tx.write({ type, requestId, request: { ...open, ...change } });
}

export function askAboutOutcome(tx: Transaction, { id, loss }: { id: string; loss: Loss }): void {
  const requestId = newRequestId(tx);
  const basis = basisOf(tx, requestId, callOf(tx, id), `${LOSSES[loss]} ${IN_DOUBT}`);
  tx.write({ type: 'request.opened', requestId, request: { type: 'unknown_outcome', ...basis } });
}

export function closeRequest(
  tx: Transaction,
  call: CallView,
  resolution: Resolution,
  reply?: Reply,
  approvedBy?: string[],
): void {
  const request = openRequestOf(call);
  if (request) {
    tx.write({
      type: 'request.closed',
      requestId: request.id,
      callId: call.id,
      resolution,
      reply,
      own: approvedBy && { approvedBy },
    });
  }
}
