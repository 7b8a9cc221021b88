import { type Actor, createActor, type InspectionEvent, type SnapshotFrom } from 'xstate';
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { fiber } from '../../machines/fiber.ts';
import type { Logger } from '../agent/logger.ts';
import { warnOfIdleApproval, warnOfToolOptions } from '../agent/warnings.ts';
import type { Registry } from '../registry/registry.ts';
import { within } from '../tools/within.ts';
import type { Plugin, PluginContext } from './plugin.ts';

type FiberState = SnapshotFrom<typeof fiber>['value'];

interface FiberOptions {
  registries: readonly Registry[];
  logger: Logger;
  setupTimeoutMs: number;
  inspect?: ((event: InspectionEvent) => void) | undefined;
  /** The fiber that holds a service, whatever its state. */
  holderOf: (service: string) => Fiber | undefined;
  /** Its state or its services changed, or it added a tool. */
  onChange: () => void;
}

const LONGEST_CLEAN_UP_MS = 10_000;
const DEFAULT_DRAIN_MS = 5000;

/** A running `fiber` machine and the work of its states: LOADING sets up, UNLOADING cleans up. */
export class Fiber {
  readonly plugin: Plugin;
  readonly services = new Map<string, unknown>();
  /** The fibers whose services this one was given. */
  readonly providers = new Set<Fiber>();
  readonly #options: FiberOptions;
  readonly #actor: Actor<typeof fiber>;
  readonly #lifetime = new AbortController();
  readonly #removers = new Set<() => void>();
  readonly #cleanUps: (() => unknown)[] = [];

  constructor(plugin: Plugin, options: FiberOptions) {
    this.plugin = plugin;
    this.#options = options;
    this.#actor = createActor(fiber, { id: `fiber:${plugin.name}`, inspect: options.inspect }).start();
    let previous = this.state;
    this.#actor.subscribe(({ value }) => {
      const entered = value === previous ? undefined : value;
      previous = value;
      if (entered === 'LOADING') void this.#load();
      if (entered === 'UNLOADING') void this.#unload();
      options.onChange();
    });
  }

  get state(): FiberState {
    return this.#actor.getSnapshot().value;
  }

  get isDisconnected(): boolean {
    return this.state === 'ACTIVE' && this.error !== undefined;
  }

  get error(): string | undefined {
    return this.#actor.getSnapshot().context.error;
  }

  get isOver(): boolean {
    return this.#actor.getSnapshot().status === 'done';
  }

  start(): void {
    this.#actor.send({ type: 'ready' });
  }

  /** No arrow leads from LOADING to UNLOADING, so a set-up in progress is made to fail instead. */
  stop(): void {
    if (this.state === 'LOADING') this.#lifetime.abort(new Error('It was unloaded before it finished.'));
    else if (this.#actor.getSnapshot().can({ type: 'unload' })) this.#actor.send({ type: 'unload' });
  }

  async #load(): Promise<void> {
    const { logger, setupTimeoutMs } = this.#options;
    const { signal } = this.#lifetime;
    const warn = logger.warn.bind(logger);
    const warned = new Set<string>();
    const context: PluginContext = {
      services: this.#takeServices(),
      provide: (name, service) => this.#provide(name, service),
      addTool: (tool, options) => {
        const remove = this.#register((registry) => registry.add(tool, this.plugin.name, options?.disabled));
        warnOfToolOptions([tool], warn, warned);
        warnOfIdleApproval(tool, [], warn);
        this.#options.onChange();
        return remove;
      },
      addInstructions: (text) =>
        this.#register((registry) => registry.addInstructions(text, this.plugin.name)),
      setDisconnected: (cause) => this.#setDisconnected(cause),
      onDispose: (cleanUp) => this.#onDispose(cleanUp),
      signal,
      logger,
    };
    try {
      await within(setupTimeoutMs, () => this.plugin.setup(context), signal);
      signal.throwIfAborted();
    } catch (thrown) {
      const error = `Set-up failed: ${messageOf(thrown)}`;
      if (!signal.aborted) logger.error({ plugin: this.plugin.name, error }, 'A plugin failed to load');
      await this.#undo();
      this.#actor.send({ type: 'fail', error });
      return;
    }
    this.#actor.send({ type: 'loaded' });
  }

  async #unload(): Promise<void> {
    const { registries, logger, setupTimeoutMs } = this.#options;
    const calls = registries.flatMap((registry) => registry.callsOf(this.plugin.name));
    if (calls.length > 0) {
      this.#unregister();
      await within(Math.min(setupTimeoutMs, this.plugin.drainMs ?? DEFAULT_DRAIN_MS), () =>
        Promise.allSettled(calls),
      ).catch(() =>
        logger.warn({ plugin: this.plugin.name }, 'A plugin is unloaded while one of its calls still runs'),
      );
    }
    await this.#undo();
    this.#actor.send({ type: 'cleanedUp' });
  }

  /** Tools go first, so that no call starts on something half dismantled. */
  async #undo(): Promise<void> {
    this.#unregister();
    this.#lifetime.abort();
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await this.#run(cleanUp);
    this.services.clear();
  }

  #unregister(): void {
    for (const remove of this.#removers) remove();
  }

  async #run(cleanUp: () => unknown): Promise<void> {
    const { logger, setupTimeoutMs } = this.#options;
    try {
      await within(Math.min(setupTimeoutMs, LONGEST_CLEAN_UP_MS), cleanUp);
    } catch (error) {
      logger.warn({ plugin: this.plugin.name, error: messageOf(error) }, "A plugin's clean-up failed");
    }
  }

  #takeServices(): Record<string, unknown> {
    const taken = new Map<string, unknown>();
    for (const name of this.plugin.needs ?? []) {
      const provider = this.#options.holderOf(name);
      if (provider) this.providers.add(provider);
      taken.set(name, provider?.services.get(name));
    }
    return Object.fromEntries(taken);
  }

  #provide(name: string, service: unknown): void {
    if (this.#lifetime.signal.aborted) return;
    const holder = this.#options.holderOf(name)?.plugin.name;
    if (holder !== undefined) {
      throw new DetentError(
        'invalid_input',
        `Plugin "${holder}" already provides "${name}". Use another name.`,
      );
    }
    if (this.plugin.provides?.includes(name) === false) {
      throw new DetentError('invalid_input', `Add "${name}" to provides of plugin "${this.plugin.name}".`);
    }
    this.services.set(name, service);
    this.#options.onChange();
  }

  #setDisconnected(cause: string | undefined): void {
    if (!this.isOver && cause !== this.error) this.#actor.send({ type: 'health', error: cause });
  }

  /** Adds something to every agent's registry, or to none. */
  #register(add: (registry: Registry) => () => void): () => void {
    const removers: (() => void)[] = [];
    const remove = (): void => {
      for (const removeOne of removers) removeOne();
      this.#removers.delete(remove);
    };
    // A set-up that was given up on may still be running.
    if (this.#lifetime.signal.aborted || this.state === 'UNLOADING') return remove;
    try {
      for (const registry of this.#options.registries) removers.push(add(registry));
    } catch (error) {
      remove();
      throw error;
    }
    this.#removers.add(remove);
    return remove;
  }

  #onDispose(cleanUp: () => unknown): void {
    if (this.#lifetime.signal.aborted) void this.#run(cleanUp);
    else this.#cleanUps.push(cleanUp);
  }
}
