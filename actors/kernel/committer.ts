import { commitAfter } from '../journal/chunks.ts';
import type { Commit } from '../stores/store.ts';
import type { Services, Types } from './program.ts';

type Dependencies = Pick<Services<Types>, 'store' | 'onCommit'>;

interface Listener<Sent> {
  /** Called once for each commit that landed, as soon as that is known. */
  landed(sent: Sent): void;
  /** Follows `landed` when the store's reply was lost, and the journal had to tell. Others may have committed since. */
  landedWithoutReply(): void;
}

/** Sends one session's commits, one at a time, and finds out what became of each. */
export class Committer<Sent extends { id: string; commit: Commit }> {
  readonly #services: Dependencies;
  readonly #listener: Listener<Sent>;
  #unconfirmed: Sent | undefined;

  constructor(services: Dependencies, listener: Listener<Sent>) {
    this.#services = services;
    this.#listener = listener;
  }

  /** Nobody knows whether the last commit landed. Nothing may be sent until `confirm` has found out. */
  get isUnconfirmed(): boolean {
    return this.#unconfirmed !== undefined;
  }

  /** A lost race is no error: `landed` is not called, and the caller reloads and tries again. */
  async send(sent: Sent): Promise<void> {
    const startedAt = performance.now();
    let failure: unknown;
    const result = await this.#services.store.commit(sent.commit).catch((error: unknown) => {
      failure = error;
      return 'failed' as const;
    });
    this.#services.onCommit(result, performance.now() - startedAt);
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
    const winner = await commitAfter(this.#services.store, session.id, expectedVersion);
    this.#unconfirmed = undefined;
    if (winner !== sent.id) return false;
    this.#listener.landed(sent);
    this.#listener.landedWithoutReply();
    return true;
  }

  giveUp(): void {
    this.#unconfirmed = undefined;
  }
}
