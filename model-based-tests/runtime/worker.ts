import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Runtime } from '../../actors/api/runtime.ts';
import type { Environment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { Freezable } from '../../actors/testing/freezable.ts';
import type { Commit, Connection } from '../../actors/stores/store.ts';
import { TIMEOUT_MS } from '../tree/vocabulary.ts';
import { agentOn } from './agent.ts';
import { RESERVATION, reserves, spendTheRest } from './rival.ts';
import type { World } from './world.ts';

export const LEASE_MS = 1000;

/** One process with the real runtime in it. It can be stopped dead between any two steps. */
export class Worker extends Freezable {
  runtime!: Runtime;
  holdsLease = false;
  /** The crash point at which it stopped, if it did at one. */
  diedAt: string | undefined;
  readonly #world: World;

  constructor(world: World) {
    super();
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

  /** A crash point. */
  async pass(place: string): Promise<void> {
    if (this.#world.strikes(this, place)) {
      this.diedAt = place;
      this.freeze();
    }
    await this.thawed;
  }

  #environment(): Environment {
    const { clock } = this.#world;
    return {
      now: () => clock.now,
      after: this.timersOn(clock),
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
    return this.connectionTo(real, {
      commit: (commit) => this.#commit(real, commit),
      onUse: () => this.#world.activity++,
      onPublish: (_topic, message) => {
        if (message.includes('"text.delta"')) this.#world.history.push({ type: 'streamed' });
      },
    });
  }
}
