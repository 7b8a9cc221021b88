import type { Services, Types } from './program.ts';

type Terms = Pick<Services<Types>, 'env' | 'leaseMs'>;

export interface Instant {
  wall: number;
  monotonic: number;
}

/** What this worker believes of its lease on one session. The store has the last word, at each commit. */
export class Lease {
  readonly #terms: Terms;
  /** When its last extension was sent, not answered, so that it never seems younger than it is. */
  #extendedAt: Instant | undefined;

  constructor(terms: Terms) {
    this.#terms = terms;
  }

  get isHeld(): boolean {
    return this.#extendedAt !== undefined;
  }

  get needsRenewal(): boolean {
    return this.#ageMs >= this.#terms.leaseMs / 4;
  }

  /** So much of it is left that a write may start without asking the store. */
  get isFresh(): boolean {
    return this.#ageMs < this.#terms.leaseMs / 2;
  }

  now(): Instant {
    const { now, monotonic = now } = this.#terms.env;
    return { wall: now(), monotonic: monotonic() };
  }

  hold(sentAt: Instant): void {
    this.#extendedAt = sentAt;
  }

  drop(): void {
    this.#extendedAt = undefined;
  }

  /** Notes the store's answer to a renewal. A lease that was dropped meanwhile stays dropped. */
  renewed(sentAt: Instant): void {
    if (this.isHeld) this.#extendedAt = sentAt;
  }

  /** The wall clock can be set back, and the monotonic one stands still while the machine sleeps. */
  get #ageMs(): number {
    const [now, since] = [this.now(), this.#extendedAt];
    return since ? Math.max(now.monotonic - since.monotonic, now.wall - since.wall) : Infinity;
  }
}
