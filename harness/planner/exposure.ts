import { isDeepStrictEqual } from 'node:util';
import type { LanguageModelV4FunctionTool } from '@ai-sdk/provider';
import { nearestNames, resolveName } from '../../guardrails/normalize/names.ts';
import type { Agent } from '../agent/agent.ts';
import { estimateTokens } from '../models/tokens.ts';
import type { Registered, Registry } from '../registry/registry.ts';
import type { Schema } from '../schemas/schema.ts';
import { briefSchema } from './brief-schema.ts';
import { type ControlName, controlAlias, controlSchema, describeControl } from './controls.ts';
import { plannerInstructions } from './instructions.ts';
import type { Selection } from './selection.ts';

/** What a name that the model wrote stands for. */
export type Target = { alias: string; schema: Schema } & (
  | { control: ControlName }
  | { registered: Registered }
);

/** The control tools follow from the definition alone, so they stay fixed and prompt caches hit. */
function controlsOf(agent: Agent, exposedTools: number): ControlName[] {
  const mayHideTools = (agent.plugins?.length ?? 0) > 0 || (agent.tools?.length ?? 0) > exposedTools;
  return [
    ...(agent.reflect === false ? [] : (['think', 'reflect'] as const)),
    'plan',
    'ask_user',
    ...(agent.knowledge ? (['retrieve'] as const) : []),
    ...(mayHideTools ? (['find_tools'] as const) : []),
    'read_evidence',
  ];
}

/** The ToolExposure: what the Planner is shown in one step, and what it can call. */
export class Exposure {
  /** For the provider. Empty with `protocol: 'json'`, whose instructions list the tools instead. */
  readonly tools: LanguageModelV4FunctionTool[];
  readonly instructions: string;
  /** What the two cost in every request. */
  readonly tokens: number;
  readonly #listed: readonly string[] | undefined;
  readonly #registry: Registry;
  readonly #targets = new Map<string, Target>();

  /** Without a `selection`, it shows every tool. */
  constructor(
    agent: Agent,
    registry: Registry,
    { exposedTools, shownChars }: { exposedTools: number; shownChars: number },
    selection?: Selection,
  ) {
    this.#registry = registry;
    this.#listed = selection?.listed;
    const toFunction = (
      name: string,
      description: string,
      schema: Schema,
      owner: 'tool' | 'control',
    ): LanguageModelV4FunctionTool => {
      const inputSchema = briefSchema(schema.shown(agent.protocol === 'json' ? 'prompt' : 'provider'), owner);
      return { type: 'function', name, description, inputSchema };
    };
    const admit = (names: readonly string[]): Registered[] => {
      const tools = names.flatMap((name) => registry.get(name) ?? []);
      for (const registered of tools) {
        const target = { alias: registered.alias, schema: registered.schema, registered };
        this.#targets.set(registered.name, target).set(registered.alias, target);
      }
      return tools;
    };
    admit(selection?.unlisted ?? []);
    const others = admit(selection?.listed ?? registry.list().map(({ name }) => name)).map(
      ({ alias, tool, schema }) => toFunction(alias, tool.description, schema, 'tool'),
    );
    const controls = controlsOf(agent, exposedTools).map((control) => {
      const target = { alias: this.nameOf(control), schema: controlSchema(control), control };
      this.#targets.set(target.alias, target);
      return toFunction(target.alias, describeControl(control, shownChars), target.schema, 'control');
    });
    this.tools = agent.protocol === 'json' ? [] : [...others, ...controls];
    const rules = plannerInstructions(agent, (control) => this.nameOf(control), { controls, others });
    this.instructions = [...registry.instructions, rules].join('\n\n');
    this.tokens = estimateTokens(this.instructions) + estimateTokens(JSON.stringify(this.tools));
  }

  /** The list for the session to store, if it differs from the stored one. */
  changedFrom(stored: readonly string[]): string[] | undefined {
    return this.#listed && !isDeepStrictEqual(this.#listed, stored) ? [...this.#listed] : undefined;
  }

  nameOf(control: string): string {
    return controlAlias(control, this.#registry);
  }

  resolve(written: string): Target | undefined {
    const name = resolveName(written, (candidate) => this.#targets.has(candidate));
    return name === undefined ? undefined : this.#targets.get(name);
  }

  /** Tells the model why a name resolves to nothing, and what to try. */
  explainUnknown(written: string): string {
    const finder = this.nameOf('find_tools');
    const search = this.#targets.has(finder) ? ` Use ${finder} to look for it.` : '';
    if (this.#registry.get(written)) return `This tool is not among those that you were given.${search}`;
    const nearest = nearestNames(written, new Set(this.#targets.values().map(({ alias }) => alias)));
    const hint = nearest.length > 0 ? ` The nearest names: ${nearest.join(', ')}.` : '';
    return `There is no such tool.${hint}${search}`;
  }
}
