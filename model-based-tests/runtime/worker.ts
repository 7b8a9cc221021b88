import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Runtime } from '../../actors/api/runtime.ts';
import type { Environment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import type { Listener } from '../../actors/stores/notifier.ts';
import type { Commit, Connection } from '../../actors/stores/store.ts';
import { TIMEOUT_MS } from '../tree/vocabulary.ts';
import { agentOn } from './agent.ts';
import { RESERVATION, reserves, spendTheRest } from './rival.ts';
import type { World } from './world.ts';

export const LEASE_MS = 1000;

/** One process with the real runtime in it. It can be stopped dead between any two steps. */
export class Worker {
  runtime!: Runtime;
  holdsLease = false;
  /** The crash point at which it stopped, if it did at one. */
  diedAt: string | undefined;
  readonly #world: World;
  #frozen: { promise: Promise<void>; resolve: () => void } | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  async start(concurrency?: number): Promise<void> {
    const world = this.#world;
    function log(fields: object, message: string): void {
      // The moves make tools throw on purpose. Any other warning is a fault of the runtime.
      if (message === 'A tool threw.') return;
      world.history.push({ type: 'logged', message: `${message} ${JSON.stringify(fields)}` });
    }
    this.runtime = await createRuntimeIn(this.#environment(), {
      agents: [agentOn(world, this)],
      store: { ...world.store, connect: async (options) => this.#wrap(await world.store.connect(options)) },
      leaseMs: LEASE_MS,
      concurrency,
      limits: { toolTimeoutMs: TIMEOUT_MS },
      logger: { info() {}, warn: log, error: log },
      inspect: world.inspect,
    });
  }

  get isFrozen(): boolean {
    return this.#frozen !== undefined;
  }

  /** Nothing that it does reaches the world from now on, which cannot be told from `kill -9`. */
  freeze(): void {
    this.#frozen ??= Promise.withResolvers();
  }

  thaw(): void {
    this.#frozen?.resolve();
    this.#frozen = undefined;
  }

  /** A crash point. */
  async pass(place: string): Promise<void> {
    if (this.#world.strikes(this, place)) {
      this.diedAt = place;
      this.freeze();
    }
    await this.#frozen?.promise;
  }

  #environment(): Environment {
    const { clock } = this.#world;
    return {
      now: () => clock.now,
      after: (ms, ring) =>
        clock.after(ms, () => (this.#frozen ? void this.#frozen.promise.then(ring) : ring())),
      random: () => 0,
      id: () => this.#world.nextId(),
      isForgetful: true,
    };
  }

  async #commit(real: Connection, commit: Commit): Promise<'committed' | 'stale'> {
    // A real store takes a while, and whatever does not wait for it gets ahead.
    await nextTurn();
    await this.pass('before a commit');
    if (reserves(commit) && this.#world.strikes(this, RESERVATION)) {
      this.#world.history.push({ type: 'outspent' });
      await spendTheRest(real, commit);
    }
    const result = await real.commit(commit);
    if (result === 'stale') return result;
    if (commit.lease) this.holdsLease = commit.lease.ms > 0;
    await this.#world.noteCommit(real, commit);
    await this.pass('after a commit');
    return result;
  }

  #wrap(real: Connection): Connection {
    const unlessFrozen =
      (listener: Listener): Listener =>
      (message) =>
        this.isFrozen || listener(message);
    const immediate: Partial<Connection> = {
      kind: real.kind,
      notifier: {
        remind: (...args) => real.notifier.remind(...args),
        subscribe: (topic, listener) => real.notifier.subscribe(topic, unlessFrozen(listener)),
        onReminder: (agents, wake) =>
          real.notifier.onReminder(agents, async (id) => (this.isFrozen ? undefined : wake(id))),
        publish: (topic, message) => {
          if (message.includes('"text.delta"')) this.#world.history.push({ type: 'streamed' });
          real.notifier.publish(topic, message);
        },
      },
    };
    return new Proxy(real, {
      get: (_, name: keyof Connection) => {
        if (name in immediate || !(name in real)) return immediate[name];
        return async (...args: [never]) => {
          await this.#frozen?.promise;
          this.#world.activity++;
          const method = real[name] as (...given: unknown[]) => unknown;
          const result = await (name === 'commit' ? this.#commit(real, ...args) : method.apply(real, args));
          this.#world.activity++;
          await this.#frozen?.promise;
          return result;
        };
      },
    });
  }
}
