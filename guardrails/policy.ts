import { z } from 'zod';
import { messageOf } from './errors.ts';
import { EFFECTS, isMutation } from './tiers.ts';
import type { ApprovalRule, Effect, PolicyCall, Rule } from './types.ts';

export interface PolicyFacts {
  rules: readonly Rule[];
  /** The session holds a grant for this tool. */
  granted: boolean;
  /** A sentence about an earlier call of this tool that may have been applied. */
  doubt?: string;
  /** A sentence about the tool's own flag that asks for approval. It counts as an `ask` rule. */
  flagged?: string;
  /** The call's effects that are only assumed. Rules match them, but they do not make a mid-tier call ask. */
  assumed?: readonly Effect[];
  /** A sentence about the untrusted content that the session has read. `granted` then means a grant given since. */
  untrusted?: string;
  /** A sentence about the cap that this call would pass. */
  shortfall?: string;
}

export interface Verdict {
  decision: 'allow' | 'ask' | 'deny' | 'block';
  reason: string;
}

const roles = z.array(z.string().min(1)).min(1, 'Nobody holds a role out of an empty list').readonly();

export const approvalRuleSchema = z.strictObject({
  quorum: z.int().min(1).max(100).optional(),
  roles: roles.optional(),
  notStarter: z.boolean().optional(),
  escalate: z.strictObject({ afterMs: z.int().nonnegative(), roles }).optional(),
}) satisfies z.ZodType<ApprovalRule>;

export const ruleSchema = z
  .strictObject({
    tool: z.string().min(1).optional(),
    effects: z
      .array(z.enum(EFFECTS))
      .min(1, 'An empty list matches no call: name an effect, or leave effects out')
      .optional(),
    when: z.custom<Rule['when']>((when) => typeof when === 'function', 'Expected a function').optional(),
    decision: z.enum(['allow', 'ask', 'deny']),
    reason: z.string().optional(),
    approval: z
      .union([approvalRuleSchema, z.custom<() => ApprovalRule>((value) => typeof value === 'function')])
      .optional(),
    afterUntrusted: z.boolean().optional(),
  })
  .refine(({ decision, approval }) => !approval || decision === 'ask', 'Only an ask rule takes approval')
  .refine(
    ({ decision, afterUntrusted }) => !afterUntrusted || decision === 'allow',
    'Only an allow rule takes afterUntrusted',
  ) satisfies z.ZodType<Rule>;

// A rule takes a glob, so one is easily written here too, where it would leave the tools live.
const shadowedName = z.string().refine((name) => !name.includes('*'), 'Expected a whole name, with no *');

export const shadowSchema = z.union([z.boolean(), z.array(shadowedName).max(10_000)], {
  error: 'Expected true, false or a list of up to 10,000 names',
});

/** Policy's verdict on a frozen call. Throws, naming the rule, if a rule's `when` fails. */
export function judge(call: PolicyCall, facts: PolicyFacts): Verdict {
  const { rules, granted, doubt, flagged, shortfall } = facts;
  const denied = ruling('deny', rules, call);
  if (denied) return { decision: 'deny', reason: denied };
  if (shortfall && isMutation(call)) return { decision: 'block', reason: shortfall };

  const asked = ruling('ask', rules, call) ?? flagged;
  const untrusted = call.tier === 'low' ? undefined : facts.untrusted;
  const high = call.tier === 'high' ? 'A high-tier call always needs a person.' : undefined;
  if (high || doubt)
    return { decision: 'ask', reason: [doubt, high, asked, untrusted].filter(Boolean).join(' ') };
  if (granted) return { decision: 'allow', reason: 'A person granted this tool for the session.' };
  if (asked) return { decision: 'ask', reason: untrusted ? `${asked} ${untrusted}` : asked };

  const allowed = ruling('allow', rules, call, ({ afterUntrusted }) => !untrusted || afterUntrusted === true);
  if (allowed) return { decision: 'allow', reason: allowed };
  if (untrusted) return { decision: 'ask', reason: untrusted };
  const reach =
    call.tier === 'mid' &&
    call.effects.find((effect) => effect !== 'write' && !facts.assumed?.includes(effect));
  if (reach) return { decision: 'ask', reason: `A mid-tier call with the ${reach} effect needs a person.` };
  return { decision: 'allow', reason: `A ${call.tier}-tier call runs unasked.` };
}

/** Whether shadow mode, on for the agent or for the named tools, simulates this call. */
export function isShadowed(
  shadow: boolean | readonly string[] | undefined,
  call: Pick<PolicyCall, 'tool' | 'tier' | 'readOnly'>,
): boolean {
  if (!shadow || !isMutation(call)) return false;
  return shadow === true || shadow.includes(call.tool);
}

/** The reason of the first rule with this decision that matches the call. */
function ruling(
  decision: Rule['decision'],
  rules: readonly Rule[],
  call: PolicyCall,
  applies: (rule: Rule) => boolean = () => true,
): string | undefined {
  for (const [index, rule] of rules.entries()) {
    if (rule.decision !== decision || !applies(rule)) continue;
    try {
      if (matches(rule, call)) return rule.reason || `${nameOf(rule, index)} matches this call.`;
    } catch (cause) {
      throw new Error(`${nameOf(rule, index)} failed on ${call.tool}: ${messageOf(cause)}`, { cause });
    }
  }
  return undefined;
}

function nameOf({ decision, tool }: Rule, index: number): string {
  return `Rule ${index + 1} (${tool ? `${decision} ${tool}` : decision})`;
}

/** Whether a rule's `tool` and `effects` match a tool. Its `when` is not asked. */
export function coversTool(
  rule: Pick<Rule, 'tool' | 'effects'>,
  name: string,
  effects: readonly Effect[] = [],
): boolean {
  if (rule.tool !== undefined && !matchesGlob(rule.tool, name)) return false;
  return !rule.effects || rule.effects.some((effect) => effects.includes(effect));
}

export function matches(rule: Rule, call: PolicyCall): boolean {
  if (!coversTool(rule, call.tool, call.effects)) return false;
  if (!rule.when) return true;
  return Boolean(atOnce<unknown>('when', rule.when(call)));
}

/** What one of the user's functions gave, where nothing can wait for it. */
export function atOnce<Answer>(name: string, answer: Answer): Answer {
  if (!(answer instanceof Promise)) return answer;
  // Left unhandled, its rejection would end the process.
  answer.catch(() => {});
  throw new Error(`${name}() returned a promise. It must answer at once.`);
}

/** `*` stands for any run of characters. Everything else, the dots in a name included, is literal. */
function matchesGlob(glob: string, name: string): boolean {
  const [head = '', ...pieces] = glob.split('*');
  const tail = pieces.pop();
  if (tail === undefined) return glob === name;
  if (!name.startsWith(head)) return false;
  let at = head.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, at);
    if (found === -1) return false;
    at = found + piece.length;
  }
  return name.slice(at).endsWith(tail);
}
