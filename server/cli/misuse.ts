import { DetentError } from 'detent';

/** The message gives the cause, then the remedy. It is printed with no stack trace. */
export function misuse(message: string): DetentError {
  return new DetentError('invalid_input', message);
}

export function reasonOf(thrown: unknown): string {
  return (thrown instanceof Error ? thrown.message : String(thrown)).replace(/\.$/, '');
}

/** The code of a system error, such as `ENOENT`. */
export function codeOf(thrown: unknown): unknown {
  return thrown instanceof Error && 'code' in thrown ? thrown.code : undefined;
}
