import { commitAfter } from '../journal/chunks.ts';
import type { Commit } from '../stores/store.ts';
import { observe, type Services } from '../runs/services.ts';

interface Listener<Sent> {
  /** Called once for each commit that landed, as soon as that is known. */
  stored(sent: Sent): void;
  /** Follows `stored` when only the journal could tell. Others may have committed since. */
  storedAfterAll(): void;
}

/** Sends one session's commits, one at a time, and finds out what became of each. */
export class Committer<Sent extends { id: string; commit: Commit }> {
  readonly #services: Services;
  readonly #listener: Listener<Sent>;
  #unconfirmed: Sent | undefined;

  constructor(services: Services, listener: Listener<Sent>) {
    this.#services = services;
    this.#listener = listener;
  }

  /** The store has yet to tell the last commit's fate. Nothing may be sent until `confirm` has learnt it. */
  get isInDoubt(): boolean {
    return this.#unconfirmed !== undefined;
  }

  /** A lost race is no error: the listener just hears nothing. */
  async send(sent: Sent): Promise<void> {
    const startedAt = performance.now();
    let failure: unknown;
    const result = await this.#services.store.commit(sent.commit).catch((error: unknown) => {
      failure = error;
      return 'failed' as const;
    });
    observe(this.#services, { type: 'commit', result, durationMs: performance.now() - startedAt });
    if (result === 'committed') return this.#listener.stored(sent);
    // An error may be only a lost reply, and `stale` the answer to a command that the client sent twice.
    this.#unconfirmed = sent;
    const hasLanded = await this.confirm();
    if (failure && !hasLanded) throw failure;
  }

  /** Reads from the journal whether the commit in doubt landed. If the read fails, the doubt stays. */
  async confirm(): Promise<boolean> {
    const sent = this.#unconfirmed;
    if (!sent) return false;
    const { session, expectedVersion } = sent.commit;
    const winner = await commitAfter(this.#services.store, session.id, expectedVersion);
    this.#unconfirmed = undefined;
    if (winner !== sent.id) return false;
    this.#listener.stored(sent);
    this.#listener.storedAfterAll();
    return true;
  }

  giveUp(): void {
    this.#unconfirmed = undefined;
  }
}
