import { commitAfter } from '../journal/chunks.ts';
import type { Commit } from '../stores/store.ts';
import type { Services, Types } from './program.ts';

type Wire = Pick<Services<Types>, 'store' | 'onCommit'>;

interface Listener<Sent> {
  /** Called once for each commit that landed, as soon as that is known. */
  landed(sent: Sent): void;
  /** Follows `landed` when the store's reply was lost, and the journal had to tell. Others may have committed since. */
  landedUnheard(): void;
}

/** Sends one session's commits, one at a time, and finds out what became of each. */
export class Committer<Sent extends { id: string; commit: Commit }> {
  readonly #wire: Wire;
  readonly #listener: Listener<Sent>;
  #unconfirmed: Sent | undefined;

  constructor(wire: Wire, listener: Listener<Sent>) {
    this.#wire = wire;
    this.#listener = listener;
  }

  /** Nobody knows whether the last commit landed. Nothing may be sent until `confirm` has found out. */
  get isInDoubt(): boolean {
    return this.#unconfirmed !== undefined;
  }

  /** A lost race is no error: the listener just hears nothing. */
  async send(sent: Sent): Promise<void> {
    const startedAt = performance.now();
    let failure: unknown;
    const result = await this.#wire.store.commit(sent.commit).catch((error: unknown) => {
      failure = error;
      return 'failed' as const;
    });
    this.#wire.onCommit(result, performance.now() - startedAt);
    if (result === 'committed') return this.#listener.landed(sent);
    // An error may be only a lost reply. `stale` may answer a second copy that the client library sent.
    this.#unconfirmed = sent;
    const hasLanded = await this.confirm();
    if (failure && !hasLanded) throw failure;
  }

  /** Reads from the journal whether the commit in doubt landed. If the read fails, it stays in doubt. */
  async confirm(): Promise<boolean> {
    const sent = this.#unconfirmed;
    if (!sent) return false;
    const { session, expectedVersion } = sent.commit;
    const winner = await commitAfter(this.#wire.store, session.id, expectedVersion);
    this.#unconfirmed = undefined;
    if (winner !== sent.id) return false;
    this.#listener.landed(sent);
    this.#listener.landedUnheard();
    return true;
  }

  giveUp(): void {
    this.#unconfirmed = undefined;
  }
}
