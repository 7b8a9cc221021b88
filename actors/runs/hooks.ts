// An agent's hooks, bound to a run. They may be slow, so they run in a command or an effect, never in a commit.
import { DetentError } from '../../guardrails/errors.ts';
import {
  asRefusal,
  callHook,
  type Hook,
  type HookDetails,
  type Hooks,
  type RunOfHook,
} from '../../harness/agent/hooks.ts';
import { decode } from '../stores/format.ts';
import { activeRun, type InSession, scopeOf } from './active-run.ts';
import type { RunRow } from './rows.ts';
import type { Profile, Services, Transaction } from './services.ts';

/** Gives the text that may be used, or throws a `Refusal`. */
export type BoundHook<Name extends keyof Hooks> = (
  text: string,
  details: HookDetails[Name],
) => Promise<string>;

/** Nothing if the agent has no such hook. */
export function bindHook<Name extends keyof Hooks>(
  { agents, limits, logger }: Services,
  agent: string,
  name: Name,
  { signal, ...run }: RunOfHook & { signal?: AbortSignal },
): BoundHook<Name> | undefined {
  const hook: Hook<HookDetails[Name]> | undefined = agents.get(agent)?.definition.hooks?.[name];
  if (!hook) return undefined;
  const options = { limitMs: limits.hookMs, signal };
  return (text, details) =>
    callHook(name, hook, text, structuredClone({ ...run, ...details }), options).catch((error: unknown) => {
      const { isFault, message } = asRefusal(error);
      if (isFault && !signal?.aborted) logger.warn({ agent, runId: run.runId }, message);
      throw error;
    });
}

/** For an effect, before its first `await`. */
export function hookOfActive<Name extends keyof Hooks>(
  { services, state }: InSession,
  name: Name,
  signal?: AbortSignal,
): BoundHook<Name> | undefined {
  const { id: sessionId, agent } = state.key;
  if (!services.agents.get(agent)?.definition.hooks?.[name]) return undefined;
  const runId = activeRun({ state }).id;
  return bindHook(services, agent, name, { runId, sessionId, ...scopeOf(state), signal });
}

/** For a command. A process that lacks the agent cannot run its hook, so it may not store the text. */
export async function hookOfStored<Name extends keyof Hooks>(
  services: Services,
  { id: runId, sessionId, agent }: Pick<RunRow['run'], 'id' | 'sessionId' | 'agent'>,
  name: Name,
): Promise<BoundHook<Name> | undefined> {
  const known = services.agents.get(agent);
  if (known && !known.definition.hooks?.[name]) return undefined;
  const session = await services.store.session(sessionId);
  const { context, hooks }: Partial<Profile> = session?.profile
    ? decode<Profile>('profile', session.profile, `The profile of session "${sessionId}"`)
    : {};
  if (known) return bindHook(services, agent, name, { runId, sessionId, tenant: session?.tenant, context });
  if (!hooks?.includes(name)) return undefined;
  throw new DetentError(
    'conflict',
    `The ${name} hook of agent "${agent}" must see this first, and this process does not have the agent. ` +
      'Send it through one that does. Nothing was changed.',
  );
}

/** Notes in the session which hooks its agent has, for the processes that lack the agent. */
export function recordHooks(tx: Transaction): void {
  const agent = tx.services.agents.get(tx.state.key.agent);
  if (!agent) return;
  const hooks = Object.entries<unknown>(agent.definition.hooks ?? {}).flatMap(([name, hook]) =>
    hook ? name : [],
  );
  if (hooks.join() !== (tx.state.profile.hooks ?? []).join()) tx.updateProfile({ hooks });
}
