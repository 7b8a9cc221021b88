import { join } from 'node:path';
import { type Agent, type Config, languageModel } from 'detent';
import type { Workflow } from 'detent/workflow';
import { tokenCount } from '../flags.ts';
import { misuse, reasonOf } from '../misuse.ts';
import { type Project, variable } from './project.ts';
import { WORKSPACE, workspaceAgent, workspaceAgentName } from './workspace-agent.ts';

export const DEMO = 'demo';
export const DEMO_WORKFLOW = 'returns';
export const HOW_TO_SET_A_MODEL =
  'Pass --model, or set DETENT_MODEL, to provider:model (such as deepseek:deepseek-flash or ollama:qwen3), ' +
  "with the provider's key in its usual variable. A .env file can hold both.";

export type Definition = Agent | Workflow;

export function isWorkflow(definition: Definition): definition is Workflow {
  return 'machine' in definition;
}

/** With neither a config nor a model, only the demo's agent and workflow can work. */
export function isBare({ config, flags }: Project): boolean {
  return !config && !flags.model && !variable('DETENT_MODEL');
}

/** The config's agents, or else the built-in `workspace` agent. */
export async function agentsOf(project: Project): Promise<Agent[]> {
  const { config, flags } = project;
  if (!config) {
    const spec = flags.model ?? variable('DETENT_MODEL');
    if (!spec) throw misuse(`No model is set. ${HOW_TO_SET_A_MODEL} To look around without one: detent demo`);
    const contextTokens = flags.contextTokens ?? contextTokensVariable();
    return [withWindow(await workspaceAgent(project, modelOf(spec)), contextTokens)];
  }
  if (flags.mcp) {
    throw misuse(
      "--mcp is for the built-in agent. In a config, give an agent plugins: mcpServers(file) from 'detent/mcp'.",
    );
  }
  const model = flags.model === undefined ? undefined : modelOf(flags.model);
  // Changed in place: `asTool` and `fromAgent` hold the same objects, and a copy would be a second agent of that name.
  return config.agents.map((agent) =>
    Object.assign(agent, withWindow(model ? { ...agent, model } : agent, flags.contextTokens)),
  );
}

function withWindow(agent: Agent, contextTokens: number | undefined): Agent {
  return contextTokens ? { ...agent, limits: { ...agent.limits, contextTokens } } : agent;
}

function contextTokensVariable(): number | undefined {
  const text = variable('DETENT_CONTEXT_TOKENS');
  try {
    return text === undefined ? undefined : tokenCount(text);
  } catch (error) {
    throw misuse(`DETENT_CONTEXT_TOKENS is not valid. ${reasonOf(error)}`);
  }
}

/** The agent or workflow that the user named. With no name it is the only agent, or else the only workflow. */
export async function chooseAgent(project: Project, name: string | undefined): Promise<Definition> {
  if (!project.config) {
    if (name === DEMO) return demoAgentOf(project);
    if (name === DEMO_WORKFLOW) return demoWorkflowOf(project);
    if (name !== undefined && !name.startsWith(WORKSPACE))
      throw unknownAgent(name, [WORKSPACE, DEMO, DEMO_WORKFLOW]);
  }
  const agents = await agentsOf(project);
  const all = [...agents, ...(project.config?.workflows ?? [])];
  const names = all.map((definition) => definition.name);
  if (name === undefined && (agents.length || all.length) > 1) {
    throw misuse(
      `The config has several ${agents.length > 0 ? 'agents' : 'workflows'}. Choose one with --agent: ${names.join(', ')}.`,
    );
  }
  const isOnly = name === undefined || (!project.config && name === WORKSPACE);
  const agent = isOnly ? all[0] : all.find((one) => one.name === name);
  if (!agent) throw unknownAgent(name, names);
  return agent;
}

/** The agent of a stored run. Unlike a user's choice, `workspace` here means the one of a certain folder. */
export async function agentOfRun(project: Project, name: string): Promise<Definition> {
  if (!project.config && name.startsWith(WORKSPACE) && name !== (await workspaceAgentName(project))) {
    throw misuse(
      `The run belongs to another folder than ${project.workspace}. Name that one with --workspace.`,
    );
  }
  return chooseAgent(project, name);
}

/** The agents, for a client that checks arguments against their tools. It never asks for their models. */
export async function definitionsOf(project: Project): Promise<Config['agents']> {
  return project.config?.agents ?? [await workspaceAgent(project, 'unused')];
}

export async function demoAgentOf(project: Project): Promise<Agent> {
  const { demoAgent } = await import('../demo/agent.ts');
  return demoAgent(demoLedgerOf(project));
}

export async function demoWorkflowOf(project: Project): Promise<Workflow> {
  const { demoWorkflow } = await import('../demo/returns.ts');
  return demoWorkflow(demoLedgerOf(project));
}

export function demoLedgerOf({ stateFolder }: Project): string {
  return join(stateFolder, 'demo-ledger.csv');
}

/** Commas part a model from its fallbacks. Those may be another provider's, so they never get its key. */
function modelOf(specs: string): Agent['model'] {
  const own = { baseUrl: variable('DETENT_BASE_URL'), apiKey: variable('DETENT_API_KEY') };
  return specs.split(',').map((spec, at) => languageModel(spec.trim(), at === 0 ? own : {}));
}

function unknownAgent(name: string | undefined, names: string[]): Error {
  return misuse(`There is no agent "${name}" here. Choose from ${names.join(', ')}, or name its --config.`);
}
