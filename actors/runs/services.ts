import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { Logger } from '../../harness/agent/logger.ts';
import type { PluginHost } from '../../harness/plugins/host.ts';
import type { Observation } from '../api/diagnostics.ts';
import type { Limits } from '../api/limits.ts';
import type { Environment } from '../environment.ts';
import type { Connection } from '../stores/store.ts';
import type { Inspector } from '../kernel/tree.ts';

/** What every part of one runtime shares. */
export interface Services {
  workerId: string;
  leaseMs: number;
  store: Connection;
  env: Environment;
  limits: Limits;
  logger: Logger;
  agents: ReadonlyMap<string, CompiledAgent>;
  plugins: PluginHost;
  observers: Set<(observation: Observation) => void>;
  /** Aborted once the runtime has begun to close. */
  closing: AbortSignal;
  /** Aborted once its last tool has finished. */
  closed: AbortSignal;
  inspect?: Inspector;
}

export function agentNamed({ agents }: Pick<Services, 'agents'>, name: string): CompiledAgent {
  const agent = agents.get(name);
  if (agent) return agent;
  const known = [...agents.keys()].join(', ') || 'none';
  throw new DetentError('not_found', `There is no agent ${quoted(name)}. The agents are: ${known}.`);
}

/** With its plugins loaded. A client loads none until it needs their tools. */
export async function loadedAgent(services: Services, name: string): Promise<CompiledAgent> {
  const agent = agentNamed(services, name);
  services.plugins.start();
  await services.plugins.settled(name);
  return agent;
}

export function observe({ observers, logger }: Services, observation: Observation): void {
  for (const observer of observers) {
    try {
      observer(observation);
    } catch (error) {
      logger.error({ error: messageOf(error) }, 'An observer threw.');
    }
  }
}

export function isOutage(error: unknown): boolean {
  return error instanceof DetentError && error.code === 'store_unavailable';
}
