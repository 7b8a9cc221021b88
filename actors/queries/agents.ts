import { DetentError } from '../../guardrails/errors.ts';
import { checkSize } from '../api/limits.ts';
import type { AgentInfo, ToolInfo } from '../api/shapes.ts';
import { declaredTier } from '../calls/freeze.ts';
import { loadedAgent, type Services } from '../runs/services.ts';

export function listAgents({ agents, listed }: Services): AgentInfo[] {
  return [...agents.values()]
    .filter(({ name }) => listed.has(name))
    .map(({ name, definition: { model, plugins = [] } }) => ({
      name,
      model: typeof model === 'string' ? model : `${model.provider}:${model.modelId}`,
      plugins: plugins.map((plugin) => plugin.name),
    }));
}

export async function listTools(services: Services, agent: string): Promise<ToolInfo[]> {
  const { registry } = await loadedAgent(services, agent);
  return registry.list().map(({ registered, ...entry }) => {
    if (!registered) return { ...entry, effects: [], readOnly: false };
    const { tool, schema } = registered;
    return {
      ...entry,
      ...(typeof tool.tier !== 'function' && { tier: declaredTier(tool) }),
      effects: [...(tool.effects ?? [])],
      readOnly: tool.readOnly === true,
      inputSchema: schema.json,
    };
  });
}

export async function exposureOf(
  services: Services,
  agent: string,
  text: string,
): Promise<{ name: string; score: number }[]> {
  if (typeof text !== 'string') throw new DetentError('invalid_input', 'The request to match must be text.');
  checkSize(text, 'The request', services.limits, 'inputBytes');
  return (await loadedAgent(services, agent)).match(text);
}
