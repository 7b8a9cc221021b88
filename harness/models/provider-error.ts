/** What a provider said, whichever envelope it came in. */
export interface ProviderError {
  status?: number;
  /** Prose, outermost first. */
  messages: string[];
  /** Machine-readable labels: types, codes, reasons and the names of quotas. */
  codes: string[];
  retryAfterMs?: number;
}

// Only these fields are read. Others hold the request (`requestBodyValues`, `input`) or the model's output.
const PROSE_FIELDS = ['message', 'msg', 'error', 'detail', 'raw', 'title'];
const CODE_FIELDS = ['type', 'code', 'status', 'reason', 'quotaId'];
const STATUS_FIELDS = ['statusCode', 'status_code', 'status', 'code'];
const NESTED_FIELDS = ['error', 'errors', 'detail', 'details', 'metadata', 'violations', 'data', 'cause'];
const MAX_DEPTH = 6;
const MAX_ITEMS = 8;
const MAX_PROSE_CHARS = 8192;

const UNITS_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function parseBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    // A proxy's page says no more than its status does.
    return body.trimStart().startsWith('<') ? undefined : body;
  }
}

/** Reads an HTTP error, an error inside a stream, or anything else that a model threw. */
export function readProviderError(error: unknown): ProviderError {
  const found: ProviderError = { messages: [], codes: [] };
  const fields = isRecord(error) ? error : {};
  if (fields.name === 'AI_TypeValidationError' || fields.name === 'AI_JSONParseError') {
    // The package's own message quotes the whole chunk, which may be an error in a shape that it does not know.
    gather(fields.value, found, 0);
    if (found.messages.length === 0) found.messages.push('a chunk of the stream could not be read');
  } else {
    if (typeof fields.responseBody === 'string') gather(parseBody(fields.responseBody), found, 0);
    gather(error, found, 0);
  }
  if (isErrorStatus(fields.statusCode)) found.status = fields.statusCode;
  found.retryAfterMs =
    waitInHeaders(fields.responseHeaders) ?? found.retryAfterMs ?? waitInProse(found.messages.join(' '));
  return found;
}

function isErrorStatus(value: unknown): value is number {
  return typeof value === 'number' && value >= 400 && value <= 599;
}

function gather(value: unknown, found: ProviderError, depth: number): void {
  if (typeof value === 'string') addProse(value, found);
  if (!isRecord(value) || depth > MAX_DEPTH) return;
  if (Array.isArray(value)) {
    for (const item of value.slice(0, MAX_ITEMS)) gather(item, found, depth + 1);
    return;
  }
  for (const field of PROSE_FIELDS) {
    if (typeof value[field] === 'string') addProse(value[field], found);
  }
  for (const field of CODE_FIELDS) {
    if (typeof value[field] === 'string') found.codes.push(value[field].slice(0, 200));
  }
  found.status ??= STATUS_FIELDS.map((field) => Number(value[field])).find(isErrorStatus);
  if (typeof value.retryDelay === 'string') found.retryAfterMs ??= parseDuration(value.retryDelay);
  for (const field of NESTED_FIELDS) {
    if (isRecord(value[field])) gather(value[field], found, depth + 1);
  }
}

function addProse(text: string, { messages }: ProviderError): void {
  const prose = text.slice(0, MAX_PROSE_CHARS).trim();
  if (prose && !messages.some((message) => message.includes(prose))) messages.push(prose);
}

function waitInHeaders(headers: unknown): number | undefined {
  if (!isRecord(headers)) return undefined;
  const { 'retry-after-ms': milliseconds, 'retry-after': wait, date } = headers;
  const number = /^\s*\d{1,15}(\.\d+)?\s*$/;
  if (typeof milliseconds === 'string' && number.test(milliseconds)) return Math.ceil(Number(milliseconds));
  if (typeof wait !== 'string') return undefined;
  if (number.test(wait)) return Math.ceil(Number(wait) * 1000);
  const until = /[a-z]/i.test(wait) ? Date.parse(wait) : Number.NaN;
  if (Number.isNaN(until)) return undefined;
  // Measured by the server's own clock when it gives one: ours may differ.
  return Math.max(0, until - (Date.parse(String(date)) || Date.now()));
}

function waitInProse(prose: string): number | undefined {
  const duration = /(?:try again|retry) (?:in|after) ((?:\d[\d.]{0,15} ?[a-z]+ ?){1,3})/i.exec(prose)?.[1];
  return duration === undefined ? undefined : parseDuration(duration);
}

/** Reads `34s`, `250ms`, `7m12.5s` or `20 seconds`. */
function parseDuration(text: string): number | undefined {
  const words = text.toLowerCase().replaceAll(/millisec\w*/g, 'ms');
  let totalMs: number | undefined;
  for (const [, amount, unit = ''] of words.matchAll(/(\d{1,15}(?:\.\d+)?) ?(ms|[smhd])/g)) {
    totalMs = (totalMs ?? 0) + Number(amount) * (UNITS_MS[unit] ?? 0);
  }
  return totalMs === undefined ? undefined : Math.ceil(totalMs);
}
