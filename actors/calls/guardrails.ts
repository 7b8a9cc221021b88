// The guardrails over a session's calls: its own agent's and, for a child run, those of every ancestor.
import { DetentError } from '../../guardrails/errors.ts';
import { coversTool, isShadowed } from '../../guardrails/policy.ts';
import type { PolicyCall, Rule } from '../../guardrails/types.ts';
import type { FrozenCall } from '../journal/entries.ts';
import { callerOf, type InSession } from '../runs/active-run.ts';
import type { Caller } from '../runs/services.ts';
import { guardrailsInForce, type InForce } from './settings.ts';

export interface Guardian extends InForce {
  agent: string;
}

/** The session's own first, and each once. Throws if this process lacks one, so a child is never judged without it. */
function definitionsOver(session: InSession): Caller['definition'][] {
  const { ancestors = [] } = session.state.profile;
  const above = ancestors.map(({ agent }) => {
    const known = session.services.definitions.get(agent);
    if (known) return known.definition;
    throw new DetentError(
      'not_found',
      `This process lacks "${agent}", whose guardrails bind the run. List it in createRuntime.`,
    );
  });
  return [...new Set([callerOf(session).definition, ...above])];
}

/** An ancestor's `allow` rules stay behind, since delegating never widens what may be done. */
export function rulesOver(session: InSession): Rule[] {
  const [own, ...above] = definitionsOver(session);
  const inherited = above.flatMap(({ name, rules = [] }) =>
    rules
      .filter(({ decision }) => decision !== 'allow')
      .map((rule) => ({
        ...rule,
        reason: rule.reason || `A ${rule.decision} rule of "${name}" matches this call.`,
      })),
  );
  return [...(own?.rules ?? []), ...inherited];
}

/** Whether the session's agent, or an ancestor, lists the tool as untrusted. An ancestor that is not known here may. */
export function isUntrusted({ services, state }: InSession, call: FrozenCall): boolean {
  // A search of knowledge goes by another name if a tool has taken this one.
  const tool = call.retrieval ? 'retrieve' : call.tool;
  return [state.key, ...(state.profile.ancestors ?? [])].some(({ agent }) => {
    const { untrusted = [] } = services.definitions.get(agent)?.definition ?? { untrusted: ['*'] };
    return untrusted.some((glob) => coversTool({ tool: glob }, tool));
  });
}

/** Reads each one's budget and shadow switch from the store. */
export function guardiansOver(session: InSession): Promise<Guardian[]> {
  const { services, state } = session;
  return Promise.all(
    definitionsOver(session).map(async (definition) => ({
      agent: definition.name,
      ...(await guardrailsInForce(services, definition, state.key.tenant)),
    })),
  );
}

/** To shadow the tool that starts a child is to shadow all that the child does. */
export function isShadowedBy(
  guardians: readonly Guardian[],
  { state }: InSession,
  call: Pick<PolicyCall, 'tool' | 'tier' | 'readOnly'>,
): boolean {
  const tools = [call.tool, ...(state.profile.ancestors ?? []).map(({ tool }) => tool)];
  return guardians.some(({ shadow }) => tools.some((tool) => isShadowed(shadow, { ...call, tool })));
}
