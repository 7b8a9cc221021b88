/**
 * Where `guardExecute` keeps the day's count and the shadow switch.
 *
 * @example
 * const storage: Storage = {
 *   get: (key) => kv.read(key),
 *   compareAndSet: (key, expected, next) => kv.writeIf(key, expected, next),
 * };
 */
export interface Storage {
  /** The stored text, or `null` if the key is absent. */
  get(key: string): Promise<string | null>;
  /** In one atomic step, stores `next` if the key still holds `expected`, and says whether it did. */
  compareAndSet(key: string, expected: string | null, next: string): Promise<boolean>;
}
