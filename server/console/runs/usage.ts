import type { Run } from '../../../actors/api/shapes.ts';
import { counted, dollars } from '../parts/format.ts';

type Usage = Pick<Run['usage'], 'inputTokens' | 'outputTokens' | 'usd'>;

/** What something cost, in tokens and, where a model has prices, in dollars. */
export function usageText(...parts: Usage[]): string {
  const tokens = parts.reduce((sum, { inputTokens, outputTokens }) => sum + inputTokens + outputTokens, 0);
  if (tokens === 0) return '';
  const priced = parts.flatMap(({ usd }) => usd ?? []);
  return (
    counted(tokens, 'token') + (priced.length > 0 ? ` · ${dollars(priced.reduce((a, b) => a + b))}` : '')
  );
}
