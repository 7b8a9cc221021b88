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

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  if (thrown instanceof Error) return thrown.message || thrown.name;
  if (typeof thrown === 'string') return thrown;
  try {
    return JSON.stringify(thrown) ?? String(thrown);
  } catch {
    return 'a value that cannot be shown';
  }
}
