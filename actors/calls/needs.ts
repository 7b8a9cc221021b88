// Who must agree to a call: the tool's `approval`, and that of every `ask` rule that matches, all together.
import { messageOf } from '../../guardrails/errors.ts';
import { approvalRuleSchema, atOnce, matches } from '../../guardrails/policy.ts';
import type { ApprovalRule, PolicyCall, Rule } from '../../guardrails/types.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import { isApprovalRule } from '../../harness/tools/approval.ts';
import type { Callable } from '../../harness/tools/invocation.ts';
import type { Needs } from '../../machines/approval.ts';
import type { Request } from '../api/shapes.ts';
import { activeRun } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';

const ANYONE: Needs = { quorum: 1, roles: [] };

/** What one `approval` says of a call, checked. */
function ruleFor<Call>(
  approval: ApprovalRule | ((call: Call) => unknown) | undefined,
  call: Call,
): ApprovalRule | undefined {
  let given: unknown;
  try {
    given = typeof approval === 'function' ? approval(call) : approval;
  } catch (cause) {
    throw new Error(`approval() threw: ${messageOf(cause)}`, { cause });
  }
  if (given === undefined) return undefined;
  const { data, error } = approvalRuleSchema.safeParse(atOnce('approval', given));
  if (error) throw new Error(`Its approval can never be met. ${describeFaults(error.issues)}.`);
  return data;
}

/** Gives nothing if any one person will do. Throws if the user's code does, or gives what cannot be met. */
export async function needsOf(
  tx: Transaction,
  { call, frozen, rules }: { call: CallView; frozen: PolicyCall; rules: readonly Rule[] },
  { tool, schema }: Callable,
): Promise<Needs | undefined> {
  const own = isApprovalRule(tool.approval) ? tool.approval : undefined;
  // The tool's function gets the input as `execute` does, and a rule's gets JSON, as its `when` does.
  const input = (typeof own === 'function' && (await schema.parse(call))) as never;
  const all = [
    ruleFor(own, { ...frozen, input }),
    ...rules
      .filter((rule) => rule.approval && matches(rule, frozen))
      .map((rule) => ruleFor(rule.approval, frozen)),
  ].filter((rule) => rule !== undefined);

  const quorum = Math.max(1, ...all.map((rule) => rule.quorum ?? 1));
  const roles = all.flatMap((rule) => (rule.roles ? [[...rule.roles]] : []));
  const barsStarter = all.some((rule) => rule.notStarter);
  const starter = barsStarter ? activeRun(tx).submitted.by : undefined;
  if (barsStarter && starter === undefined && !call.request) {
    const { runId, tool } = call;
    tx.services.logger.warn(
      { runId, tool },
      'notStarter bars nobody, since the run was started without `by`.',
    );
  }
  const delays = all.flatMap(({ escalate }) => escalate?.afterMs ?? []);
  if (quorum === 1 && roles.length + delays.length === 0 && starter === undefined) return undefined;
  // Several escalations become one, at the latest of their times, so that none comes early.
  const wider = all.flatMap((rule) => (rule.roles ? [[...rule.roles, ...(rule.escalate?.roles ?? [])]] : []));
  const afterMs = Math.max(...delays);
  const escalation = delays.length > 0 ? { at: tx.now() + afterMs, afterMs, roles: wider } : undefined;
  return { quorum, roles, starter, escalation };
}

/** Whether any people who meet `asked`, the needs of a request, also meet `wanted`, which was worked out later. */
export function isAsStrict(asked = ANYONE, wanted = ANYONE): boolean {
  const { escalation } = wanted;
  const hasEscalated = escalation && (asked.escalatedAfterMs ?? -1) >= escalation.afterMs;
  const isImplied = (list: string[]): boolean =>
    asked.roles.some((held) => held.every((role) => list.includes(role)));
  return (
    asked.quorum >= wanted.quorum &&
    (wanted.starter === undefined || wanted.starter === asked.starter) &&
    (hasEscalated ? escalation.roles : wanted.roles).every(isImplied)
  );
}

export function publicNeeds({ quorum, roles }: Needs = ANYONE): NonNullable<
  Extract<Request, { type: 'approval' }>['needs']
> {
  return { quorum, roles: roles.length > 0 ? [...new Set(roles.flat())] : undefined };
}
