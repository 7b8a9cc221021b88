import { messageOf } from '../../guardrails/errors.ts';
import type { ApprovalContext } from '../../machines/approval.ts';
import type { Verdict, Write } from '../../machines/batch.ts';
import type { Transaction } from '../kernel/transaction.ts';
import { type CallActor, stateOf } from '../kernel/tree.ts';
import type { EntryOf } from '../journal/entries.ts';
import type { CallView } from '../runs/view.ts';
import { callDigest } from '../agent/actions.ts';
import { toolOf } from './freeze.ts';
import { openApprovals, previewOf } from './requests.ts';
import { readGuardrails, type JudgedCall, type PolicyResult, rule } from './rules.ts';

type Decided = Pick<EntryOf<'call.decided'>, 'decision' | 'reason'>;

/** A call that awaits its verdict: its actor in the tree, and what the journal holds of it. */
interface Pending {
  actor: CallActor;
  call: CallView;
}

const TOOL_CHANGED = 'The tool was removed, or its schema or version changed, after this call was made.';

/** If this process lacks the call's tool and a plugin of the agent has failed here, a sentence that says so. */
export function outageOf({ agent, services }: Transaction, call: CallView): string | undefined {
  if (agent.registry.get(call.tool)) return undefined;
  const failed = services.plugins
    .list()
    .filter(({ state, agents }) => state === 'FAILED' && agents.includes(agent.name))
    .map(({ name }) => `plugin "${name}" has failed`);
  return failed.length > 0 ? `The tool is missing on this worker, where ${failed.join(' and ')}.` : undefined;
}

/** Judges every open call afresh, so that the next to start does so on a verdict of the same commit. */
export async function judgeCalls(tx: Transaction): Promise<void> {
  const open = pendingCalls(tx);
  // Calls that this very commit froze have not been to the store.
  const altered = tx.planned ? undefined : open.find(isAltered)?.call;
  if (altered) {
    const which = `The stored call ${altered.id} of ${altered.tool}`;
    return tx.fail('integrity', `${which} is not the one that was frozen, so it did not run.`);
  }

  const calls = open.map(({ call }) => call);
  const inForce = await readGuardrails(tx, calls);
  const verdicts: Verdict[] = [];
  // Put off until every call is judged, since a rule that throws ends the run with nothing asked.
  const questions: (JudgedCall & ApprovalContext)[] = [];
  let block: string | undefined;
  for (const pending of open) {
    const { call } = pending;
    const registered = await toolOf(tx.agent, call);
    if (!registered) {
      journal(tx, call, { decision: 'supersede', reason: outageOf(tx, call) ?? TOOL_CHANGED });
      verdicts.push({ id: call.id, decision: 'supersede' });
      continue;
    }
    let policy: PolicyResult;
    try {
      policy = await rule(tx, call, registered, inForce);
    } catch (error) {
      return tx.fail('policy_error', `Policy could not judge a call of ${call.tool}. ${messageOf(error)}`);
    }

    const decided = decide(tx, pending, policy, block);
    if (decided) journal(tx, call, decided, policy);
    const subject = { call, registered, policy };
    const verdict = toVerdict(tx, subject, decided?.decision ?? 'hold');
    verdicts.push(verdict);

    if (verdict.decision === 'deny') break;
    if (verdict.decision === 'block') {
      block ??= `An earlier call of the same reply was blocked. ${policy.reason}`;
    }
    if (verdict.decision === 'ask') questions.push({ ...subject, ...verdict });
    if (verdict.decision === 'allow' && policy.charge) tx.charges.set(call.id, policy.charge);
  }
  tx.send(tx.loop, { type: 'judged', verdicts, writes: tx.run.writes.map(toWrite) });
  // The loop may have cancelled a call as stale, and then nobody is asked about it.
  const asked = questions.filter(({ call }) => tx.tree.call(call.id));
  if (asked.length > 0) await openApprovals(tx, asked);
}

function toWrite({ id, ended, request, isEdited = false }: CallView): Write {
  const outcome = ended?.outcome === 'pending' ? undefined : ended?.outcome;
  return { id, outcome, asked: request !== undefined, edited: isEdited };
}

function pendingCalls(tx: Transaction): Pending[] {
  return tx.tree.calls
    .map((actor) => ({ actor, call: tx.call(actor.getSnapshot().context.id) }))
    .filter(({ call }) => !call.retrieval);
}

/** The arguments in the journal are not those whose digest the tree froze. */
function isAltered({ actor, call }: Pending): boolean {
  return callDigest(call.tool, call) !== actor.getSnapshot().context.digest;
}

/** The policy, in the light of what a person has said of the call. Gives nothing while they have yet to. */
function decide(
  { run }: Transaction,
  { actor, call }: Pending,
  policy: PolicyResult,
  block: string | undefined,
): Decided | undefined {
  if (policy.decision === 'deny' || policy.decision === 'block') return policy;
  // It may rest on the blocked one, as a confirmation does on a refund.
  if (block && policy.charge) return { decision: 'block', reason: block };
  if (!call.request) {
    const wasRejected = [call.digest, call.writtenDigest].some(
      (digest) => digest && run.rejected.has(digest),
    );
    return wasRejected
      ? { decision: 'reject', reason: 'A person has already rejected this very call in this run.' }
      : policy;
  }
  if (policy.doubt && !call.request.reason.includes(policy.doubt)) return policy;
  return stateOf(actor) === 'idle.gated.approved'
    ? { decision: 'allow', reason: 'A person approved it.' }
    : undefined;
}

function journal(
  tx: Transaction,
  call: CallView,
  { decision, reason }: Decided,
  policy?: PolicyResult,
): void {
  const shadow = policy?.shadow || undefined;
  const last = call.decided;
  if (last?.decision === decision && last.reason === reason && last.shadow === shadow) return;
  tx.write({
    type: 'call.decided',
    callId: call.id,
    tool: call.tool,
    tier: policy?.tier ?? call.tier,
    decision,
    reason,
    shadow,
  });
}

function toVerdict(
  tx: Transaction,
  { call, registered, policy }: JudgedCall,
  decision: Verdict['decision'],
): Verdict {
  const { id } = call;
  const { tool } = registered;
  const { tier, shadow } = policy;
  const { env, limits } = tx.services;
  if (decision === 'ask') {
    return {
      id,
      decision,
      requestId: `req_${env.id()}`,
      expiresAt: env.now() + tx.agent.limits.approvalTtlMs,
    };
  }
  if (decision !== 'allow') return { id, decision };
  const dispatch = {
    at: env.now(),
    timeoutMs: tool.timeoutMs ?? limits.toolTimeoutMs,
    tier,
    effects: [...(tool.effects ?? [])],
    simulate: shadow || undefined,
    idempotent: tool.idempotent,
    reconcilable: tool.reconcile ? true : undefined,
  };
  return { id, decision, dispatch };
}

/** Shadow mode's stand-in for running the tool. */
export async function simulateCall(tx: Transaction): Promise<void> {
  for (const actor of tx.tree.calls) {
    if (stateOf(actor) !== 'running.simulating') continue;
    const call = tx.call(actor.getSnapshot().context.id);
    const output = await previewOf(tx, call, await toolOf(tx.agent, call));
    tx.results.set(call.id, {
      outcome: 'simulated',
      output,
      summary: 'Shadow mode is on, so the call did not run and changed nothing.',
    });
    tx.send(actor, { type: 'returned', attempt: 1, outcome: 'simulated' });
  }
}
