import { inspect } from 'node:util';
import { isDeeperThan } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';
import { headAndTail } from './evidence.ts';

/** Deeper values overflow the stack of whatever serializes them next. */
const DEEPEST = 200;

/** Whatever a tool returned, as JSON of a bounded size. The tool has acted by now, so this cannot refuse. */
export function storable(value: unknown, resultBytes: number): Json | undefined {
  if (value === undefined) return undefined;
  const text = typeof value === 'string' ? value : serialized(value);
  const bytes = Buffer.byteLength(text);
  if (bytes > resultBytes) {
    const chars = Math.floor((text.length * resultBytes) / bytes);
    return headAndTail(
      text,
      chars,
      (_, count) => `${count} characters were not stored: limits.resultBytes is ${resultBytes}`,
    );
  }
  if (typeof value === 'string') return value;
  const json = JSON.parse(text) as Json;
  return isDeeperThan(json, DEEPEST) ? text : json;
}

function serialized(value: unknown): string {
  try {
    const isOpaque = value instanceof Error || value instanceof Map || value instanceof Set;
    if (!isOpaque) return JSON.stringify(value) ?? 'null';
  } catch {
    // It holds a cycle or a bigint.
  }
  return JSON.stringify(inspect(value, { depth: 8, maxArrayLength: 10_000, maxStringLength: null }));
}
