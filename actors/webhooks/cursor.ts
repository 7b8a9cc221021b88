// An address's place in the feed, and the lease of the worker that serves it. They are one record, so a worker
// that has lost the lease cannot move the cursor.
import type { Services } from '../runs/services.ts';
import { CorruptError, decode, encode } from '../stores/format.ts';
import type { Address } from './address.ts';

interface Progress {
  /** Random, so that the messages of two stores never share an id. */
  stream: string;
  /** Every event up to this position has been delivered, or was not wanted. */
  position: number;
  lease?: { worker: string; until: number };
}

/** A new address starts at the feed's end. */
export async function register({ store, env }: Services, { key }: Address): Promise<void> {
  if ((await store.settings(key)) !== '') return;
  const progress: Progress = { stream: env.id(), position: await store.feedEnd() };
  await store.setSettings(key, '', encode('webhook', progress));
}

function decodeProgress(stored: string, { label }: Address): Progress {
  const what = `The record of webhook ${label}`;
  try {
    return decode<Progress>('webhook', stored, what);
  } catch (error) {
    if (!(error instanceof CorruptError)) throw error;
    throw new CorruptError(what, error, 'Give the webhook a new name to start it afresh.');
  }
}

/** A cursor whose lease this worker holds, and renews until `release`. */
export class Cursor {
  readonly stream: string;
  /** Stored by the next `save`. */
  position: number;

  readonly #services: Services;
  readonly #key: string;
  readonly #lost = new AbortController();
  #stored: string;
  #until = 0;
  #writing: Promise<unknown> = Promise.resolve();
  #stopTimer: (() => void) | undefined;

  /** Nothing while another worker holds the lease. */
  static async take(services: Services, address: Address): Promise<Cursor | undefined> {
    const stored = await services.store.settings(address.key);
    const progress = decodeProgress(stored, address);
    const { lease } = progress;
    if (lease && lease.worker !== services.workerId && lease.until > services.env.now()) return undefined;
    const cursor = new Cursor(services, address.key, stored, progress);
    if (!(await cursor.save())) return undefined;
    cursor.#renewLater();
    return cursor;
  }

  private constructor(services: Services, key: string, stored: string, { stream, position }: Progress) {
    this.#services = services;
    this.#key = key;
    this.#stored = stored;
    this.stream = stream;
    this.position = position;
  }

  /** Aborted once the lease is lost or released. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Goes by the clock too, since a worker that wakes from a freeze has yet to hear of its loss. */
  get isHeld(): boolean {
    return !this.signal.aborted && this.#services.env.now() < this.#until;
  }

  /** Stores the position and renews the lease. False if another worker has taken over. */
  save(): Promise<boolean> {
    const { workerId, leaseMs, env } = this.#services;
    return this.#write({ worker: workerId, until: env.now() + leaseMs });
  }

  /** Lets another worker take over at once. If the store is down, the lease runs out by itself. */
  async release(): Promise<void> {
    this.#stopTimer?.();
    this.#lost.abort();
    await this.#write(undefined).catch(() => {});
  }

  #renewLater(): void {
    const { env, leaseMs } = this.#services;
    if (this.signal.aborted) return;
    this.#stopTimer = env.after(leaseMs / 3, () => {
      this.save().then(
        () => this.#renewLater(),
        () => this.#lost.abort(),
      );
    });
  }

  /** One at a time, since each compare-and-set expects what the last one wrote. */
  #write(lease: Progress['lease']): Promise<boolean> {
    const written = this.#writing.then(async () => {
      const next = encode('webhook', { stream: this.stream, position: this.position, lease });
      const isOurs = await this.#services.store.setSettings(this.#key, this.#stored, next);
      if (isOurs) [this.#stored, this.#until] = [next, lease?.until ?? 0];
      else this.#lost.abort();
      return isOurs;
    });
    this.#writing = written.catch(() => {});
    return written;
  }
}
