import { capsNamed, chargeOf, type Counters } from '../../guardrails/budget.ts';
import { atOnce } from '../../guardrails/policy.ts';
import type { Budget } from '../../guardrails/types.ts';
import type { Logger } from '../agent/logger.ts';
import type { Tool } from './tool.ts';

const warned = new WeakSet<Tool>();

/** What a call costs on the budget. Logs, once for each tool, a `spends` that none of the caps limits. */
export function chargeFor(tool: Tool, input: never, budget: Budget, logger: Logger): Counters {
  const spent = atOnce('spends', tool.spends?.(input));
  const charge = chargeOf(spent, budget);
  const caps = Object.keys(budget.amounts ?? {});
  if (!tool.spends || caps.length === 0 || warned.has(tool)) return charge;

  const amounts = Object.keys(spent ?? {});
  const isUncapped = amounts.length > 0 && amounts.every((name) => capsNamed(name, budget).length === 0);
  if (spent === undefined || isUncapped) {
    warned.add(tool);
    logger.warn({ tool: tool.name, amounts, caps }, 'spends gave no amount that the budget caps.');
  }
  return charge;
}
