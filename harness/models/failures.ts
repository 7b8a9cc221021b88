import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import { DetentError } from '../../guardrails/errors.ts';
import { type FailureKind, isRateLimit, kindOf } from './failure-kinds.ts';
import { readProviderError, type ProviderError } from './provider-error.ts';
import { type Model, nameOfModel } from './providers.ts';
import { keyVariableOf, scrubKeys } from './secrets.ts';
import { textsOf } from './tokens.ts';

export interface ModelFailure {
  kind: FailureKind;
  message: string;
  retryAfterMs?: number;
  /** Of a transient failure: the provider is well, and wants fewer calls. */
  isRateLimit?: true;
  /** Of a rate limit: its caller had other calls to the model in flight. The caller sets it. */
  isBesideOthers?: boolean;
}

export interface FailedRequest {
  model: Model;
  prompt: LanguageModelV4Prompt;
  tools: readonly { name: string }[];
  settings?: { headers?: Record<string, string | undefined> };
}

/** Errors that the provider packages raise before they send anything. */
const UNSENDABLE =
  /^AI_(InvalidPrompt|InvalidArgument|UnsupportedFunctionality|NoSuchModel|LoadSetting)Error$/;

const EXPLANATIONS: Record<FailureKind, { cause: string; remedy: string }> = {
  transient: {
    cause: 'is unavailable',
    remedy: 'If this lasts, check the base URL and the state of the provider.',
  },
  model_auth: { cause: 'refused the API key', remedy: 'Check the key, and that it may use this model.' },
  model_quota: { cause: 'has no quota left', remedy: "Add credit or raise the account's limit." },
  model_request: {
    cause: 'refused the request',
    remedy: "Check the model's name, base URL, settings and tools.",
  },
  model_refusal: {
    cause: 'declined to answer',
    remedy: 'That input is left out of the session. Reword it, or use another model.',
  },
  context_overflow: {
    cause: 'cannot take a prompt this long',
    remedy: 'Lower limits.contextTokens or settings.maxOutputTokens, or use a model with a larger context.',
  },
  call_refused: {
    cause: 'wrote a tool call that the provider refused',
    remedy: "The call must name a listed tool and fit the tool's schema.",
  },
};

const MAX_QUOTE_CHARS = 500;
const ECHO_CHARS = 32;

/** Validation errors often repeat what they were sent. The quotation stops where that begins. */
function withoutEcho(quote: string, prompt: LanguageModelV4Prompt): string {
  const sent = prompt.flatMap(textsOf).join('\n');
  const labelled = /["']?\b(input|input_value|content|messages|prompt)["']? ?[:=] ?["'[{]/.exec(quote)?.index;
  const repeated = [...quote.matchAll(/(?<![\p{L}\p{N}])\S/gu)].find(
    ({ index }) =>
      index + ECHO_CHARS <= quote.length && sent.includes(quote.slice(index, index + ECHO_CHARS)),
  )?.index;
  const end = Math.min(labelled ?? Infinity, repeated ?? Infinity);
  return end < quote.length ? `${quote.slice(0, end)}…` : quote;
}

function quotationOf(
  providerError: ProviderError,
  kind: FailureKind,
  { model, prompt, settings }: FailedRequest,
): string {
  const said = scrubKeys(providerError.messages.slice(0, 2).join('; '), model, settings?.headers);
  const short = said.length > MAX_QUOTE_CHARS ? `${said.slice(0, MAX_QUOTE_CHARS)}…` : said;
  // The model is told why its call was refused, so the prompt may rightly hold these words already.
  const safe = kind === 'call_refused' ? short : withoutEcho(short, prompt);
  return safe.replaceAll(/[\s\p{Cc}]+/gu, ' ').replace(/\.$/, '');
}

export function noFinishReason(): ModelFailure {
  const message =
    "The model's stream ended with no finish reason. If this lasts, check the base URL and any proxy.";
  return { kind: 'transient', message };
}

/** Classes whatever a model threw or streamed as an error. The message holds neither key nor prompt. */
export function classifyError(error: unknown, request: FailedRequest): ModelFailure {
  if (error instanceof DetentError) return { kind: 'model_request', message: error.message };
  const providerError = readProviderError(error);
  const name = error instanceof Error ? error.name : '';
  if (name === 'AI_LoadAPIKeyError') return describeFailure('model_auth', providerError, request);
  if (UNSENDABLE.test(name)) return describeFailure('model_request', providerError, request);
  const toolNames = request.tools.map((tool) => tool.name);
  return describeFailure(kindOf(providerError, toolNames), providerError, request);
}

export function describeFailure(
  kind: FailureKind,
  providerError: ProviderError,
  request: FailedRequest,
): ModelFailure {
  const { model } = request;
  const { cause, remedy } = EXPLANATIONS[kind];
  const status = providerError.status === undefined ? '' : ` (status ${providerError.status})`;
  const said = quotationOf(providerError, kind, request);
  const variable = kind === 'model_auth' ? keyVariableOf(model) : undefined;
  const sentences = [
    `The model ${nameOfModel(model)} ${cause}${status}${said && `: ${said}`}.`,
    variable ? `Set ${variable}, or apiKey, to a key that may use this model.` : remedy,
  ];
  const failure: ModelFailure = { kind, message: sentences.join(' ') };
  if (kind === 'transient' && providerError.retryAfterMs !== undefined)
    failure.retryAfterMs = providerError.retryAfterMs;
  if (kind === 'transient' && isRateLimit(providerError)) failure.isRateLimit = true;
  return failure;
}
