// Who is calling, and what their scopes allow.
import { createHash, timingSafeEqual } from 'node:crypto';
import { DetentError, type Reply, type Token } from 'detent';
import type { Context } from 'hono';
import { z } from 'zod';
import type { TokenScope } from '../../actors/api/config.ts';
import { type Authenticate, caller, type Caller, type Settings } from './options.ts';

// Not among the context's variables, which a mounted app shares with its host.
const callers = new WeakMap<Context, Caller>();

/** The caller, once the request has been authenticated. */
export function knownCaller(c: Context): Caller | undefined {
  return callers.get(c);
}

export function callerOf(c: Context): Caller {
  const known = callers.get(c);
  if (known) return known;
  throw new DetentError(
    'unauthorized',
    'This request has no valid token. Send one in the header "Authorization: Bearer <token>".',
  );
}

/** Gives a function that authenticates a request, or throws `unauthorized`. */
export function identifier(settings: Settings): (c: Context) => Promise<Caller> {
  const find = settings.authenticate ? byFunction(settings.authenticate, settings) : byToken(settings.tokens);
  return async (c) => {
    const found = await find(c.req.raw);
    if (found) callers.set(c, found);
    return callerOf(c);
  };
}

/** A reply counts as the authenticated caller's, with the caller's roles, whatever its body says. */
export function authorOf({ name, roles = [] }: Caller): Pick<Reply, 'via' | 'subject' | 'roles'> {
  return { via: name, subject: name, roles };
}

/** Any one of the scopes will do. */
export function requireScope({ name, scopes }: Caller, ...wanted: TokenScope[]): void {
  if (wanted.some((scope) => scopes.includes(scope))) return;
  const lacking = wanted.map((scope) => `"${scope}"`).join(' or ');
  throw new DetentError('forbidden', `The token "${name}" lacks the scope ${lacking}. Use one that has it.`);
}

function byToken(tokens: readonly Token[]): Authenticate {
  const known = tokens.map(({ token, ...owner }) => ({ digest: digestOf(token), owner }));
  return (request) => {
    const offered = /^Bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '')?.[1];
    if (offered === undefined) return undefined;
    // Digests have one length, and every one is compared, so the time taken says nothing about any token.
    const digest = digestOf(offered);
    const [match] = known.filter((token) => timingSafeEqual(token.digest, digest));
    return match?.owner;
  };
}

function digestOf(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

function byFunction(authenticate: Authenticate, { logger }: Settings): Authenticate {
  const warned = new Set<string>();
  return async (request) => {
    let found: unknown;
    try {
      found = await authenticate(request);
    } catch (error) {
      if (error instanceof DetentError) throw error;
      // Only the name: libraries that verify tokens quote them in their messages.
      const thrown = error instanceof Error ? error.name : typeof error;
      logger.warn({ thrown }, 'authenticate threw, so the request was refused');
    }
    if (!found) return undefined;
    const parsed = caller.safeParse(found);
    if (!parsed.success) {
      throw new Error(
        `authenticate must give { name, scopes, tenant?, roles? }.\n${z.prettifyError(parsed.error)}`,
      );
    }
    if (parsed.data.tenant !== undefined) return parsed.data;

    // A caller with no tenant sees every tenant, so a tenant under another key must not pass for none.
    const others = Object.entries(found).flatMap(([key, value]) =>
      value === undefined || key in caller.shape ? [] : key,
    );
    const misnamed = others.find((key) => /ten+[ae]nt/i.test(key));
    if (misnamed) {
      throw new Error(`authenticate gave "${misnamed}" and no tenant. Rename it to tenant, or leave it out.`);
    }
    for (const key of others.filter((each) => !warned.has(each))) {
      warned.add(key);
      logger.warn(
        { key },
        'authenticate gave a key that is ignored, and no tenant: the caller sees every tenant',
      );
    }
    return parsed.data;
  };
}
