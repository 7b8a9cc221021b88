import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { canonical } from '../../guardrails/json.ts';
import { compileSchema, type Schema } from '../schemas/schema.ts';
import { checkTool, type Tool } from '../tools/tool.ts';
import { aliasOf } from './alias.ts';
import type { Match, Matcher } from './matcher.ts';

/** A tool that can be called. */
export interface Registered {
  tool: Tool;
  name: string;
  /** The name that a model sees. */
  alias: string;
  schema: Schema;
  /** A hash of the schema and the `version`. Stored calls hold it, so it must not change between releases. */
  fingerprint: string;
  plugin?: string | undefined;
}

/** A tool as it is listed: either `registered`, or `disabled` with the reason. */
interface RegistryEntry {
  name: string;
  description: string;
  plugin?: string;
  disabled?: string;
  registered?: Registered;
}

const INDEX_BATCH = 200;

/** The tools of one agent, wherever they came from. */
export class Registry {
  readonly #maxTools: number;
  /** By alias, so that neither two names nor two aliases can ever be the same. */
  readonly #entries = new Map<string, RegistryEntry>();
  readonly #enabled = new Map<string, Registered>();
  /** Indexing waits for the first search that needs it, which most agents never make. */
  readonly #unindexed = new Set<Registered>();
  /** The running calls of plugins' tools, each with its plugin's name. */
  readonly #calls = new Map<Promise<unknown>, string>();
  readonly #instructions = new Set<{ plugin: string; text: string }>();
  #matcher: Matcher | undefined;
  #revision = 0;

  constructor(options: { maxTools: number }) {
    this.#maxTools = options.maxTools;
  }

  /** How many tools are enabled. */
  get size(): number {
    return this.#enabled.size;
  }

  /** Changes with every addition and removal. */
  get revision(): number {
    return this.#revision;
  }

  /** Registers a tool, and returns what removes it. A plugin's tool with a broken schema is kept, disabled. */
  add(tool: Tool, plugin?: string, disabled?: string): () => void {
    checkTool(tool);
    const alias = aliasOf(tool.name);
    this.#checkRoom(tool.name, alias);
    const { name, description } = tool;
    const entry = disabled ? { name, description, plugin, disabled } : entryOf(tool, alias, plugin);
    this.#entries.set(alias, entry);
    if (entry.registered) {
      this.#enabled.set(entry.name, entry.registered);
      this.#unindexed.add(entry.registered);
    }
    this.#revision++;
    return () => this.#remove(alias, entry);
  }

  /** Adds what a plugin tells the model about its tools, and returns what removes it. */
  addInstructions(text: string, plugin: string): () => void {
    const entry = { plugin, text };
    this.#instructions.add(entry);
    this.#revision++;
    return () => {
      if (this.#instructions.delete(entry)) this.#revision++;
    };
  }

  /** Sorted by plugin, since plugins load in any order and every worker must send the same prompt. */
  get instructions(): string[] {
    return [...this.#instructions].map(({ plugin, text }) => `About the tools of ${plugin}:\n${text}`).sort();
  }

  get(name: string): Registered | undefined {
    return this.#enabled.get(name);
  }

  list(): RegistryEntry[] {
    return [...this.#entries.values()];
  }

  /** Notes a call of a plugin's tool for as long as it runs, so that unloading can wait for it. */
  track<T>(name: string, call: Promise<T>): Promise<T> {
    const plugin = this.get(name)?.plugin;
    if (plugin === undefined) return call;
    this.#calls.set(call, plugin);
    return call.finally(() => this.#calls.delete(call));
  }

  callsOf(plugin: string): Promise<unknown>[] {
    return [...this.#calls].flatMap(([call, owner]) => (owner === plugin ? [call] : []));
  }

  /** Every tool while they all fit in `limit`, each with a score of 1; otherwise the best matches. */
  async match(text: string, limit: number): Promise<Match[]> {
    if (this.size <= limit) return [...this.#enabled.keys()].map((name) => ({ name, score: 1 }));
    return (await this.#index()).search(text, limit);
  }

  async #index(): Promise<Matcher> {
    const { Matcher } = await import('./matcher.ts');
    this.#matcher ??= new Matcher();
    for (const registered of this.#unindexed) {
      const { name, tool, schema } = registered;
      this.#matcher.add({ name, description: tool.description, schema: schema.json });
      this.#unindexed.delete(registered);
      // Thousands of tools take a second, during which leases must still be renewed.
      if (this.#unindexed.size % INDEX_BATCH === INDEX_BATCH - 1) await setImmediate();
    }
    return this.#matcher;
  }

  #checkRoom(name: string, alias: string): void {
    const holder = this.#entries.get(alias);
    if (holder) {
      const source = holder.plugin === undefined ? '' : `, from plugin "${holder.plugin}"`;
      const clash = holder.name === name ? '' : `, which a model could not tell from "${name}"`;
      throw new DetentError(
        'invalid_input',
        `The agent already has a tool named "${holder.name}"${source}${clash}. Rename one of the two.`,
      );
    }
    if (this.#entries.size >= this.#maxTools) {
      throw new DetentError(
        'too_large',
        `Tool "${name}" is past the limit of ${this.#maxTools} tools for an agent. Remove some, or raise limits.toolsPerAgent.`,
      );
    }
  }

  #remove(alias: string, entry: RegistryEntry): void {
    // A second call must not remove a successor of the same name.
    if (this.#entries.get(alias) !== entry) return;
    this.#entries.delete(alias);
    this.#enabled.delete(entry.name);
    if (entry.registered) this.#unindexed.delete(entry.registered);
    this.#matcher?.remove(entry.name);
    this.#revision++;
  }
}

function entryOf(tool: Tool, alias: string, plugin: string | undefined): RegistryEntry {
  const { name, description } = tool;
  const entry = { name, description, ...(plugin !== undefined && { plugin }) };
  try {
    const schema = compileSchema(tool.input);
    const fingerprint = fingerprintOf(tool, schema);
    return { ...entry, registered: { tool, name, alias, schema, fingerprint, plugin } };
  } catch (error) {
    const reason = `input schema cannot be used: ${messageOf(error)}`;
    if (plugin !== undefined) return { ...entry, disabled: `Its ${reason}` };
    throw new DetentError('invalid_input', `Tool "${name}": its ${reason}`, { cause: error });
  }
}

function fingerprintOf(tool: Tool, schema: Schema): string {
  const identity = canonical({ schema: schema.json, version: tool.version ?? null });
  return createHash('sha256').update(identity).digest('hex').slice(0, 16);
}
