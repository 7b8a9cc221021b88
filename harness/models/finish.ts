import type { LanguageModelV2StreamPart, LanguageModelV4StreamPart } from '@ai-sdk/provider';
import { noFinishReason, type ModelFailure } from './failures.ts';

/** Version 3 of the specification has the shape of version 4. Version 2 has plain strings and numbers. */
export type FinishChunk = Extract<LanguageModelV2StreamPart | LanguageModelV4StreamPart, { type: 'finish' }>;

// Provider packages pass on as `other` every reason that they do not know, so the raw one is read too.
const RAW_LIMIT = /length|max_?(output_)?tokens/i;
const RAW_BAD_CALL = /(malformed|unexpected|invalid)_(function|tool)_(call|use)/i;
const RAW_FAULT = /error|abort|cancel|timeout|unspecified/i;

/** Whether a stream that ended this way holds a reply, and whether all of it. */
export function readEnding(finish: FinishChunk | undefined): { cutOff: boolean } | ModelFailure {
  const reason = finish?.finishReason ?? 'unknown';
  const { unified, raw = '' } = typeof reason === 'string' ? { unified: reason, raw: reason } : reason;
  if (unified === 'stop' || unified === 'tool-calls') return { cutOff: false };
  if (unified === 'length' || unified === 'content-filter' || RAW_LIMIT.test(raw)) return { cutOff: true };
  if (!raw || unified === 'unknown') return noFinishReason();
  const shown = raw.replaceAll(/\W/g, ' ').slice(0, 60);
  if (RAW_BAD_CALL.test(raw)) {
    return { kind: 'call_refused', message: `The provider refused the model's tool call (${shown}).` };
  }
  if (unified === 'other' && !RAW_FAULT.test(raw)) return { cutOff: false };
  return { kind: 'transient', message: `The provider broke off the reply (${shown}). Try again later.` };
}

/** The counts that the provider reported. */
export function readUsage(finish: FinishChunk | undefined): { inputTokens?: number; outputTokens?: number } {
  const inputTokens = count(finish?.usage?.inputTokens);
  const outputTokens = count(finish?.usage?.outputTokens);
  // Servers that do not count send zeros, and no prompt is empty.
  return inputTokens === 0 && !outputTokens ? {} : { inputTokens, outputTokens };
}

function count(tokens: number | { total: number | undefined } | undefined): number | undefined {
  const total = typeof tokens === 'number' ? tokens : tokens?.total;
  return typeof total === 'number' && Number.isFinite(total) && total >= 0 ? Math.round(total) : undefined;
}
