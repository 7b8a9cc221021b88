import { DetentError } from '../../guardrails/errors.ts';
import {
  type Agent,
  type AgentLimits,
  DEFAULT_AGENT_LIMITS,
  DEFAULT_RETRY,
  defineAgent,
  type RetrySettings,
  withDefaults,
} from './agent.ts';
import { languageModel, type Model } from '../models/providers.ts';
import { Exposure } from '../planner/exposure.ts';
import type { Match } from '../registry/matcher.ts';
import { Registry } from '../registry/registry.ts';

/** What a session has asked for and used, from which its tools are chosen. */
export interface Interests {
  /** The current request first, then the one before it, for follow-ups such as "yes, do that". */
  requests: string[];
  /** Called or found earlier, the latest last. */
  known: string[];
}

/** An agent's definition, with its defaults filled in and its tools registered. */
export class CompiledAgent {
  readonly name: string;
  readonly definition: Agent;
  readonly limits: AgentLimits;
  readonly retry: RetrySettings;
  readonly registry: Registry;
  #model: Model | undefined;
  #everything: { revision: number; exposure: Exposure } | undefined;

  constructor(definition: Agent, maxTools: number) {
    this.definition = defineAgent(definition);
    this.name = definition.name;
    this.limits = withDefaults(DEFAULT_AGENT_LIMITS, definition.limits);
    this.retry = withDefaults(DEFAULT_RETRY, definition.retry);
    this.registry = new Registry({ maxTools });
    for (const tool of definition.tools ?? []) this.registry.add(tool);
    if (Array.isArray(definition.shadow)) this.checkToolNames(definition.shadow, 'to put in shadow mode');
  }

  /** Resolved at first use, so that a client that calls no model needs no key. */
  model(): Model {
    const { model } = this.definition;
    return (this.#model ??= typeof model === 'string' ? languageModel(model) : model);
  }

  /** Whether it can never have a tool of that name. A plugin may yet bring any. */
  lacks(name: string): boolean {
    const { plugins = [], knowledge } = this.definition;
    return plugins.length === 0 && !this.registry.get(name) && !(name === 'retrieve' && knowledge);
  }

  /** A misspelt name would leave the real tool live, or a goal open for good. */
  checkToolNames(names: readonly string[], purpose: 'to put in shadow mode' | 'for a goal to require'): void {
    const stranger = names.find((name) => this.lacks(name));
    if (stranger === undefined) return;
    throw new DetentError(
      'invalid_input',
      `Agent "${this.name}" has no tool ${JSON.stringify(stranger)} ${purpose}. Check its spelling.`,
    );
  }

  /** The tools to show for a request: the pinned ones, then the best matches, up to the limit. */
  async match(text: string): Promise<Match[]> {
    const { registry, limits } = this;
    const matches = await registry.match(text, limits.exposedTools);
    if (registry.size <= limits.exposedTools) return matches;
    const pinned = registry.list().flatMap(({ name, registered }) => (registered?.tool.pinned ? name : []));
    const scoreOf = (name: string): number => matches.find((match) => match.name === name)?.score ?? 0;
    const names = new Set([...pinned, ...matches.map(({ name }) => name)]);
    return [...names].slice(0, limits.exposedTools).map((name) => ({ name, score: scoreOf(name) }));
  }

  /** Every tool while they all fit. Above that, the best matches and those already used. */
  async expose(interests: () => Interests): Promise<Exposure> {
    const { registry, limits } = this;
    if (registry.size <= limits.exposedTools) {
      if (this.#everything?.revision !== registry.revision) {
        const names = registry.list().map(({ name }) => name);
        this.#everything = { revision: registry.revision, exposure: this.#exposureOf(names) };
      }
      return this.#everything.exposure;
    }
    const { requests, known } = interests();
    const matches = await Promise.all(requests.map((text) => this.match(text)));
    const best = [...new Set(matches.flat().map(({ name }) => name))].slice(0, limits.exposedTools);
    // Sorted, so that using a known tool again does not reorder the list and miss the provider's cache.
    return this.#exposureOf(new Set([...best, ...known.slice(-2 * limits.exposedTools).sort()]));
  }

  #exposureOf(names: Iterable<string>): Exposure {
    return new Exposure(this.definition, this.registry, names, this.limits.exposedTools);
  }
}
