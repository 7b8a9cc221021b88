import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import { DetentError } from '../../guardrails/errors.ts';
import { readProviderError, type ProviderError } from './provider-error.ts';
import type { Model } from './providers.ts';
import { keyVariableOf, scrubKeys } from './secrets.ts';
import { textsOf } from './tokens.ts';

export interface ModelFailure {
  /** `call_refused`: the provider refused a tool call that the model itself wrote. */
  kind:
    | 'transient'
    | 'model_auth'
    | 'model_quota'
    | 'model_request'
    | 'model_refusal'
    | 'context_overflow'
    | 'call_refused';
  message: string;
  retryAfterMs?: number;
}

type Kind = ModelFailure['kind'];

interface FailedRequest {
  model: Model;
  prompt: LanguageModelV4Prompt;
  settings?: { headers?: Record<string, string | undefined> };
}

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map((pattern) => pattern.source).join('|'));
}

// These are matched against prose and codes alike, in lower case, with snake and kebab case read as words.
const WORDING = {
  refusedCall: anyOf(
    /tool use failed|output parse failed|malformed (function|tool) call|tool call validation/,
    /(failed to|error|could not) pars\w+ (the )?tool call|failed to call a (function|tool)/,
    /model produced invalid/,
  ),
  neverFits: /(request|payload|entity) (is )?too large/,
  shortWindow: /per ?(sec|min|hour)|\b[tr]pm\b/,
  longWindow: /per ?(day|week|month)|(daily|weekly|monthly) .{0,30}(limit|quota)/,
  noAllowance: /\blimit: 0\b/,
  spentFunds: anyOf(
    /insufficient (\w+ )?(quota|balance|credit|fund)|payment required|arrearage/,
    /(credit|balance)s? .{0,30}(too low|required|exhausted|depleted|insufficient|not enough)/,
    /(out of|no|more|enough|purchase|available) credits|(spend(ing)?|usage|billing|credit) (hard )?(limit|cap)/,
    /billing (error|not active|is not|to be enabled)|budget (has been )?exceeded/,
  ),
  spentQuota: /exceeded (\w+ ){0,2}quota|quota (\w+ ){0,2}(exceeded|exhausted)/,
  throttled: /rate ?limit|too many requests|throttl/,
  badKey: anyOf(
    /(invalid|incorrect|missing|expired|wrong|no) (x )?(api ?key|(access|auth|bearer) token)/,
    /api ?key (is |was |has )?(not valid|invalid|expired|missing|revoked)/,
    /authentication ?(error|fail)|unauthenticated|unauthorized|permission (denied|error)/,
  ),
  overflow: anyOf(
    /(exceed|maximum|\bmax\b|longer than|larger than|greater than|beyond).{0,40}context ?(length|window|size|limit)/,
    /context ?(length|window|size|limit).{0,30}(exceed|overflow|full|of only)|context overflow/,
    /(prompt|input|messages?|conversation) (is |are |was )?too (long|large)|too (large|long) for (the )?model/,
    /(input|prompt) (token|length).{0,40}exceed|maximum (prompt|input|model) length|exceeded model token limit/,
    /too many (input |prompt )?tokens|reduce the length of the|inputs.{0,40}max new tokens.{0,20}must be/,
    // A server that gives the reply whatever room the prompt leaves, and finds less than none.
    /max (\w+ )?tokens.{0,40}got -\d/,
  ),
  flagged: /moderation|flagged|content (policy|filter|management)/,
  busy: /overloaded|loading (the )?model|model.{0,60}(is|currently|still) loading|temporarily|(at|over) capacity/,
  badRequest: anyOf(
    /invalid (request|argument)|bad ?request|not found|unsupported|unexpected endpoint/,
    /certificate|wrong version number|bad port|invalid (url|header)|failed to parse url/,
  ),
};

/** Errors that the provider packages raise before they send anything. */
const UNSENDABLE =
  /^AI_(InvalidPrompt|InvalidArgument|UnsupportedFunctionality|NoSuchModel|LoadSetting)Error$/;
const TRANSIENT_STATUSES = new Set([408, 409, 425, 429, 498, 499]);

function wordsOf({ messages, codes }: ProviderError): string {
  return (
    [...messages, ...codes]
      .join('\n')
      .toLowerCase()
      // A link to a billing page is found in plain rate limits too.
      .replaceAll(/https?:\/\/\S+/g, '')
      .replaceAll(/_|(?<=\w)-/g, ' ')
  );
}

/** Whether waiting a few minutes will not lift the limit. */
function isSpent(words: string, { status, retryAfterMs, codes }: ProviderError): boolean {
  if (status === 402 || WORDING.noAllowance.test(words)) return true;
  // Google names a short delay even when the quota that ran out is a day's.
  if (codes.some((code) => code.includes('PerDay'))) return true;
  if (WORDING.shortWindow.test(words)) return false;
  if (WORDING.spentFunds.test(words)) return true;
  if (retryAfterMs !== undefined) return false;
  return WORDING.spentQuota.test(words) || (status === 429 && WORDING.longWindow.test(words));
}

/** The body goes before the status: a spent quota comes as 400, 402 or 429, and an overflow even as 500. */
function kindOf(providerError: ProviderError, errorName: string): Kind {
  const { status } = providerError;
  const words = wordsOf(providerError);
  if (errorName === 'AI_LoadAPIKeyError') return 'model_auth';
  if (UNSENDABLE.test(errorName)) return 'model_request';
  if (WORDING.refusedCall.test(words)) return 'call_refused';
  // Also sent as a rate limit, when one request is larger than a whole minute's allowance.
  if (status === 413 || WORDING.neverFits.test(words)) return 'context_overflow';
  if (isSpent(words, providerError)) return 'model_quota';
  if (status === 401) return 'model_auth';
  if (status === 429 || WORDING.throttled.test(words)) return 'transient';
  if (WORDING.overflow.test(words)) return 'context_overflow';
  if (WORDING.badKey.test(words)) return 'model_auth';
  if (WORDING.busy.test(words)) return 'transient';
  if (status === undefined) return WORDING.badRequest.test(words) ? 'model_request' : 'transient';
  if (status === 403 && !WORDING.flagged.test(words)) return 'model_auth';
  return TRANSIENT_STATUSES.has(status) || (status >= 500 && status !== 501) ? 'transient' : 'model_request';
}

const EXPLANATIONS: Record<Kind, { cause: string; remedy: string }> = {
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
  kind: Kind,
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
  const { model } = request;
  const providerError = readProviderError(error);
  const kind = kindOf(providerError, error instanceof Error ? error.name : '');
  const { cause, remedy } = EXPLANATIONS[kind];
  const status = providerError.status === undefined ? '' : ` (status ${providerError.status})`;
  const said = quotationOf(providerError, kind, request);
  const variable = kind === 'model_auth' ? keyVariableOf(model) : undefined;
  const sentences = [
    `The model ${model.provider}:${model.modelId} ${cause}${status}${said && `: ${said}`}.`,
    variable ? `Set ${variable}, or apiKey, to a key that may use this model.` : remedy,
  ];
  const failure: ModelFailure = { kind, message: sentences.join(' ') };
  if (kind === 'transient' && providerError.retryAfterMs !== undefined)
    failure.retryAfterMs = providerError.retryAfterMs;
  return failure;
}
