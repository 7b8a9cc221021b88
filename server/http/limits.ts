import { DetentError } from 'detent';
import type { Context, MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import type { Caller, Settings } from './options.ts';

const MAX_VALUES = 20_000;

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

export function boundedBody(limits: Settings['limits'], takesFiles = false): MiddlewareHandler {
  const bodyBytes = takesFiles ? limits.uploadBytes : limits.bodyBytes;
  const option = bodyBytes === limits.bodyBytes ? 'bodyBytes' : 'uploadBytes';
  function refuse(c: Context): never {
    // A body that was read in part cannot be drained, and the next request on its connection would fail.
    if (c.req.header('transfer-encoding')) c.header('connection', 'close');
    throw new DetentError(
      'too_large',
      `The body is past the limit of ${bodyBytes} bytes. Shorten it, or raise limits.${option}.`,
    );
  }
  const readWithinLimit = bodyLimit({ maxSize: bodyBytes, onError: refuse });
  return async (c, next) => {
    if (!c.req.raw.bodyUsed) return readWithinLimit(c, next);
    // A host's middleware has read it, and only Hono's copy is left.
    return (await c.req.arrayBuffer()).byteLength > bodyBytes ? refuse(c) : next();
  };
}

/** For a command that takes no body: whoever sends one expects it to count. Many clients send `{}` for none. */
export const noBody: MiddlewareHandler = async (c, next) => {
  if (!/^(\{\s*\})?$/.test((await c.req.text()).trim())) {
    throw new DetentError('invalid_input', 'This route takes no body. Send the request without one.');
  }
  await next();
};

/** Hono would read a missing body as `{}`, and an empty patch would seem to have worked. */
export const someBody: MiddlewareHandler = (c, next) => {
  if (c.req.header('content-type')) return next();
  throw new HTTPException(400, { message: 'The body is missing, or has no type' });
};

/** For a part of a body that holds lists. zod reports every wrong item, and a million would stall the server. */
export function bounded<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>> {
  return z.preprocess((value, context) => {
    if (hasTooManyValues(value)) context.addIssue(`Must hold at most ${MAX_VALUES} values`);
    return value;
  }, schema);
}

function hasTooManyValues(root: unknown): boolean {
  const found = [root];
  for (const value of found) {
    const members = typeof value === 'object' && value !== null ? Object.values(value) : [];
    if (found.length + members.length > MAX_VALUES) return true;
    found.push(...members);
  }
  return false;
}
