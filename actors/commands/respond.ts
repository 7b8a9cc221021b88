import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, Tier } from '../../guardrails/types.ts';
import type { Frozen } from '../../harness/schemas/schema.ts';
import { quoted } from '../../guardrails/wording.ts';
import { checked, type Reply, reply as replySchema } from '../api/inputs.ts';
import { checkedJson, type Limits } from '../api/limits.ts';
import type { Request } from '../api/shapes.ts';
import { callDigest } from '../agent/actions.ts';
import { toolOf } from '../calls/freeze.ts';
import { outageOf } from '../calls/policy.ts';
import { closeRequest } from '../calls/requests.ts';
import { readGuardrails, rule } from '../calls/rules.ts';
import { settledBy } from '../calls/execute.ts';
import { digestOf } from '../environment.ts';
import type { Transaction } from '../kernel/transaction.ts';
import type { Host } from '../kernel/worker.ts';
import { loadedAgent } from '../runs/services.ts';
import { type ApprovalActor, approvalOf } from '../kernel/tree.ts';
import type { EntryOf } from '../journal/entries.ts';
import { type CallView, openRequestOf } from '../runs/view.ts';
import { findRow } from '../queries/runs.ts';

type Approval = Extract<Request, { type: 'approval' }>;

/** Answers a request. Whichever reply is committed first wins, on any server. */
export async function respond(host: Host, runId: string, requestId: string, given: Reply): Promise<void> {
  const reply = checkedReply(given, host.services.limits);
  const { run } = await findRow(host.services, runId);
  if (reply.type === 'approve' && reply.input !== undefined) await loadedAgent(host.services, run.agent);

  await host.command(run.sessionId, async (tx) => {
    const closed = tx.view.closedRequests.get(requestId);
    if (closed?.runId === runId) return checkRepeat(closed, reply);
    const call = tx.view.calls
      .values()
      .find((each) => each.runId === runId && openRequestOf(each)?.id === requestId);
    const actor = call && tx.tree.call(call.id);
    if (!call?.request || !actor) {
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
    tx.send(actor, { type: 'resolve', outcome: reply.outcome });
    tx.results.set(call.id, settledBy('A person', reply.outcome, jsonCopy(reply.output)));
    closeRequest(tx, call, 'resolved', reply);
  });
}

function checkedReply(given: Reply, limits: Limits): Reply {
  const reply = checked(replySchema, given, 'reply');
  if (reply.type === 'approve' && reply.input !== undefined) {
    return { ...reply, input: checkedJson(reply.input, 'The edited input', limits, 'argumentBytes') };
  }
  if (reply.type === 'resolve' && reply.output !== undefined) {
    return { ...reply, output: checkedJson(reply.output, 'The output', limits, 'resultBytes') };
  }
  return reply;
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
    grants.push(call.tool);
    tx.isProfileChanged = true;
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
  const registered = await toolOf(tx.agent, call);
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
  const inForce = await readGuardrails(tx, [call]);
  const policy = await rule(tx, { ...call, ...frozen }, registered, inForce).catch((error: unknown) =>
    refuse(messageOf(error)),
  );
  if (policy.decision === 'deny' || policy.decision === 'block') {
    refuse(`Policy would ${policy.decision} it: ${policy.reason}`);
  }
  return { frozen, fingerprint: registered.fingerprint, tier: policy.tier };
}
