import type {
  LanguageModelV2StreamPart,
  LanguageModelV2Usage,
  LanguageModelV4StreamPart,
} from '@ai-sdk/provider';
import { isJsonObject } from '../../guardrails/json.ts';
import type { TokenUsage } from './call.ts';
import { describeFailure, type FailedRequest, type ModelFailure, noFinishReason } from './failures.ts';
import { readProviderError } from './provider-error.ts';

/** Version 3 of the specification has the shape of version 4. Version 2 has plain strings and numbers. */
export type FinishChunk = Extract<LanguageModelV2StreamPart | LanguageModelV4StreamPart, { type: 'finish' }>;

// The raw reason is read first. Provider packages pass on as `other` every reason that they do not know, and take
// `pause_turn` for a stop and a full context window for the output limit.
const RAW_STOP = /^(stop|end|eos|eot|complete|finished|normal|tool_(use|call)|function_call)/i;
const RAW_LIMIT = /length|max_?(output_)?tokens/i;
const RAW_OVERFLOW = /context_(window|length)/i;
const RAW_REFUSAL = /refus|content_?filter|safety|sensitive|prohibited|guardrail|moderation|recitation/i;
const RAW_BAD_CALL = /(malformed|unexpected|invalid)_(function|tool)_(call|use)/i;
const RAW_PAUSE = /pause/i;

/**
 * Whether a stream that ended this way holds a reply, and whether all of it. Only a normal stop and the output
 * limit give one. `refusal` is the text that the host marked as a refusal, if any.
 */
export function readEnding(
  finish: FinishChunk | undefined,
  refusal: string,
  request: FailedRequest,
): { cutOff: boolean } | ModelFailure {
  const reason = finish?.finishReason ?? 'unknown';
  const { unified, raw = '' } = typeof reason === 'string' ? { unified: reason, raw: reason } : reason;
  const shown = raw.replaceAll(/\W/g, ' ').slice(0, 60);
  if (refusal || unified === 'content-filter' || RAW_REFUSAL.test(raw)) {
    const words = refusal ? [refusal] : [shown, ...explanationsIn(finish)];
    return describeFailure('model_refusal', readProviderError(words), request);
  }
  if (RAW_OVERFLOW.test(raw)) return describeFailure('context_overflow', readProviderError(shown), request);
  if (unified === 'length' || RAW_LIMIT.test(raw)) return { cutOff: true };
  const isStop =
    unified === 'stop' || unified === 'tool-calls' || (unified === 'other' && RAW_STOP.test(raw));
  if (isStop && !RAW_PAUSE.test(raw)) return { cutOff: false };
  if (!raw || unified === 'unknown') return noFinishReason();
  if (RAW_BAD_CALL.test(raw)) {
    return { kind: 'call_refused', message: `The provider refused the model's tool call (${shown}).` };
  }
  return { kind: 'transient', message: `The provider broke off the reply (${shown}). Try again later.` };
}

/** Anthropic explains a refusal in `stopDetails`, and Google in `finishMessage` or `promptFeedback`. */
function explanationsIn(finish: FinishChunk | undefined): unknown[] {
  return Object.values(finish?.providerMetadata ?? {}).flatMap(
    ({ stopDetails, finishMessage, promptFeedback }) => [
      isJsonObject(stopDetails) && (stopDetails.explanation ?? stopDetails.category),
      finishMessage,
      isJsonObject(promptFeedback) && promptFeedback.blockReasonMessage,
    ],
  );
}

/** The counts that the provider reported. */
export function readUsage(finish: FinishChunk | undefined): Partial<TokenUsage> {
  const inputTokens = count(finish?.usage?.inputTokens);
  const outputTokens = count(finish?.usage?.outputTokens);
  // Servers that do not count send zeros, and no prompt is empty.
  if (!finish?.usage || (inputTokens === 0 && !outputTokens)) return {};
  const parts = Object.entries(partsOf(finish.usage)).flatMap(([name, tokens]) =>
    count(tokens) ? [[name, count(tokens)]] : [],
  );
  return { inputTokens, outputTokens, ...Object.fromEntries(parts) };
}

function partsOf(usage: FinishChunk['usage']): Record<string, number | undefined> {
  const { inputTokens: input, outputTokens: output } = usage;
  const flat = usage as LanguageModelV2Usage;
  return {
    cachedInputTokens: typeof input === 'object' ? input?.cacheRead : flat.cachedInputTokens,
    cacheWriteTokens: typeof input === 'object' ? input?.cacheWrite : undefined,
    reasoningTokens: typeof output === 'object' ? output?.reasoning : flat.reasoningTokens,
  };
}

function count(tokens: number | { total: number | undefined } | undefined): number | undefined {
  const total = typeof tokens === 'number' ? tokens : tokens?.total;
  return typeof total === 'number' && Number.isFinite(total) && total >= 0 ? Math.round(total) : undefined;
}
