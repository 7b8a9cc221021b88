import { messageOf } from '../../guardrails/errors.ts';
import { delegateOf } from '../../harness/agent/as-tool.ts';
import type { Verdict } from '../../machines/batch.ts';
import { Payload } from '../../machines/meta.ts';
import type { EntryOf } from '../journal/entries.ts';
import { activeRun, callerOf, failRun } from '../runs/active-run.ts';
import { childIdsOf } from '../runs/family.ts';
import type { Transaction } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';
import { approvalOf, type CallActor, callOf } from './call.ts';
import { callDigest, stillParses, toolOf } from './freeze.ts';
import { isAsStrict } from './needs.ts';
import { askFor } from './requests.ts';
import { type JudgedCall, type PolicyResult, readGuardrails, rule } from './rules.ts';

type Decided = Pick<EntryOf<'call.decided'>, 'decision' | 'reason'>;

/** A call that awaits its verdict: its actor in the tree, and what the journal holds of it. */
interface Pending {
  actor: CallActor;
  call: CallView;
}

const TOOL_CHANGED = 'The tool was removed, or its schema or version changed, after this call was made.';
const NEEDS_CHANGED = 'Who must agree has changed since this call was first put to a person.';

/** If this process lacks the call's tool and a plugin of the agent has failed here, a sentence that says so. */
export function outageOf(tx: Transaction, call: CallView): string | undefined {
  const agent = callerOf(tx);
  if (agent.registry.get(call.tool)) return undefined;
  const failed = tx.services.plugins
    .list()
    .filter(({ state, agents }) => state === 'FAILED' && agents.includes(agent.name))
    .map(({ name }) => `plugin "${name}" has failed`);
  return failed.length > 0 ? `The tool is missing on this worker, where ${failed.join(' and ')}.` : undefined;
}

/**
 * Judges calls afresh and in order, so that one starts only on a verdict of the same commit. If they cannot
 * be judged, it fails the run and gives nothing.
 */
export async function judgeCalls(tx: Transaction, actors: CallActor[]): Promise<Verdict[] | undefined> {
  const open = actors.map((actor) => ({ actor, call: callOf(tx, actor.getSnapshot().context.id) }));
  // A call that this very transaction froze has not been to the store.
  const altered = open.find((each) => each.call.frozenId <= tx.state.version && isAltered(each))?.call;
  if (altered) {
    const which = `The stored call ${altered.id} of ${altered.tool}`;
    failRun(tx, 'integrity', `${which} is not the one that was frozen, so it did not run.`);
    return undefined;
  }

  const calls = open.map(({ call }) => call);
  const guardians = await readGuardrails(tx, calls);
  const verdicts: (Verdict | (() => Promise<Verdict>))[] = [];
  let block: string | undefined;
  for (const pending of open) {
    const { call } = pending;
    const registered = await toolOf(callerOf(tx), call);
    if (!registered || (call.request && !(await stillParses(registered, call)))) {
      journal(tx, call, { decision: 'supersede', reason: outageOf(tx, call) ?? TOOL_CHANGED });
      verdicts.push({ id: call.id, decision: 'supersede' });
      continue;
    }
    let policy: PolicyResult;
    try {
      policy = await rule(tx, call, registered, guardians);
    } catch (error) {
      failRun(tx, 'policy_error', `Policy could not judge a call of ${call.tool}. ${messageOf(error)}`);
      return undefined;
    }

    const decided = decide(tx, pending, policy, block);
    if (decided) journal(tx, call, decided, policy);
    const subject = { call, registered, policy: { ...policy, reason: decided?.reason ?? policy.reason } };
    const decision = decided?.decision ?? 'hold';
    verdicts.push(
      decision === 'ask'
        ? async () => ({ id: call.id, decision, ...(await askFor(tx, subject)) })
        : toVerdict(tx, subject, decision),
    );
    if (decision === 'deny') break;
    if (decision === 'block') block ??= `An earlier call of the same reply was blocked. ${policy.reason}`;
  }
  // Previews are made last, since a rule that throws asks nobody, and side by side, since a cancel waits for them.
  return Promise.all(verdicts.map(async (verdict) => (typeof verdict === 'function' ? verdict() : verdict)));
}

/** The arguments in the journal are not those whose digest the tree froze. */
function isAltered({ actor, call }: Pending): boolean {
  return callDigest(call.tool, call) !== actor.getSnapshot().context.digest;
}

/** Policy's result, in the light of what a person has said of the call. Gives nothing while they have yet to. */
function decide(
  tx: Transaction,
  { actor, call }: Pending,
  policy: PolicyResult,
  block: string | undefined,
): Decided | undefined {
  if (policy.decision === 'deny' || policy.decision === 'block') return policy;
  // It may rest on the blocked one, as a confirmation does on a refund.
  if (block && (policy.charge || call.delegates)) return { decision: 'block', reason: block };
  if (!call.request) {
    const wasRejected = [call.digest, call.writtenDigest].some(
      (digest) => digest && activeRun(tx).rejected.has(digest),
    );
    return wasRejected && !(call.mayAskAgain && policy.decision === 'ask')
      ? { decision: 'reject', reason: 'A person has already rejected this very call in this run.' }
      : policy;
  }
  if (hasUnseenDoubt(call, policy)) return policy;
  // A redeploy may have tightened `approval` since the request opened.
  if (
    policy.decision === 'ask' &&
    !isAsStrict(approvalOf(actor)?.getSnapshot().context.needs, policy.needs)
  ) {
    return { decision: 'ask', reason: `${NEEDS_CHANGED} ${policy.reason}` };
  }
  return actor.getSnapshot().hasTag('approved')
    ? { decision: 'allow', reason: 'A person approved it.' }
    : undefined;
}

/** The doubt arose after the person was asked, so they must be asked again. */
export function hasUnseenDoubt({ requestedId = 0 }: CallView, { doubtId = 0 }: PolicyResult): boolean {
  return doubtId > requestedId;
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
  decision: Exclude<Verdict['decision'], 'ask'>,
): Verdict {
  const { id } = call;
  const { tool } = registered;
  const { tier, shadow } = policy;
  const { env, limits } = tx.services;
  if (decision !== 'allow') return { id, decision };
  const dispatch = {
    at: env.now(),
    timeoutMs: tool.timeoutMs ?? limits.toolTimeoutMs,
    tier,
    effects: [...(tool.effects ?? [])],
    simulate: shadow || undefined,
    idempotent: tool.idempotent,
    reconcilable: tool.reconcile ? true : undefined,
    cancellable: tool.onCancel ? true : undefined,
    childRunId: delegateOf(tool) && childIdsOf(id).runId,
    charge: policy.charge && new Payload(policy.charge),
  };
  return { id, decision, dispatch };
}
