import { DetentError } from '../../guardrails/errors.ts';
import { jsonCopy } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import { ineligibility, type Needs, type Person } from '../../machines/approval.ts';
import { Payload } from '../../machines/meta.ts';
import type { Reply } from '../api/inputs.ts';
import type { Request } from '../api/shapes.ts';
import { digestOf } from '../environment.ts';
import type { EntryOf } from '../journal/entries.ts';
import { settleWithoutEffects } from '../kernel/settle.ts';
import { missing } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import { type CallView, type ClosedRequest, openRequestOf } from '../runs/view.ts';
import { type ApprovalActor, approvalOf, type CallActor, findCall } from './call.ts';
import { findLateCall, settleEndedCall } from './correction.ts';
import { checkEdit, type Edit } from './edit.ts';
import { settledBy } from './evidence.ts';
import { isAsStrict } from './needs.ts';
import { hasUnseenDoubt, outageOf } from './policy.ts';
import { isToolGone } from './roster.ts';
import { askFor, closeRequest } from './requests.ts';

/** A reply to an approval request that is still open. */
interface Answer {
  call: CallView;
  actor: CallActor;
  request: Extract<Request, { type: 'approval' }>;
  reply: Exclude<Reply, { type: 'resolve' }>;
  person: Person;
}

/**
 * Applies a person's reply to a request, or throws why it cannot count. `isWorker` says that this process is one
 * of the agent's workers. Gives the error that the person must get once the transaction is stored, if there is one.
 */
export async function applyReply(
  tx: Transaction,
  runId: string,
  requestId: string,
  { subject, roles, ...reply }: Reply,
  isWorker: boolean,
): Promise<DetentError | void> {
  const person = { name: subject ?? reply.by, roles };
  const call = tx.view.calls
    .values()
    .find((each) => each.runId === runId && openRequestOf(each)?.id === requestId);
  const actor = call && findCall(tx.tree, call.id);
  if (!call?.request || !actor) {
    const closed = await tx.state.control.index.get<ClosedRequest>(`request:${requestId}`);
    if (closed?.runId === runId) return checkRepeat(closed, reply, person);
    if (reply.type === 'resolve' && (await findLateCall(tx, requestId))?.runId === runId) {
      return settleEndedCall(tx, requestId, reply, person.name);
    }
    throw new DetentError('not_found', `Run "${runId}" has no request ${quoted(requestId)}.`);
  }

  if (call.request.type === 'approval' && reply.type !== 'resolve') {
    return decide(tx, { call, actor, request: call.request, reply, person }, isWorker);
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

function checkRepeat(
  { requestId, resolution, reply: first, own }: EntryOf<'request.closed'>,
  reply: Reply,
  { name = '' }: Person,
): void {
  // One of a quorum, whose reply was not the last.
  const wasCounted = own?.approvedBy.slice(0, -1).includes(name);
  if (wasCounted && reply.type === 'approve' && reply.input === undefined) return;
  if (first && digestOf(first as object as Json) === digestOf(reply as object as Json)) return;
  const outcome = first?.type === 'resolve' ? ` as ${first.outcome}` : '';
  const author = [first?.by && ` by ${first.by}`, first?.via && ` (with the token "${first.via}")`]
    .filter(Boolean)
    .join('');
  const wasEdited = resolution === 'superseded' && first?.type === 'approve' && first.input !== undefined;
  const next = wasEdited
    ? " Its arguments were edited, so look for a new request in the run's requests."
    : '';
  throw new DetentError(
    'conflict',
    `Request "${requestId}" is already ${resolution}${outcome}${author}. This reply changed nothing.${next}`,
  );
}

function approvalIn(actor: CallActor): ApprovalActor {
  return approvalOf(actor) ?? missing('approval');
}

/** The chart refuses the same replies. This says why. */
function checkStanding(tx: Transaction, { actor, request, person }: Answer): void {
  const approval = approvalIn(actor);
  const refuse = (code: 'conflict' | 'forbidden', why: string): never => {
    throw new DetentError(code, `Request "${request.id}" ${why}. This reply changed nothing.`);
  };
  if (tx.now() >= approval.getSnapshot().context.expiresAt)
    refuse('conflict', `expired at ${request.expiresAt}`);
  // Its escalation may be due, with no worker there to have noticed.
  tx.trySend(approval, { type: 'deadline', at: tx.now() });
  const { needs } = approval.getSnapshot().context;
  const obstacle = ineligibility(needs, person);
  if (obstacle === 'unnamed') refuse('forbidden', 'needs to know who answers, so give `by`');
  if (obstacle === 'starter') refuse('forbidden', 'cannot be answered by whoever started the run');
  if (obstacle === 'role') {
    refuse('forbidden', `needs the role ${needs?.roles.map((list) => list.join(' or ')).join(', and ')}`);
  }
}

async function decide(tx: Transaction, answer: Answer, isWorker: boolean): Promise<DetentError | void> {
  const { call, actor, request, reply, person } = answer;
  const at = tx.now();
  checkStanding(tx, answer);
  if (reply.type === 'reject') {
    tx.send(approvalIn(actor), { type: 'reject', at, person });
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
  if (await isToolGone(tx.services, tx.state.key.agent, call, isWorker)) return supersede(tx, answer);
  const checked = reply.input === undefined ? undefined : await checkEdit(tx, call, reply.input);
  const edit = checked?.entry.digest === request.digest ? undefined : checked;
  const { needs } = approvalIn(actor).getSnapshot().context;
  if (reply.remember) checkRememberable([request.tier, edit?.policy.tier], needs ?? edit?.policy.needs);
  if (edit) {
    tx.write(edit.entry);
    // The editor's approval cannot answer for a doubt that they were not shown.
    if (hasUnseenDoubt(call, edit.policy)) return askAgain(tx, answer, edit);
    if ((needs?.quorum ?? 1) > 1 || !isAsStrict(needs, edit.policy.needs)) await askAgain(tx, answer, edit);
  }

  const approval = approvalIn(actor);
  const { approvers = [] } = approval.getSnapshot().context;
  // The chart takes nothing from someone who has approved already, or from an editor who is no longer eligible.
  tx.trySend(approval, { type: 'approve', at, digest: call.digest ?? '', person });
  if (!actor.getSnapshot().hasTag('approved')) return;
  closeRequest(tx, call, 'approved', reply, person.name ? [...approvers, person.name] : undefined);

  const { grants } = tx.state.profile;
  // What was only shown as a simulation grants nothing for real.
  if (reply.remember && !request.shadow && !grants.includes(call.tool)) {
    tx.updateProfile({ grants: [...grants, call.tool] });
  }
}

function supersede(tx: Transaction, { call, actor, request, reply }: Answer): DetentError {
  const { id: callId, tool, tier } = call;
  const reason = `No running worker has the tool ${quoted(tool)}.`;
  tx.write({ type: 'call.decided', callId, tool, tier, decision: 'supersede', reason });
  closeRequest(tx, call, 'superseded', reply);
  tx.send(actor, { type: 'supersede' });
  return new DetentError(
    'conflict',
    `${reason} Request "${request.id}" is superseded, and its call did not run.`,
  );
}

/** An edit is a new question. Those who approved the old arguments have not seen these, so they count for nothing. */
async function askAgain(tx: Transaction, { call, actor, reply }: Answer, edit: Edit): Promise<void> {
  closeRequest(tx, call, 'superseded', reply);
  const why = edit.policy.decision === 'ask' ? ` ${edit.policy.reason}` : '';
  const policy = { ...edit.policy, reason: `A person edited the arguments.${why}` };
  const ask = await askFor(tx, { call, registered: edit.registered, policy });
  tx.send(actor, { type: 'ask', ...ask, digest: edit.entry.digest });
  await settleWithoutEffects(tx);
}

function checkRememberable(tiers: (string | undefined)[], needs: Needs | undefined): void {
  const why = tiers.includes('high')
    ? 'A high-tier call always needs a person'
    : needs && 'This call needs particular people';
  if (why)
    throw new DetentError(
      'invalid_input',
      `${why}, so it cannot be remembered. Approve it without remember.`,
    );
}
