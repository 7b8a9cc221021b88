import { decode, encode } from '../stores/format.ts';
import type { Commit, Connection } from '../stores/store.ts';

/**
 * The part of a fold that grows with the session, and is only ever read by key, such as where a piece of
 * evidence lies. Recent values are in memory. Each checkpoint moves them to the store.
 */
export class Index {
  readonly #store: Connection;
  readonly #sessionId: string;
  readonly #prefix: string;
  readonly #recent = new Map<string, object>();

  constructor(store: Connection, sessionId: string, name: string) {
    this.#store = store;
    this.#sessionId = sessionId;
    this.#prefix = `${name}:`;
  }

  set(key: string, value: object): void {
    this.#recent.set(key, value);
  }

  /** Only what was set since the last checkpoint. A fold cannot wait for the store. */
  peek<Value extends object>(key: string): Value | undefined {
    return this.#recent.get(key) as Value | undefined;
  }

  async get<Value extends object>(key: string): Promise<Value | undefined> {
    const recent = this.#recent.get(key);
    if (recent) return recent as Value;
    const bytes = await this.#store.blob(this.#sessionId, this.#prefix + key);
    const what = `The index entry "${key}" of session "${this.#sessionId}"`;
    return bytes && decode<Value>('index', Buffer.from(bytes).toString(), what);
  }

  flush(): Commit['blobs'] {
    const blobs = [...this.#recent].map(([key, value]) => ({
      key: this.#prefix + key,
      bytes: Buffer.from(encode('index', value)),
    }));
    this.#recent.clear();
    return blobs;
  }
}
