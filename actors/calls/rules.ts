import { scopeOf } from '../runs/active-run.ts';
import { usedAfter } from './budget.ts';
import { capsOf, shortfall } from '../../guardrails/budget.ts';
import { cloneJson, isJsonObject } from '../../guardrails/json.ts';
import { judge, type Verdict } from '../../guardrails/policy.ts';
import { isMutation } from '../../guardrails/tiers.ts';
import type { Tier } from '../../guardrails/types.ts';
import type { Registered } from '../../harness/registry/registry.ts';
import { flaggedForApproval } from '../../harness/tools/approval.ts';
import { chargeFor } from '../../harness/tools/spending.ts';
import type { Services, SessionState, Transaction } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';
import type { Spending } from '../stores/store.ts';
import type { Needs } from '../../machines/approval.ts';
import { needsOf } from './needs.ts';
import { tierOf } from './freeze.ts';
import { type Guardian, guardiansOver, isShadowedBy, rulesOver } from './guardrails.ts';

export interface PolicyResult extends Verdict {
  tier: Tier;
  shadow: boolean;
  needs?: Needs;
  /** The id of the entry that left an earlier call in doubt, if a person must see this one for that reason. */
  doubtId?: number;
  /** One for each budget that binds the call. */
  charge?: Spending[];
}

export interface JudgedCall {
  call: CallView;
  registered: Registered;
  policy: PolicyResult;
}

/** Reads the budgets and shadow switches if a call could touch them, and ties the commit to what it read. */
export async function readGuardrails(tx: Transaction, calls: CallView[]): Promise<Guardian[]> {
  if (calls.every(({ readOnly }) => readOnly)) return [];
  const guardians = await guardiansOver(tx);
  tx.staged.settings ??= Object.fromEntries(guardians.map(({ agent, stored }) => [agent, stored]));
  return guardians;
}

/** Puts one call before the rules, the budget and the shadow switch. Throws if the user's code does. */
export async function rule(
  tx: Transaction,
  call: CallView,
  registered: Registered,
  guardians: readonly Guardian[],
): Promise<PolicyResult> {
  const { tool, schema } = registered;
  // Rules judge what will run, and not what the schema made it from.
  const input = isJsonObject(call.transformed) ? call.transformed : call.input;
  const rules = rulesOver(tx);
  const scope = scopeOf(tx.state);
  const tier = await tierOf(registered, call, scope);
  const parsed = (tool.spends && (await schema.parse(call))) as never;

  const frozen = {
    ...scope,
    tool: call.tool,
    // A rule cannot change what runs.
    input: rules.length > 0 ? cloneJson(input) : input,
    tier,
    effects: tool.effects ?? [],
    readOnly: call.readOnly,
    workspaceBound: tool.workspaceBound === true,
  };
  // A request that was shown as simulated never runs for real.
  const shadow =
    (call.request?.type === 'approval' && call.request.shadow) || isShadowedBy(guardians, tx, frozen);
  const charges = (isMutation(frozen) && !shadow ? guardians : []).map(
    ({ agent: name, day, budget, spent }) => {
      const agent = name === tx.state.key.agent ? undefined : name;
      const charge = {
        agent,
        day,
        amounts: chargeFor(tool, parsed, budget, tx.services.logger),
        caps: capsOf(budget),
      };
      const over = shortfall(charge.amounts, usedAfter(tx, agent, day, spent), charge.caps);
      return { charge, over: over && agent ? `${over} It is the budget of "${agent}".` : over };
    },
  );
  const charge = charges.length > 0 ? charges.map((each) => each.charge) : undefined;
  const known = tx.view.doubts.get(call.tool);
  const doubt = known && (known.runId ?? call.runId) === call.runId ? known : undefined;
  const { untrusted } = tx.view;
  const needs = await needsOf(tx, { call, frozen, rules }, registered);
  const isGranted =
    untrusted && tier !== 'low'
      ? untrusted.grants.has(call.tool)
      : tx.state.profile.grants.includes(call.tool);
  const verdict = judge(frozen, {
    rules,
    // One person's grant cannot stand in for a quorum or a role.
    granted: isGranted && !needs,
    untrusted: untrusted && `The session has read untrusted content (${untrusted.source}).`,
    doubt: doubt?.text,
    assumed: tool.assumedEffects,
    flagged: await flaggedForApproval(tool, { ...scope, id: call.id, input: () => schema.parse(call) }),
    shortfall: charges.find(({ over }) => over)?.over,
  });
  return { ...verdict, tier, shadow, needs, doubtId: doubt?.entryId, charge };
}

/** A child is never judged without its ancestors' guardrails, so only a process that has them runs it. */
export function knowsAncestors({ definitions }: Services, { profile }: SessionState): boolean {
  return (profile.ancestors ?? []).every(({ agent }) => definitions.has(agent));
}
