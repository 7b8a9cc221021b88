import type { Listener, Notifier } from '../notifier.ts';
import type { Topics } from '../topics.ts';
import type { Database } from './database.ts';

/** SQLite has no signals between processes, so each polls this often for another's writes. */
const POLL_MS = 50;
const DUE = 'due';

export class SqliteNotifier implements Notifier {
  readonly #db: Database;
  readonly #topics: Topics;
  readonly #poll: NodeJS.Timeout | undefined;
  #stopReminders: (() => void) | undefined;
  #dataVersion = 0;

  constructor(db: Database, topics: Topics) {
    this.#db = db;
    this.#topics = topics;
    if (db.isFile) this.#poll = setInterval(() => this.#lookForWrites(), POLL_MS).unref();
  }

  publish(topic: string, message: string): void {
    this.#topics.tell(topic, message);
  }

  subscribe(topic: string, listener: Listener): Promise<() => void> {
    return Promise.resolve(this.#topics.add(topic, listener));
  }

  remind(): void {
    this.#topics.tell(DUE);
  }

  onReminder(_agents: string[], wake: () => Promise<void>): void {
    this.#stopReminders = this.#topics.add(DUE, () => void wake());
  }

  close(): void {
    clearInterval(this.#poll);
    this.#stopReminders?.();
  }

  #lookForWrites(): void {
    try {
      const before = this.#dataVersion;
      this.#dataVersion = this.#db.pragma('data_version');
      if (this.#dataVersion !== before) this.#topics.tellAll();
    } catch {
      // The next read reports the fault to its caller.
    }
  }
}
