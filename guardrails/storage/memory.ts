import type { Storage } from './storage.ts';

/**
 * Storage for one process, and for tests. A restart forgets the day's count and the shadow switch.
 *
 * @example
 * const storage = new MemoryStorage();
 */
export class MemoryStorage implements Storage {
  readonly #values = new Map<string, string>();

  async get(key: string): Promise<string | null> {
    return this.#values.get(key) ?? null;
  }

  async compareAndSet(key: string, expected: string | null, next: string): Promise<boolean> {
    if (this.#values.get(key) !== (expected ?? undefined)) return false;
    this.#values.set(key, next);
    return true;
  }
}
