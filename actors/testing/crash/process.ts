import type { Environment } from '../../environment.ts';
import type { Connection, Store } from '../../stores/store.ts';
import type { Clock } from '../clock.ts';
import { Freezable } from '../freezable.ts';

export const LEASE_MS = 1000;

export interface Host {
  clock: Clock;
  id: () => string;
  connect: Store['connect'];
  onUse: () => void;
}

type Commit = (
  process: Process,
  real: Connection,
  ...args: Parameters<Connection['commit']>
) => ReturnType<Connection['commit']>;

/** What one runtime is given in place of the real clock and the real store. */
export class Process extends Freezable {
  readonly env: Environment;
  readonly store: Store;
  readonly #timeouts = new Set<object>();

  constructor({ clock, id, connect, onUse }: Host, commit: Commit) {
    super();
    const after = this.timersOn(clock);
    this.env = {
      now: () => clock.now,
      random: () => 0,
      id,
      isForgetful: true,
      after: (ms, ring) => {
        const stop = after(ms, () => (this.#timeouts.delete(stop), ring()));
        if (ms > LEASE_MS) this.#timeouts.add(stop);
        return () => (this.#timeouts.delete(stop), stop());
      },
    };
    this.store = {
      kind: 'sqlite',
      connect: async (options) => {
        const real = await connect(options);
        return this.connectionTo(real, { onUse, commit: (given) => commit(this, real, given) });
      },
    };
  }

  /** A running effect holds a timer for its timeout. Heartbeats and sweeps set only short ones. */
  get hasEffects(): boolean {
    return this.#timeouts.size > 0;
  }
}
