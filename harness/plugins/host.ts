import type { InspectionEvent } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import type { Logger } from '../agent/logger.ts';
import type { Registry } from '../registry/registry.ts';
import { arriving, cycleFrom, type Dependent } from './dependencies.ts';
import { Fiber } from './fiber.ts';
import { checkPlugin, type Plugin } from './plugin.ts';

/** A plugin as `runtime.plugins.list()` shows it. */
interface PluginInfo {
  name: string;
  state: Fiber['state'];
  agents: string[];
  needs: string[];
  provides: string[];
  tools: string[];
  /** The services that a PENDING plugin waits for. */
  missing?: string[];
  /** It is ACTIVE, but what its tools call is out of reach. */
  disconnected?: true;
  /** Why it FAILED or is disconnected, or the cycle that keeps it PENDING. */
  error?: string;
  disabledTools?: { name: string; reason: string }[];
}

interface HostedAgent {
  name: string;
  plugins: readonly Plugin[];
  registry: Registry;
}

interface HostOptions {
  logger: Logger;
  setupTimeoutMs: number;
  onChange(): void;
  inspect?: (event: InspectionEvent) => void;
}

/** A plugin's place in the host, which outlives its fibers. */
interface Slot {
  plugin: Plugin;
  agents: HostedAgent[];
  fiber: Fiber;
  /** What is to become of the fiber. A removed one stays in its slot, to be listed. */
  fate: 'keep' | 'replace' | 'remove';
  /** What its last ACTIVE fiber provided. */
  provided?: string[];
}

/**
 * Keeps a fiber for each plugin of a runtime. Commands only set fates; one pass after every change
 * moves each fiber on. So overlapping commands need no lock, and the last one wins.
 */
export class PluginHost {
  readonly #options: HostOptions;
  readonly #slots: Slot[] = [];
  readonly #waiters = new Set<() => void>();
  #phase: 'new' | 'started' | 'closed' = 'new';
  #passIsDue = false;

  constructor(agents: HostedAgent[], options: HostOptions) {
    this.#options = options;
    for (const plugin of new Set(agents.flatMap((agent) => agent.plugins))) {
      checkPlugin(plugin);
      if (this.#slots.some((slot) => slot.plugin.name === plugin.name)) {
        throw new DetentError(
          'invalid_input',
          `Two plugins are named "${plugin.name}". Rename one, or give the same plugin object to each agent.`,
        );
      }
      const users = agents.filter((agent) => agent.plugins.includes(plugin));
      this.#slots.push({ plugin, agents: users, fiber: this.#newFiber(plugin, users), fate: 'keep' });
    }
  }

  start(): void {
    if (this.#phase === 'new') this.#phase = 'started';
    this.#schedulePass();
  }

  /** The name of a plugin of that agent whose tools are on their way. */
  loading(agent: string): string | undefined {
    return this.#arriving().find((slot) => slot.agents.some(({ name }) => name === agent))?.plugin.name;
  }

  settled(agent?: string): Promise<void> {
    return this.#until(() => (agent === undefined ? this.#arriving().length === 0 : !this.loading(agent)));
  }

  list(): PluginInfo[] {
    return this.#slots.map((slot) => this.#describe(slot));
  }

  /** Gives the plugin, and those that depend on it, new fibers. Resolves once they have settled. */
  reload(name: string): Promise<PluginInfo> {
    return this.#command(name, 'replace');
  }

  /** Unloads the plugin until it is reloaded. Those that depend on it go first, and are then PENDING. */
  unload(name: string): Promise<PluginInfo> {
    return this.#command(name, 'remove');
  }

  async close(): Promise<void> {
    this.#phase = 'closed';
    for (const slot of this.#slots) slot.fate = 'remove';
    this.#schedulePass();
    await this.#until(() => this.#slots.every((slot) => slot.fiber.isOver));
  }

  async #command(name: string, fate: 'replace' | 'remove'): Promise<PluginInfo> {
    const slot = this.#slots.find(({ plugin }) => plugin.name === name);
    if (!slot) {
      const known = this.#slots.map(({ plugin }) => plugin.name).join(', ') || 'none';
      throw new DetentError('not_found', `There is no plugin "${name}". The plugins are: ${known}.`);
    }
    if (this.#phase === 'closed') throw new DetentError('conflict', 'The runtime is closed.');
    slot.fate = fate;
    // A set visits what is added while it is iterated, so this reaches dependents of dependents.
    const touched = new Set([slot]);
    for (const each of touched) {
      if (each.fate === 'keep') each.fate = 'replace';
      for (const dependent of this.#dependentsOf(each)) touched.add(dependent);
    }
    this.#schedulePass();
    const isLeaving = (each: Slot): boolean => each.fate !== 'keep' && !each.fiber.isOver;
    await this.#until(() => ![...touched].some((each) => isLeaving(each) || this.#arriving().includes(each)));
    return this.#describe(slot);
  }

  #schedulePass(): void {
    if (this.#passIsDue) return;
    this.#passIsDue = true;
    queueMicrotask(() => {
      this.#passIsDue = false;
      for (const slot of this.#slots) this.#advance(slot);
      for (const check of this.#waiters) check();
      this.#options.onChange();
    });
  }

  #advance(slot: Slot): void {
    const { fiber, fate } = slot;
    if (fiber.state === 'ACTIVE') slot.provided = [...fiber.services.keys()];
    if (fate === 'keep') {
      const canStart = this.#phase === 'started' && fiber.state === 'PENDING';
      if (canStart && this.#missing(slot).length === 0) fiber.start();
    } else if (!fiber.isOver) {
      if (this.#dependentsOf(slot).every((dependent) => dependent.fiber.isOver)) fiber.stop();
    } else if (fate === 'replace') {
      slot.fiber = this.#newFiber(slot.plugin, slot.agents);
      slot.fate = 'keep';
      this.#schedulePass();
    }
  }

  #newFiber(plugin: Plugin, agents: HostedAgent[]): Fiber {
    const { logger, setupTimeoutMs, inspect } = this.#options;
    return new Fiber(plugin, {
      logger,
      setupTimeoutMs,
      inspect,
      registries: agents.map((agent) => agent.registry),
      holderOf: (service) => this.#holderOf(service)?.fiber,
      onChange: () => this.#schedulePass(),
    });
  }

  #holderOf(service: string): Slot | undefined {
    return this.#slots.find((slot) => slot.fiber.services.has(service));
  }

  #dependentsOf(provider: Slot): Slot[] {
    return this.#slots.filter((slot) => slot.fiber.providers.has(provider.fiber));
  }

  #missing({ plugin }: Slot): string[] {
    return (plugin.needs ?? []).filter((service) => {
      const holder = this.#holderOf(service);
      return holder?.fate !== 'keep' || holder.fiber.state !== 'ACTIVE';
    });
  }

  /** The plugins that are meant to be ACTIVE, and have not had their outcome yet. */
  #unsettled(): (Dependent & { slot: Slot })[] {
    const isStarting = ({ state }: Fiber): boolean => state === 'PENDING' || state === 'LOADING';
    return this.#slots
      .filter(({ fate, fiber }) => fate === 'replace' || (fate === 'keep' && isStarting(fiber)))
      .map((slot) => {
        const { plugin, provided } = slot;
        return { slot, plugin, provides: plugin.provides ?? provided, missing: this.#missing(slot) };
      });
  }

  #arriving(): Slot[] {
    return arriving(this.#unsettled()).map(({ slot }) => slot);
  }

  #until(isMet: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (!isMet()) return;
        this.#waiters.delete(check);
        resolve();
      };
      this.#waiters.add(check);
      check();
    });
  }

  #describe(slot: Slot): PluginInfo {
    const { plugin, fiber, agents } = slot;
    const entries = agents[0]?.registry.list().filter((entry) => entry.plugin === plugin.name) ?? [];
    const disabledTools = entries.flatMap(({ name, disabled }) =>
      disabled ? [{ name, reason: disabled }] : [],
    );
    const error = fiber.error ?? this.#cycleOf(slot);
    return {
      name: plugin.name,
      state: fiber.state,
      agents: agents.map((agent) => agent.name),
      needs: [...(plugin.needs ?? [])],
      provides: [...(plugin.provides ?? fiber.services.keys())],
      tools: entries.filter((entry) => entry.registered).map((entry) => entry.name),
      ...(fiber.state === 'PENDING' && { missing: this.#missing(slot) }),
      ...(fiber.isDisconnected && { disconnected: true }),
      ...(error !== undefined && { error }),
      ...(disabledTools.length > 0 && { disabledTools }),
    };
  }

  #cycleOf(slot: Slot): string | undefined {
    const unsettled = this.#unsettled();
    const start = unsettled.find((node) => node.slot === slot);
    const cycle = start && cycleFrom(start, unsettled);
    return cycle && `These plugins wait for each other: ${cycle.join(' → ')}. Remove one of the needs.`;
  }
}
