import { crc32 } from 'node:zlib';
import type { Listener, Notifier } from '../notifier.ts';
import { topic, type Topics } from '../topics.ts';
import type { Database } from './database.ts';

const POLL_MS = 25;
/** Signals are written together, this long after the first, so that they add nothing to a commit. */
const FLUSH_MS = 25;
/** The table keeps the newest signal of each bucket of topics, so it stays small and holds no ids. */
const BUCKETS = 16_384;
const DUE = 'due';

function bucketOf(name: string): number {
  return crc32(name) % BUCKETS;
}

/**
 * Listeners in this process hear a message at once. SQLite cannot call other processes, so they poll the
 * `signals` table, and learn only which topics were signalled.
 */
export class SqliteNotifier implements Notifier {
  readonly #db: Database;
  readonly #topics: Topics;
  readonly #poll: NodeJS.Timeout | undefined;
  readonly #unsent = new Set<number>();
  #flushTimer: NodeJS.Timeout | undefined;
  #stopReminders: (() => void) | undefined;
  #dataVersion = 0;
  /** Of the last signal that was read. */
  #position = 0;

  constructor(db: Database, topics: Topics) {
    this.#db = db;
    this.#topics = topics;
    if (db.isFile) this.#poll = setInterval(() => this.#readSignals(), POLL_MS).unref();
  }

  publish(name: string, message: string): void {
    this.#topics.tell(name, message);
    // Live text is nothing without its message, which the table does not carry.
    if (!this.#db.isFile || name.startsWith(topic.deltas(''))) return;
    this.#unsent.add(bucketOf(name));
    this.#flushTimer ??= setTimeout(() => void this.#flush(), FLUSH_MS);
  }

  subscribe(name: string, listener: Listener): Promise<() => void> {
    return Promise.resolve(this.#topics.add(name, listener));
  }

  remind(): void {
    this.#topics.tell(DUE);
  }

  onReminder(_agents: string[], wake: () => Promise<void>): void {
    this.#stopReminders = this.#topics.add(DUE, () => void wake());
  }

  async close(): Promise<void> {
    clearInterval(this.#poll);
    this.#stopReminders?.();
    if (this.#flushTimer) await this.#flush();
  }

  async #flush(): Promise<void> {
    clearTimeout(this.#flushTimer);
    this.#flushTimer = undefined;
    const buckets = [...this.#unsent];
    this.#unsent.clear();
    const sql = 'INSERT OR REPLACE INTO signals VALUES (NULL, ?)';
    try {
      const positions = await this.#db.write(false, () =>
        buckets.map((bucket) => this.#db.run(sql, bucket).rowId),
      );
      // Unless another process's signals lie unread before them, this one need not read its own.
      if (positions[0] === this.#position + 1) this.#position += positions.length;
    } catch {
      // Signals may be lost, and the next commit reports the fault to its caller.
    }
  }

  #readSignals(): void {
    try {
      const dataVersion = this.#db.pragma('data_version');
      if (dataVersion === this.#dataVersion) return;
      const sql = 'SELECT position, bucket FROM signals WHERE position > ? ORDER BY position';
      const signals = this.#db.all<{ position: number; bucket: number }>(sql, this.#position);
      this.#dataVersion = dataVersion;
      this.#position = signals.at(-1)?.position ?? this.#position;
      const signalled = new Set(signals.map(({ bucket }) => bucket));
      // Any write of another process may have left a session due.
      for (const name of this.#topics.names()) {
        if (name === DUE || signalled.has(bucketOf(name))) this.#topics.tell(name);
      }
    } catch {
      // The next read reports the fault to its caller.
    }
  }
}
