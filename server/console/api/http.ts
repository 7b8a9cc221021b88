import type { Problem } from '../../http/problems.ts';
import { currentToken } from './token.ts';

/** A request that failed. `status` is 0 when no response came. */
export class Failure extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  get isTransient(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  return new Failure(0, error instanceof Error ? error.message : String(error));
}

/** The path is relative, since the app can be mounted anywhere. Anything but a 2xx throws. */
export async function send(path: string, init: RequestInit): Promise<Response> {
  const headers = new Headers(init.headers);
  const token = currentToken();
  if (token) headers.set('authorization', `Bearer ${token}`);
  // Without no-store, a browser may hold a request back until another for the same URL has ended.
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: 'no-store' }).catch(() => {
    throw new Failure(0, 'The server does not answer. Check that Detent is running.');
  });
  if (response.ok) return response;
  const problem: Partial<Problem> | undefined = await response.json().catch(() => undefined);
  throw new Failure(
    response.status,
    problem?.detail ?? `The server answered with status ${response.status}.`,
  );
}
