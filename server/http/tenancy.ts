// What a caller who is bound to a tenant can see. To them, the rest does not exist.
import { DetentError, type Json, type Run, type Runtime, type Session, type StartOptions } from 'detent';
import type { InputPart } from '../../actors/api/inputs.ts';
import { ifFound } from '../if-found.ts';
import type { Caller } from './options.ts';

type Owned = { tenant?: string };

/** The filter or options, with the caller's tenant in place of any that they name. */
export function confined<Options extends Owned>({ tenant }: Caller, options: Options): Options {
  return tenant === undefined ? options : { ...options, tenant };
}

export async function visibleRun(runtime: Runtime, caller: Caller, id: string): Promise<Run> {
  const run = await ifFound(runtime.get(id));
  if (!run || isForeign(caller, run)) throw missing('run', id);
  return run;
}

export async function visibleSession(runtime: Runtime, caller: Caller, id: string): Promise<Session> {
  const session = await ifFound(runtime.sessions.get(id));
  if (!session || isForeign(caller, session)) throw missing('session', id);
  return session;
}

/** Starts a run in the caller's tenant. */
export async function startAs(
  runtime: Runtime,
  caller: Caller,
  { agent, input, ...options }: StartOptions & { agent: string; input?: Json | InputPart[] },
): Promise<Run> {
  try {
    return await runtime.start(agent, input, { ...confined(caller, options), by: caller.name });
  } catch (error) {
    // The runtime refuses an id that another tenant holds, in words that may describe what holds it.
    if (caller.tenant !== undefined) await hideForeignIds(runtime, caller, options);
    throw error;
  }
}

export function requireAllTenants({ name, tenant }: Caller): void {
  if (tenant === undefined) return;
  throw new DetentError(
    'forbidden',
    `The token "${name}" is bound to a tenant, and this concerns all of them. Use a token with no tenant.`,
  );
}

async function hideForeignIds(
  runtime: Runtime,
  caller: Caller,
  { id, sessionId }: StartOptions,
): Promise<void> {
  const run = id === undefined ? undefined : await ifFound(runtime.get(id));
  if (run && isForeign(caller, run)) throw missing('run', run.id);
  const session = sessionId === undefined ? undefined : await ifFound(runtime.sessions.get(sessionId));
  if (session && isForeign(caller, session)) throw missing('session', session.id);
}

export function isForeign({ tenant }: Caller, owned: Owned): boolean {
  return tenant !== undefined && tenant !== owned.tenant;
}

/** The same words whether it is absent or another tenant's. */
function missing(kind: 'run' | 'session', id: string): DetentError {
  return new DetentError('not_found', `There is no ${kind} "${id}". GET /v1/${kind}s lists those there are.`);
}
