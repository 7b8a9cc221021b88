import type { Services } from '../runs/services.ts';

/** What this worker believes of its lease on one session. The store has the last word, at each commit. */
export class Lease {
  readonly #services: Services;
  /** When its last extension was sent, not answered, so that it never seems younger than it is. */
  #extendedAt: number | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  get isHeld(): boolean {
    return this.#extendedAt !== undefined;
  }

  get needsRenewal(): boolean {
    return this.#ageMs >= this.#services.leaseMs / 4;
  }

  /** So much of it is left that a tool may start without asking the store. */
  get isFresh(): boolean {
    return this.#ageMs < this.#services.leaseMs / 2;
  }

  hold(sentAt: number): void {
    this.#extendedAt = sentAt;
  }

  drop(): void {
    this.#extendedAt = undefined;
  }

  /** Notes the store's answer to a renewal. A lease that was dropped meanwhile stays dropped. */
  renewed(sentAt: number): void {
    if (this.isHeld) this.#extendedAt = sentAt;
  }

  get #ageMs(): number {
    return this.#services.env.now() - (this.#extendedAt ?? -Infinity);
  }
}
