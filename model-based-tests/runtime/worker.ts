import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Runtime } from '../../actors/api/runtime.ts';
import type { Environment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { Freezable } from '../../actors/testing/freezable.ts';
import type { Commit, Connection } from '../../actors/stores/store.ts';
import { topic as topics } from '../../actors/stores/topics.ts';
import { LEASE_MS, SESSION, TIMEOUT_MS } from '../tree/vocabulary.ts';
import { agentOn } from './agent.ts';
import { RESERVATION, reserves, spendTheRest } from './rival.ts';
import type { Worker, World } from './world.ts';

/** The real runtime, behind a store and a clock that a freeze cuts it off from. */
export class FreezableWorker extends Freezable implements Worker {
  runtime!: Runtime;
  readonly leases = new Set<string>();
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
    if (commit.lease) this.leases[commit.lease.ms > 0 ? 'add' : 'delete'](commit.session.id);
    await this.#world.noteCommit(real, commit);
    await this.pass('after a commit');
    return result;
  }

  #wrap(real: Connection): Connection {
    return this.connectionTo(real, {
      commit: (commit) => this.#commit(real, commit),
      onUse: () => this.#world.activity++,
      onPublish: (topic, message) => {
        const inChild = topic !== topics.deltas(SESSION) || undefined;
        if (message.includes('"text.delta"')) this.#world.history.push({ type: 'streamed', inChild });
      },
    });
  }
}
