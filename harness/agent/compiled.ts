import { DetentError, messageOf } from '../../guardrails/errors.ts';
import {
  type Agent,
  type AgentLimits,
  DEFAULT_AGENT_LIMITS,
  DEFAULT_RETRY,
  defineAgent,
  type RetrySettings,
  withDefaults,
} from './agent.ts';
import { mayHaveTool, withDelegates } from './as-tool.ts';
import { type AgentModel, modelsOf } from './models.ts';
import { Exposure } from '../planner/exposure.ts';
import { selectTools, type ToolHistory } from '../planner/selection.ts';
import type { Match } from '../registry/matcher.ts';
import { Registry } from '../registry/registry.ts';
import { compileOutput, type OutputSchema } from '../schemas/output.ts';

/** An agent's definition, with its defaults filled in and its tools registered. */
export class CompiledAgent {
  readonly name: string;
  readonly definition: Agent;
  readonly models: readonly [AgentModel, ...AgentModel[]];
  readonly output: OutputSchema | undefined;
  readonly limits: AgentLimits;
  readonly retry: RetrySettings;
  readonly registry: Registry;
  readonly #shownChars: number;
  #everything: { revision: number; exposure: Exposure } | undefined;

  constructor(
    definition: Agent,
    { toolsPerAgent, shownChars }: { toolsPerAgent: number; shownChars: number },
  ) {
    this.definition = defineAgent(definition);
    this.output = outputOf(this.definition);
    this.name = definition.name;
    this.models = modelsOf(definition);
    this.limits = withDefaults(DEFAULT_AGENT_LIMITS, definition.limits);
    if (this.limits.usd !== undefined) checkPrices(definition);
    this.retry = withDefaults(DEFAULT_RETRY, definition.retry);
    this.registry = new Registry({ maxTools: toolsPerAgent });
    this.#shownChars = shownChars;
    for (const tool of definition.tools ?? []) this.registry.add(tool);
    if (Array.isArray(definition.shadow)) this.checkToolNames(definition.shadow, 'to put in shadow mode');
  }

  /** A deploy may have shortened the list since a run came to that position. */
  modelAt(position: number): AgentModel {
    return this.models[position] ?? this.models.at(-1) ?? this.models[0];
  }

  /** The smaller of what the model and the agent's limits say, if either says anything. */
  contextTokensOf({ traits }: AgentModel): number {
    const limit = this.definition.limits?.contextTokens ?? Infinity;
    return Math.min(traits.contextTokens ?? this.limits.contextTokens, limit);
  }

  /** Whether it can never have a tool of that name. A plugin may yet bring any. */
  lacks(name: string): boolean {
    const { plugins = [], knowledge } = this.definition;
    return plugins.length === 0 && !this.registry.get(name) && !(name === 'retrieve' && knowledge);
  }

  /** A misspelt name would leave the real tool live, or a goal open for good. */
  checkToolNames(names: readonly string[], purpose: 'to put in shadow mode' | 'for a goal to require'): void {
    // Shadow mode binds child runs too, so it may name their tools.
    const mayBeChilds = (name: string): boolean =>
      purpose === 'to put in shadow mode' && mayHaveTool(this.definition, name);
    const stranger = names.find((name) => this.lacks(name) && !mayBeChilds(name));
    if (stranger === undefined) return;
    throw new DetentError(
      'invalid_input',
      `Agent "${this.name}" has no tool ${JSON.stringify(stranger)} ${purpose}. Check its spelling.`,
    );
  }

  /** The tools that fit a request: the pinned ones, then the best matches, up to the limit. */
  async match(text: string): Promise<Match[]> {
    const { registry, limits } = this;
    const matches = await registry.match(text, limits.exposedTools);
    if (registry.size <= limits.exposedTools) return matches;
    const scoreOf = (name: string): number => matches.find((match) => match.name === name)?.score ?? 0;
    const names = new Set([...this.#pinned(), ...matches.map(({ name }) => name)]);
    return [...names].slice(0, limits.exposedTools).map((name) => ({ name, score: scoreOf(name) }));
  }

  /** Every tool while they all fit. Above that, the session's own list. */
  async expose(history: ToolHistory): Promise<Exposure> {
    const { definition, registry, limits } = this;
    const sizes = { exposedTools: limits.exposedTools, shownChars: this.#shownChars };
    if (registry.size <= limits.exposedTools) {
      if (this.#everything?.revision !== registry.revision) {
        this.#everything = {
          revision: registry.revision,
          exposure: new Exposure(definition, registry, sizes),
        };
      }
      return this.#everything.exposure;
    }
    const catalog = {
      names: registry.list().flatMap(({ registered }) => registered?.name ?? []),
      pinned: this.#pinned(),
      match: (text: string) => registry.match(text, limits.exposedTools),
    };
    return new Exposure(
      definition,
      registry,
      sizes,
      await selectTools(catalog, history, limits.exposedTools),
    );
  }

  #pinned(): string[] {
    return this.registry.list().flatMap(({ name, registered }) => (registered?.tool.pinned ? name : []));
  }
}

/** A child's dollars count as its parent's, so a limit needs the prices of every model in the family. */
function checkPrices(agent: Agent): void {
  for (const { name, model } of withDelegates([agent])) {
    const unpriced = model && modelsOf({ model }).find(({ traits }) => !traits.prices);
    if (!unpriced) continue;
    const whose = name === agent.name ? '' : ` of its child "${name}"`;
    throw new DetentError(
      'invalid_input',
      `Agent "${agent.name}" has limits.usd, but the model ${unpriced.name}${whose} has no prices. ` +
        'Give them with languageModel(model, { prices }).',
    );
  }
}

function outputOf(agent: Agent): OutputSchema | undefined {
  try {
    return agent.output && compileOutput(agent.output);
  } catch (cause) {
    const problem = `Agent "${agent.name}": its output schema cannot be used: ${messageOf(cause)}`;
    throw new DetentError('invalid_input', problem, { cause });
  }
}
