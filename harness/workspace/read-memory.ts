import type { Place } from './boundary.ts';
import { digestOf } from './files.ts';

const MAX_ENTRIES = 20_000;

/** What each session last saw of each file, in this process. The oldest entries are forgotten. */
export class ReadMemory {
  readonly #digests = new Map<string, string>();
  readonly #capacity: number;

  constructor(capacity = MAX_ENTRIES) {
    this.#capacity = capacity;
  }

  remember(sessionId: string, place: Place, bytes: Buffer): void {
    const key = keyOf(sessionId, place);
    this.#digests.delete(key);
    this.#digests.set(key, digestOf(bytes));
    const [oldest = key] = this.#digests.keys();
    if (this.#digests.size > this.#capacity) this.#digests.delete(oldest);
  }

  forget(sessionId: string, place: Place): void {
    this.#digests.delete(keyOf(sessionId, place));
  }

  compare(sessionId: string, place: Place, bytes: Buffer | undefined): 'same' | 'changed' | 'unseen' {
    const seen = this.#digests.get(keyOf(sessionId, place));
    if (seen === undefined) return 'unseen';
    return bytes && digestOf(bytes) === seen ? 'same' : 'changed';
  }
}

function keyOf(sessionId: string, { real }: Place): string {
  return `${real}\0${sessionId}`;
}
