// Classes a provider's error. Its status limits what it can be, then its codes decide, and its prose comes last.
import type { ProviderError } from './provider-error.ts';

export type FailureKind =
  | 'transient'
  | 'model_auth'
  | 'model_quota'
  | 'model_request'
  /** The provider declined to answer, or filtered the prompt. */
  | 'model_refusal'
  | 'context_overflow'
  /** The provider refused a tool call that the model itself wrote. */
  | 'call_refused';

/** Codes with one meaning. `rate_limit_exceeded` is not one: it also comes with a spent quota or a huge prompt. */
const CODES: [FailureKind, RegExp][] = [
  ['call_refused', /^(tool_use_failed|output_parse_failed)$/],
  ['model_refusal', /^(content_filter|content_policy_violation|data_inspection_failed|prohibited_content)$/],
  ['context_overflow', /^(context_length_exceeded|exceed_context_size_error|request_too_large)$/],
  ['model_quota', /^(insufficient_quota|billing_\w+|arrearage)$/],
  ['model_auth', /^(invalid_api_key|api_key_invalid|authentication_error|unauthenticated)$/],
  [
    'model_request',
    /^(invalid_function_parameters|model_not_found|(unknown|unsupported)_(parameter|value))$/,
  ],
  ['transient', /^overloaded_error$/],
];

/** What a status means by itself, and the other kinds that providers are known to send under it. */
function readStatus(status: number): { usual: FailureKind; others: FailureKind[] } {
  if (status === 401) return { usual: 'model_auth', others: [] };
  if (status === 402) return { usual: 'model_quota', others: [] };
  if (status === 403) return { usual: 'model_auth', others: ['model_refusal', 'model_quota', 'transient'] };
  if (status === 404 || status === 501) return { usual: 'model_request', others: [] };
  if (status === 413) return { usual: 'context_overflow', others: [] };
  if (status === 429) return { usual: 'transient', others: ['context_overflow', 'model_quota'] };
  if ([408, 409, 425, 498, 499].includes(status)) return { usual: 'transient', others: [] };
  // Local servers report a bad tool call and a long prompt as their own fault, and gateways pass both on.
  if (status >= 500) return { usual: 'transient', others: ['call_refused', 'context_overflow'] };
  return { usual: 'model_request', others: CODES.map(([kind]) => kind) };
}

/** `toolNames` are those of the request, which an error may quote. */
export function kindOf(error: ProviderError, toolNames: readonly string[]): FailureKind {
  const { usual, others } = error.status === undefined ? {} : readStatus(error.status);
  const fits = (kind: FailureKind): boolean => !others || kind === usual || others.includes(kind);
  const coded = CODES.flatMap(([kind, code]) =>
    error.codes.some((given) => code.test(given.toLowerCase())) ? kind : [],
  );
  // No retry and no other key helps against these two, whatever status a gateway gives them.
  const final = coded.find((kind) => kind === 'model_quota' || kind === 'model_refusal');
  const words = wordsOf(error, toolNames);
  return (
    final ??
    coded.find(fits) ??
    kindsInProse(words, error).find(fits) ??
    usual ??
    (WORDING.badRequest.test(words) ? 'model_request' : 'transient')
  );
}

export function isRateLimit(error: ProviderError): boolean {
  return error.status === 429 || WORDING.throttled.test(wordsOf(error, []));
}

/** The likeliest first. */
function kindsInProse(words: string, error: ProviderError): FailureKind[] {
  const signs: [FailureKind, boolean][] = [
    ['call_refused', WORDING.refusedCall.test(words)],
    ['model_request', WORDING.badSchema.test(words)],
    // Also sent as a rate limit, when one request is larger than a whole minute's allowance.
    ['context_overflow', WORDING.neverFits.test(words)],
    ['model_quota', isSpent(words, error)],
    ['transient', error.status === 429 || WORDING.throttled.test(words)],
    ['context_overflow', WORDING.overflow.test(words)],
    ['model_refusal', WORDING.filtered.test(words)],
    ['model_auth', WORDING.badKey.test(words)],
    ['transient', WORDING.busy.test(words)],
  ];
  return signs.flatMap(([kind, isShown]) => (isShown ? kind : []));
}

/** Prose and codes in lower case, with snake and kebab case read as words, and without the names that they quote. */
function wordsOf({ messages, codes }: ProviderError, toolNames: readonly string[]): string {
  const prose = messages
    .join('\n')
    // A link to a billing page is found in plain rate limits too.
    .replaceAll(/https?:\/\/\S+/g, '')
    // A gateway quotes its upstream's error, whose codes count, and token limits are named by their parameters.
    .replaceAll(/(?<!(?:code|type|status)["']: ?)(["'`])(?!max_|inputs`)[\w.$/[\]-]+\1/g, '')
    .replaceAll(/[\w-]+/g, (name) => (/[_-]/.test(name) && toolNames.includes(name) ? '' : name));
  return [prose, ...codes]
    .join('\n')
    .toLowerCase()
    .replaceAll(/_|(?<=\w)-/g, ' ');
}

/** Whether waiting a few minutes will not lift the limit. */
function isSpent(words: string, { status, retryAfterMs, codes }: ProviderError): boolean {
  if (WORDING.noAllowance.test(words)) return true;
  // Google names a short delay even when the quota that ran out is a day's.
  if (codes.some((code) => code.includes('PerDay'))) return true;
  if (WORDING.shortWindow.test(words)) return false;
  if (WORDING.spentFunds.test(words)) return true;
  if (retryAfterMs !== undefined) return false;
  return WORDING.spentQuota.test(words) || (status === 429 && WORDING.longWindow.test(words));
}

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map((pattern) => pattern.source).join('|'));
}

// Matched against the result of `wordsOf`.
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
  filtered: anyOf(
    /moderation|flagged|content (policy|filter|management)|content exists risk/,
    /(inappropriate|unsafe|sensitive|prohibited) content|violat.{0,30}usage (polic|guideline)/,
  ),
  // Such an error quotes the schema, whose descriptions may say anything.
  badSchema: /invalid (\w+ )?schema|schema is invalid|function declarations|\btools[.[]\d/,
  busy: /overloaded|loading (the )?model|model.{0,60}(is|currently|still) loading|temporarily|(at|over) capacity/,
  badRequest: anyOf(
    /invalid (request|argument)|bad ?request|not found|unsupported|unexpected endpoint/,
    /certificate|wrong version number|bad port|invalid (url|header)|failed to parse url/,
  ),
};
