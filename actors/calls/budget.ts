// A reservation is part of the commit that starts its call, so the store checks the cap atomically.
import type { Counters } from '../../guardrails/budget.ts';
import type { Transaction } from '../runs/services.ts';
import type { Spending } from '../stores/store.ts';

function sum(base: Counters, more: Counters, sign: 1 | -1): Counters {
  const total = { ...base };
  for (const [counter, amount] of Object.entries(more)) {
    total[counter] = (total[counter] ?? 0) + sign * amount;
  }
  return total;
}

/** Reserves on each of those budgets, or with a `sign` of -1 releases. */
export function spend({ staged }: Transaction, spendings: readonly Spending[], sign: 1 | -1): void {
  for (const { agent, day, amounts, caps } of spendings) {
    let total = staged.spendings.find((spending) => spending.agent === agent && spending.day === day);
    if (!total) staged.spendings.push((total = { agent, day, amounts: {} }));
    total.amounts = sum(total.amounts, amounts, sign);
    // Only the caps that it draws on, since a late result in the same commit may rightly pass another.
    const drawnOn = Object.entries(caps ?? {}).filter(([counter]) => counter in amounts);
    total.caps = { ...total.caps, ...Object.fromEntries(drawnOn) };
  }
}

/** The use of a day's budget, once this transaction is stored. `agent` is absent for the session's own. */
export function usedAfter(
  { staged }: Transaction,
  agent: string | undefined,
  day: string,
  stored: Counters,
): Counters {
  const staging = staged.spendings.find((spending) => spending.agent === agent && spending.day === day);
  return sum(stored, staging?.amounts ?? {}, 1);
}
