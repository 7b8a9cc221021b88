import { z } from 'zod';
import { isJsonObject } from './json.ts';
import { isMutation } from './tiers.ts';
import type { JsonObject, Outcome, Tier } from './types.ts';

const perspectives = z.object({
  decisionMaker: z.string().optional(),
  user: z.string().optional(),
  security: z.string().optional(),
  cost: z.string().optional(),
});

export const thinkCard = z.object({
  goal: z.string().min(1),
  assumptions: z.array(z.string()).optional(),
  checks: z.array(z.string()).optional(),
  perspectives: perspectives.optional(),
});
export type ThinkCard = z.infer<typeof thinkCard>;

export const reflectCard = z.object({
  conclusion: z.string().min(1),
  sideEffects: z.array(z.string()),
  betterWay: z.string().optional(),
  confidence: z.number().min(0).max(1),
  answer: z.string().optional(),
});
export type ReflectCard = z.infer<typeof reflectCard>;

/** Lifts the fields of a `think` that nests them under `reasoning`. */
export function flattenThink(args: JsonObject): JsonObject {
  const { reasoning, ...fields } = args;
  return isJsonObject(reasoning) ? { ...reasoning, ...fields } : args;
}

/**
 * The perspectives that a `think` card left out or blank. Takes a card, or a whole `think` action.
 *
 * @example
 * missingPerspectives({ goal: 'Stop the errors', perspectives: { user: 'No data is lost', cost: 'None' } });
 * // ['decisionMaker', 'security']
 */
export function missingPerspectives(card: unknown): string[] {
  const given = isJsonObject(card) ? flattenThink(card).perspectives : undefined;
  return Object.keys(perspectives.shape).filter((name) => {
    const view = isJsonObject(given) ? given[name] : undefined;
    return typeof view !== 'string' || view.trim() === '';
  });
}

/** Whether a call that has ended is a mutation that ran, or may have. */
export function armsGate(
  call: { tier: Tier; readOnly: boolean },
  end: { outcome: Outcome; dispatched: boolean; mayHaveApplied?: boolean },
): boolean {
  if (!isMutation(call) || !end.dispatched || end.outcome === 'simulated') return false;
  return end.outcome !== 'failed' || end.mayHaveApplied === true;
}

/**
 * Holds back an answer until the model has reflected on what it changed. To keep it across a restart,
 * store `isPending` and pass it to the constructor.
 *
 * @example
 * if (result.ok && isMutationTier(result.tier)) gate.afterMutation();
 * if (action.action === 'reflect') gate.onReflect();
 * if (action.action === 'answer' && gate.isPending) tellModel('Reflect on the result first.');
 */
export class ReflectGate {
  #isPending: boolean;

  constructor(isPending = false) {
    this.#isPending = isPending;
  }

  /** True from a mutation until the next reflection. */
  get isPending(): boolean {
    return this.#isPending;
  }

  afterMutation(): void {
    this.#isPending = true;
  }

  onReflect(): void {
    this.#isPending = false;
  }
}
