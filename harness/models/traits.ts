// What a user tells Detent about a model, beside how to reach it.
import { z } from 'zod';
import { DetentError } from '../../guardrails/errors.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import type { TokenUsage } from './call.ts';

/** In dollars a million tokens. */
export interface Prices {
  input: number;
  /** Of input that was read from the provider's cache. `input` by default. */
  cachedInput?: number;
  /** Of input that was written to it. `input` by default. */
  cacheWrite?: number;
  /** Reasoning is output too. */
  output: number;
}

export interface ModelTraits {
  /** The most calls that one worker has in flight. No limit by default, until the provider sets one. */
  concurrency?: number;
  /** The model's window. */
  contextTokens?: number;
  prices?: Prices;
}

const price = z.number().nonnegative();
const count = z.int().positive();

export const traitsSchema = z.object({
  concurrency: count.optional(),
  contextTokens: count.optional(),
  // Strict, since a misspelt price would make every figure wrong in silence.
  prices: z
    .strictObject({
      input: price,
      cachedInput: price.optional(),
      cacheWrite: price.optional(),
      output: price,
    })
    .optional(),
});

/** A symbol, so that the traits survive `{ ...model }`. */
const TRAITS = Symbol('traits');

/** `name` is for the error. */
export function withTraits<Model extends object>(model: Model, given: ModelTraits, name: string): Model {
  const { data, error } = traitsSchema.safeParse(given);
  if (data) return Object.assign(model, { [TRAITS]: data });
  throw new DetentError(
    'invalid_input',
    `The model ${name} is set up wrongly. ${describeFaults(error.issues)}.`,
  );
}

export function traitsOf(model: string | object): ModelTraits {
  return (model as { [TRAITS]?: ModelTraits })[TRAITS] ?? {};
}

/** Drops the error of binary fractions, so that 0.1 + 0.2 reaches a limit of 0.3 and shows as that. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e12) / 1e12;
}

export function costOf(usage: TokenUsage, prices: Prices): number {
  const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 } = usage;
  const { input, cachedInput = input, cacheWrite = input, output } = prices;
  const uncached = Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens);
  const inputCost = uncached * input + cachedInputTokens * cachedInput + cacheWriteTokens * cacheWrite;
  return roundUsd((inputCost + outputTokens * output) / 1e6);
}
