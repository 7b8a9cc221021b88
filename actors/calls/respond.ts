import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, Tier } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { Frozen } from '../../harness/schemas/schema.ts';
import { Payload } from '../../machines/meta.ts';
import type { Reply } from '../api/inputs.ts';
import type { Request } from '../api/shapes.ts';
import { digestOf } from '../environment.ts';
import type { EntryOf } from '../journal/entries.ts';
import { callerOf } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import { type CallView, type ClosedRequest, openRequestOf } from '../runs/view.ts';
import { type ApprovalActor, approvalOf, findCall } from './call.ts';
import { callDigest, toolOf } from './freeze.ts';
import { outageOf } from './policy.ts';
import { settledBy } from './reconcile.ts';
import { closeRequest } from './requests.ts';
import { readGuardrails, rule } from './rules.ts';

type Approval = Extract<Request, { type: 'approval' }>;

/** Applies a person's reply to a request, or throws why it cannot count. */
export async function applyReply(
  tx: Transaction,
  runId: string,
  requestId: string,
  reply: Reply,
): Promise<void> {
  const call = tx.view.calls
    .values()
    .find((each) => each.runId === runId && openRequestOf(each)?.id === requestId);
  const actor = call && findCall(tx.tree, call.id);
  if (!call?.request || !actor) {
    const closed = await tx.state.control.index.get<ClosedRequest>(`request:${requestId}`);
    if (closed?.runId === runId) return checkRepeat(closed, reply);
    throw new DetentError('not_found', `Run "${runId}" has no request ${quoted(requestId)}.`);
  }

  const approval = approvalOf(actor);
  if (call.request.type === 'approval' && approval && reply.type !== 'resolve') {
    return decide(tx, call, call.request, approval, reply);
  }
  if (call.request.type === 'approval' || reply.type !== 'resolve') {
    const fitting = call.request.type === 'approval' ? "'approve' or 'reject'" : "'resolve'";
    throw new DetentError(
      'invalid_input',
      `Request "${requestId}" is of type ${call.request.type}, so its reply must be ${fitting}.`,
    );
  }
  const result = new Payload(settledBy('person', reply.outcome, jsonCopy(reply.output)));
  tx.send(actor, { type: 'resolve', outcome: reply.outcome, result });
  closeRequest(tx, call, 'resolved', reply);
}

function checkRepeat({ requestId, resolution, reply: first }: EntryOf<'request.closed'>, reply: Reply): void {
  if (first && digestOf(first as Json) === digestOf(reply as Json)) return;
  const outcome = first?.type === 'resolve' ? ` as ${first.outcome}` : '';
  const author = [first?.by && ` by ${first.by}`, first?.via && ` (with the token "${first.via}")`]
    .filter(Boolean)
    .join('');
  throw new DetentError(
    'conflict',
    `Request "${requestId}" is already ${resolution}${outcome}${author}. This reply changed nothing.`,
  );
}

async function decide(
  tx: Transaction,
  call: CallView,
  request: Approval,
  approval: ApprovalActor,
  reply: Exclude<Reply, { type: 'resolve' }>,
): Promise<void> {
  const expired = (): DetentError =>
    new DetentError(
      'conflict',
      `Request "${request.id}" expired at ${request.expiresAt}. This reply changed nothing.`,
    );
  if (reply.type === 'reject') {
    if (!tx.trySend(approval, { type: 'reject', at: tx.now() })) throw expired();
    return closeRequest(tx, call, 'rejected', reply);
  }

  // Without the tool, this process cannot check an edit, and as a worker it would supersede the call at once.
  const outage = (tx.holdsLease || reply.input !== undefined) && outageOf(tx, call);
  if (outage) {
    throw new DetentError(
      'conflict',
      `${outage} Request "${request.id}" still waits. Reload the plugin and approve again, or reject it.`,
    );
  }
  const edit = reply.input === undefined ? undefined : await checkEdit(tx, call, reply.input);
  if (reply.remember && (request.tier === 'high' || edit?.tier === 'high')) {
    throw new DetentError(
      'invalid_input',
      'A high-tier call always needs a person, so it cannot be remembered. Approve it without remember.',
    );
  }
  const digest = edit ? callDigest(call.tool, edit.frozen) : request.digest;
  if (!tx.trySend(approval, { type: 'approve', at: tx.now(), digest })) throw expired();
  if (edit && digest !== request.digest) {
    tx.write({ type: 'edited', callId: call.id, ...edit.frozen, digest, fingerprint: edit.fingerprint });
  }
  closeRequest(tx, call, 'approved', reply);

  const { grants } = tx.state.profile;
  // What was only shown as a simulation grants nothing for real.
  if (reply.remember && !request.shadow && !grants.includes(call.tool)) {
    tx.updateProfile({ grants: [...grants, call.tool] });
  }
}

/** Edited arguments pass Normalize and Policy like the model's own. If they fail, the request stays open. */
async function checkEdit(
  tx: Transaction,
  call: CallView,
  edited: unknown,
): Promise<{ frozen: Frozen; fingerprint: string; tier: Tier }> {
  const refuse = (why: string): never => {
    throw new DetentError('invalid_input', `The edit was refused, and the request still waits. ${why}`);
  };
  const registered = await toolOf(callerOf(tx), call);
  if (!registered) {
    throw new DetentError(
      'conflict',
      `The tool ${call.tool} was removed or changed after this call was made. Reject the request.`,
    );
  }
  if (!isJsonObject(edited)) return refuse('The input must be an object of arguments.');
  const accepted = await registered.schema.acceptEdit(edited, call.input);
  if (!accepted.ok) return refuse(accepted.problem);
  const { input, transformed, isRemade } = accepted;
  const frozen = { input, transformed, isRemade };
  const guardians = await readGuardrails(tx, [call]);
  const policy = await rule(tx, { ...call, ...frozen }, registered, guardians).catch((error: unknown) =>
    refuse(messageOf(error)),
  );
  if (policy.decision === 'deny' || policy.decision === 'block') {
    refuse(`Policy would ${policy.decision} it: ${policy.reason}`);
  }
  return { frozen, fingerprint: registered.fingerprint, tier: policy.tier };
}
