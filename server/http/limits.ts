import { DetentError } from 'detent';
import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Caller } from './options.ts';

/** Counts requests by the second. Each second starts afresh, so the counts never pile up. */
export function rateLimiter(requestsPerSecond: number): (caller: Caller) => void {
  const counts = new Map<string, number>();
  let second = 0;
  return ({ name, tenant = '' }) => {
    const now = Math.floor(Date.now() / 1000);
    if (now !== second) counts.clear();
    second = now;
    const key = `${tenant}\n${name}`;
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    if (count <= requestsPerSecond) return;
    throw new DetentError(
      'rate_limited',
      `"${name}" made over ${requestsPerSecond} requests in a second. Slow down, or raise limits.requestsPerSecond.`,
    );
  };
}

export function boundedBody(bodyBytes: number): MiddlewareHandler {
  return bodyLimit({
    maxSize: bodyBytes,
    onError: () => {
      throw new DetentError(
        'too_large',
        `The body is past the limit of ${bodyBytes} bytes. Shorten it, or raise limits.bodyBytes.`,
      );
    },
  });
}

/** For a command that takes no body: whoever sends one expects it to count. Many clients send `{}` for none. */
export const noBody: MiddlewareHandler = async (c, next) => {
  if (!/^(\{\s*\})?$/.test((await c.req.text()).trim())) {
    throw new DetentError('invalid_input', 'This route takes no body. Send the request without one.');
  }
  await next();
};
