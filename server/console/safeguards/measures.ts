import type { Guardrails } from '../../../actors/api/shapes.ts';

/** What a workflow with no budget has. */
const NO_LIMIT = Number.MAX_SAFE_INTEGER;
const NEARLY_SPENT = 0.8;

export interface Measure {
  name: string;
  used: number;
  limit?: number;
}

/** Actions, and then each of those amounts. */
export function measuresOf(
  budget: Guardrails['budget'],
  used: Guardrails['used'],
  amounts = Object.keys({ ...budget.amounts, ...used.amounts }),
): Measure[] {
  return [
    { name: 'Actions', used: used.actions, limit: budget.actions < NO_LIMIT ? budget.actions : undefined },
    ...amounts.map((name) => ({ name, used: used.amounts[name] ?? 0, limit: budget.amounts[name] })),
  ];
}

export function toneOf({ used, limit = Infinity }: Measure): string {
  return used >= limit ? 'bad' : used >= limit * NEARLY_SPENT ? 'attention' : 'busy';
}
