// Adds up what a run and its children have used, in all and by model.
import type { TokenUsage } from '../../harness/models/call.ts';
import { roundUsd } from '../../harness/models/traits.ts';
import type { Run } from '../api/shapes.ts';

type Usage = Run['usage'];
type ModelUsage = Usage['models'][string];

const COUNTERS = [
  'inputTokens',
  'cachedInputTokens',
  'outputTokens',
  'reasoningTokens',
  'modelCalls',
] as const;

function noModelUsage(): ModelUsage {
  return {
    inputTokens: 0,
    cachedInputTokens: 0,
    outputTokens: 0,
    reasoningTokens: 0,
    modelCalls: 0,
    estimated: false,
  };
}

export function noUsage(): Usage {
  return { ...noModelUsage(), toolCalls: 0, models: {} };
}

/** Adds `now`, less the part of it that was added `before`. */
function add(total: ModelUsage, now: Partial<ModelUsage>, before?: ModelUsage): void {
  for (const counter of COUNTERS) total[counter] += (now[counter] ?? 0) - (before?.[counter] ?? 0);
  if (now.usd !== undefined) total.usd = roundUsd((total.usd ?? 0) + now.usd - (before?.usd ?? 0));
  total.estimated ||= now.estimated === true;
}

/** A call that was stored in format 1 names no model, and counts only in the totals. */
export function addModelCall(total: Usage, usage: TokenUsage): void {
  const call = { ...usage, modelCalls: 1 };
  add(total, call);
  if (usage.model) add((total.models[usage.model] ??= noModelUsage()), call);
}

/** Adds what a child has used since its last report. */
export function addChild(total: Usage, child: Usage, before: Usage | undefined): void {
  add(total, child, before);
  total.toolCalls += child.toolCalls - (before?.toolCalls ?? 0);
  for (const [name, used] of Object.entries(child.models)) {
    add((total.models[name] ??= noModelUsage()), used, before?.models[name]);
  }
}
