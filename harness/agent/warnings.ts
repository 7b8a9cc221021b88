// Parts of a definition that have no effect. They are logged and not refused, since the agent still works.
import { ignoredOption, unknownKeys } from '../../guardrails/options.ts';
import { coversTool } from '../../guardrails/policy.ts';
import { derivedTier } from '../../guardrails/tiers.ts';
import type { Rule } from '../../guardrails/types.ts';
import type { ModelSettings } from '../models/call.ts';
import { isApprovalFlag, isApprovalRule } from '../tools/approval.ts';
import { type Tool, TOOL_OPTIONS } from '../tools/tool.ts';
import type { Agent } from './agent.ts';
import { delegateOf, withDelegates } from './as-tool.ts';
import type { Logger } from './logger.ts';

const SETTINGS = [
  'maxOutputTokens',
  'temperature',
  'topP',
  'topK',
  'presencePenalty',
  'frequencyPenalty',
  'stopSequences',
  'seed',
  'reasoning',
  'headers',
  'providerOptions',
] satisfies (keyof ModelSettings)[];

export function warnOfIdleOptions(agent: Omit<Agent, 'model'>, logger: Logger): void {
  const { name, rules = [], budget } = agent;
  const warn: Logger['warn'] = (fields, message) => logger.warn({ agent: name, ...fields }, message);
  warnOfToolOptions(agent.tools ?? [], warn);
  for (const option of unknownKeys(agent.settings ?? {}, SETTINGS)) {
    warn({ option }, ignoredOption('settings', option, SETTINGS));
  }
  warnOfHookGaps(agent, warn);

  for (const tool of agent.tools ?? []) warnOfIdleApproval(tool, rules, warn);

  const caps = Object.keys(budget?.amounts ?? {});
  // Rules and budgets bind the agent's child runs too.
  const family = withDelegates([agent]);
  const tools = family.flatMap((member) => member.tools ?? []);
  const spenders = tools.filter((tool) => tool.spends !== undefined);
  for (const tool of caps.length > 0 ? spenders.filter(isNeverCharged) : []) {
    warn({ tool: tool.name }, 'The spends of a low or readOnly tool does not count on the budget.');
  }

  // A plugin may still bring the tool that a rule or a cap is meant for.
  if (family.some(({ plugins = [] }) => plugins.length > 0)) return;
  if (caps.length > 0 && spenders.length === 0) {
    warn({ amounts: caps }, 'The budget caps amounts, but no tool declares spends.');
  }
  const names = [
    ...tools.map((tool) => tool.name),
    ...(family.some(({ knowledge }) => knowledge) ? ['retrieve'] : []),
  ];
  for (const tool of agent.untrusted ?? []) {
    if (names.some((each) => coversTool({ tool }, each))) continue;
    warn({ tool }, 'untrusted names a tool that the agent lacks. Check its spelling.');
  }
  for (const rule of rules) {
    const { tool, effects } = rule;
    if (tool === undefined && effects === undefined) continue;
    if (tools.some((each) => coversTool(rule, each.name, each.effects))) continue;
    if (tools.some((each) => coversTool({ tool }, each.name))) {
      warn({ tool, effects }, 'A rule matches no call, since no tool that it covers declares those effects.');
    } else if (!tool?.includes('*')) {
      // A glob is left alone, since one list of rules may serve several agents.
      warn({ tool }, 'A rule names a tool that the agent lacks. Check its spelling.');
    }
  }
}

/** A task and a child's answer pass between two sessions inside commits, where no hook can run. */
function warnOfHookGaps({ hooks, tools = [] }: Omit<Agent, 'model'>, warn: Logger['warn']): void {
  for (const { name: child, hooks: own } of tools.flatMap((tool) => delegateOf(tool) ?? [])) {
    if (own?.input) warn({ child }, "A child's input hook does not see the task that its parent gives it.");
    if (hooks?.toolResult && !own?.answer) {
      warn({ child }, "The toolResult hook does not see a child's answer. Give the child an answer hook.");
    }
  }
}

/** Warns once of each unknown option, however many of the tools have it. */
export function warnOfToolOptions(
  tools: readonly Tool[],
  warn: Logger['warn'],
  seen = new Set<string>(),
): void {
  for (const tool of tools) {
    for (const option of unknownKeys(tool, TOOL_OPTIONS)) {
      if (seen.has(option) || isApprovalFlag(option)) continue;
      seen.add(option);
      warn({ tool: tool.name, option }, ignoredOption(`Tool "${tool.name}"`, option, TOOL_OPTIONS));
    }
  }
}

/** A plugin does not know the rules of its agents, and gives none. */
export function warnOfIdleApproval(tool: Tool, rules: readonly Rule[], warn: Logger['warn']): void {
  if (!isApprovalRule(tool.approval) || asksByItself(tool)) return;
  if (rules.some((rule) => rule.decision === 'ask' && coversTool(rule, tool.name, tool.effects))) return;
  warn(
    { tool: tool.name },
    'approval says whom to ask, but this tool runs unasked unless an ask rule covers it.',
  );
}

function asksByItself(tool: Tool): boolean {
  if (Object.entries(tool).some(([key, flag]) => key !== 'approval' && isApprovalFlag(key) && flag))
    return true;
  const tier = tool.tier ?? derivedTier(tool);
  return tier === 'mid' ? tool.effects?.some((effect) => effect !== 'write') === true : tier !== 'low';
}

function isNeverCharged(tool: Tool): boolean {
  return tool.readOnly === true || (tool.tier ?? derivedTier(tool)) === 'low';
}
