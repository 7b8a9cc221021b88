import type { Run } from '../../../actors/api/shapes.ts';
import { counted } from '../parts/format.ts';

type Usage = Pick<Run['usage'], 'inputTokens' | 'outputTokens'>;

/** What something cost, in a word or two. */
export function usageText(...parts: Usage[]): string {
  const tokens = parts.reduce((sum, { inputTokens, outputTokens }) => sum + inputTokens + outputTokens, 0);
  return tokens > 0 ? counted(tokens, 'token') : '';
}
