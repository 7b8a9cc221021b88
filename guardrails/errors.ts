/** An open set: later releases may add to it. */
export type ErrorCode =
  | 'invalid_input'
  | 'not_found'
  | 'conflict'
  | 'unauthorized'
  | 'forbidden'
  | 'too_large'
  | 'rate_limited'
  | 'store_unavailable'
  | 'unsupported_format';

/**
 * Misuse, or a fault of the store. A failed run is a value, and is never thrown.
 *
 * @example
 * if (error instanceof DetentError && error.code === 'conflict') showWhoAnsweredFirst(error.message);
 */
export class DetentError extends Error {
  override readonly name: string = 'DetentError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/**
 * Thrown by a tool to say that it failed and applied nothing. Any other throw leaves that in doubt.
 *
 * @example
 * if (!order) throw new ToolError(`There is no order ${orderId}.`);
 */
export class ToolError extends Error {
  override readonly name: string = 'ToolError';
}

/**
 * Thrown by a tool to fail the whole run, with no further model call.
 *
 * @example
 * if (account.frozen) throw new TerminalError('The merchant account is frozen.');
 */
export class TerminalError extends Error {
  override readonly name: string = 'TerminalError';
}

const UNREADABLE = 'a value that cannot be shown';
const MAX_CAUSES = 5;

/** The message of anything that was thrown. It is always text, and reading it never throws. */
export function messageOf(thrown: unknown): string {
  try {
    return textOf(isError(thrown) ? thrown.message || thrown.name : thrown);
  } catch {
    return UNREADABLE;
  }
}

/** `instanceof`, for a thrown value: a revoked proxy makes the operator itself throw. */
export function isInstance<Instance>(
  thrown: unknown,
  type: new (...args: never[]) => Instance,
): thrown is Instance {
  try {
    return thrown instanceof type;
  } catch {
    return false;
  }
}

export type ErrorFields = { error: string; stack?: string; cause?: ErrorFields };

/** An error for a log. Its other properties are left out, since an HTTP client's error holds the request's keys. */
export function errorFields(thrown: unknown, causes = MAX_CAUSES): ErrorFields {
  const fields: ErrorFields = { error: messageOf(thrown) };
  try {
    if (!isError(thrown)) return fields;
    if (typeof thrown.stack === 'string') fields.stack = thrown.stack;
    if (thrown.cause !== undefined && causes > 0) fields.cause = errorFields(thrown.cause, causes - 1);
  } catch {
    // A getter threw. The fields that could be read are still worth logging.
  }
  return fields;
}

/** Also true of an error from another realm, such as a `vm` context. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || Object.prototype.toString.call(value) === '[object Error]';
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  const json = JSON.stringify(value, (_key, each: unknown) => (typeof each === 'bigint' ? `${each}` : each));
  return json ?? String(value);
}
