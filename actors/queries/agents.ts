import { DetentError } from '../../guardrails/errors.ts';
import { delegateOf } from '../../harness/agent/as-tool.ts';
import { checkSize } from '../api/limits.ts';
import type { AgentInfo, ToolInfo, WorkflowInfo } from '../api/shapes.ts';
import { declaredTier } from '../calls/freeze.ts';
import { agentNamed, loadedDefinition, type Services } from '../runs/services.ts';
import { CompiledWorkflow } from '../workflow/compiled.ts';

export function listAgents({ agents, listed }: Services): AgentInfo[] {
  return [...agents.values()]
    .filter(({ name }) => listed.has(name))
    .map(({ name, models: [model], definition: { plugins = [] } }) => ({
      name,
      model: model.name,
      plugins: plugins.map((plugin) => plugin.name),
    }));
}

export function listWorkflows({ definitions, listed }: Services): WorkflowInfo[] {
  return [...definitions.values()]
    .filter((definition) => definition instanceof CompiledWorkflow)
    .filter(({ name }) => listed.has(name))
    .map(({ name, definition: { version }, input, events, engine }) => ({
      name,
      version,
      inputSchema: input?.json,
      events: events
        ? [...events].map(([type, { json }]) => ({ type, schema: json }))
        : engine.events.map((type) => ({ type })),
    }));
}

export async function listTools(services: Services, agent: string): Promise<ToolInfo[]> {
  const { registry } = await loadedDefinition(services, agent);
  return registry.list().map(({ registered, ...entry }) => {
    if (!registered) return { ...entry, effects: [], readOnly: false };
    const { tool, schema } = registered;
    return {
      ...entry,
      ...(typeof tool.tier !== 'function' && { tier: declaredTier(tool) }),
      effects: [...(tool.effects ?? [])],
      readOnly: tool.readOnly === true,
      ...(delegateOf(tool) && { delegates: true as const }),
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
  await loadedDefinition(services, agent);
  return agentNamed(services, agent).match(text);
}
