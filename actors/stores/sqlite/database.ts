import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type SQLInputValue, type StatementSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { DetentError, messageOf } from '../../../guardrails/errors.ts';
import { FORMAT, refuseNewer, refuseOlder } from '../format.ts';
import { flushGroups } from './group-commit.ts';
import { MIGRATIONS } from './schema.ts';

/** "DTNT". It tells Detent's files from those of other programs. */
const APPLICATION_ID = 0x44544e54;
/** SQLite waits for a lock on the event loop, so it waits briefly, and the longer wait is ours. */
const BLOCKING_WAIT_MS = 20;
const LOCK_WAIT_MS = 2000;
/** Deletes come in bursts, and emptying the log syncs the disk, so it is done this long after the first. */
const SCRUB_DELAY_MS = 1000;
/** VACUUM locks out other processes while it rewrites the file, and this much takes well under `LOCK_WAIT_MS`. */
const VACUUM_MAX_BYTES = 64 * 1024 * 1024;
const SQLITE_BUSY = 5;

function isBusy(error: unknown): boolean {
  return error instanceof Error && 'errcode' in error && (Number(error.errcode) & 0xff) === SQLITE_BUSY;
}

/** Runs `work`, again while another process has the lock, and turns SQLite's errors into Detent's. */
async function patiently<Result>(path: string, work: () => Result): Promise<Result> {
  const giveUpAt = performance.now() + LOCK_WAIT_MS;
  for (;;) {
    try {
      return work();
    } catch (error) {
      if (error instanceof DetentError) throw error;
      if (!isBusy(error) || performance.now() >= giveUpAt) {
        const remedy =
          'Check that it is a database, that it can be written, that the disk has room, and that no other program locks it.';
        throw new DetentError('store_unavailable', `Cannot use ${path}: ${messageOf(error)}. ${remedy}`, {
          cause: error,
        });
      }
    }
    await sleep(BLOCKING_WAIT_MS);
  }
}

/** One open SQLite file, with its prepared statements. */
export class Database {
  readonly #path: string;
  readonly #db: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #syncs = false;
  #isLockedOut = false;
  #hasErased = false;
  /** Set while the write-ahead log may hold deleted text. */
  #scrubTimer: NodeJS.Timeout | undefined;

  private constructor(path: string) {
    this.#path = path;
    if (this.isFile) {
      mkdirSync(dirname(path), { recursive: true });
      // It will hold whole conversations, so only its owner may read it.
      try {
        closeSync(openSync(path, 'wx', 0o600));
      } catch {
        // It exists, or SQLite will say why it cannot.
      }
    }
    this.#db = new DatabaseSync(path);
    this.#db.exec(`PRAGMA busy_timeout = ${BLOCKING_WAIT_MS}`);
  }

  static async open(path: string, { keepsFormat = false } = {}): Promise<Database> {
    const database = await patiently(path, () => new Database(path));
    try {
      await patiently(path, () => database.#prepareFile(keepsFormat));
    } catch (error) {
      database.#db.close();
      throw error;
    }
    return database;
  }

  get isFile(): boolean {
    return this.#path !== ':memory:';
  }

  read<Result>(work: () => Result): Promise<Result> {
    // Reads never yield to the event loop, so a caller that polls would keep a waiting commit out for ever.
    flushGroups();
    return patiently(this.#path, () => this.#transaction('BEGIN', work));
  }

  /** Every commit survives the death of the process. One with `sync` survives a power cut too. */
  write<Result>(sync: boolean, work: () => Result): Promise<Result> {
    return patiently(this.#path, () => {
      if (sync !== this.#syncs) this.#db.exec(`PRAGMA synchronous = ${sync ? 'FULL' : 'NORMAL'}`);
      this.#syncs = sync;
      try {
        const result = this.#transaction('BEGIN IMMEDIATE', work);
        this.#noteLock(false);
        return result;
      } catch (error) {
        this.#noteLock(isBusy(error));
        throw error;
      }
    });
  }

  /** A write that deletes. SQLite zeroes what it frees, but the log has older copies until it is emptied. */
  async erase(work: () => boolean): Promise<boolean> {
    const isErased = await this.write(false, work);
    if (isErased && this.isFile) {
      this.#hasErased = true;
      this.#scrubTimer ??= setInterval(() => this.#scrub(), SCRUB_DELAY_MS).unref();
    }
    return isErased;
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.#statement(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#statement(sql).all(...values) as Row[];
  }

  iterate<Row>(sql: string, ...values: SQLInputValue[]): IteratorObject<Row> {
    return this.#statement(sql).iterate(...values) as IteratorObject<Row>;
  }

  run(sql: string, ...values: SQLInputValue[]): { changes: number; rowId: number } {
    const { changes, lastInsertRowid } = this.#statement(sql).run(...values);
    return { changes: Number(changes), rowId: Number(lastInsertRowid) };
  }

  pragma(name: 'application_id' | 'user_version' | 'data_version' | 'page_count' | 'page_size'): number {
    return this.get<Record<string, number>>(`PRAGMA ${name}`)?.[name] ?? 0;
  }

  async close(): Promise<void> {
    if (this.#hasErased) {
      // The delete has committed, so a lock or a full disk here is no reason to fail.
      await patiently(this.#path, () => this.#vacuum()).catch(() => {});
      const giveUpAt = performance.now() + LOCK_WAIT_MS;
      while (!this.#scrub() && performance.now() < giveUpAt) await sleep(BLOCKING_WAIT_MS);
    }
    clearInterval(this.#scrubTimer);
    if (this.isFile) this.#db.close();
  }

  /** `secure_delete` misses the fragments that a row can leave behind when SQLite moves it to another page. */
  #vacuum(): void {
    if (this.pragma('page_count') * this.pragma('page_size') <= VACUUM_MAX_BYTES) this.#db.exec('VACUUM');
  }

  /** Moves the log into the file and empties it. That cannot finish while another process is in a transaction. */
  #scrub(): boolean {
    try {
      if (this.get<{ busy: number }>('PRAGMA wal_checkpoint(TRUNCATE)')?.busy) return false;
    } catch {
      return false;
    }
    clearInterval(this.#scrubTimer);
    this.#scrubTimer = undefined;
    return true;
  }

  /** Once one write has waited in vain, the others do not block the event loop to learn the same. */
  #noteLock(isLockedOut: boolean): void {
    if (isLockedOut === this.#isLockedOut) return;
    this.#isLockedOut = isLockedOut;
    this.#db.exec(`PRAGMA busy_timeout = ${isLockedOut ? 0 : BLOCKING_WAIT_MS}`);
  }

  #prepareFile(keepsFormat: boolean): void {
    const format = this.#transaction('BEGIN', () => this.#format());
    if (keepsFormat) refuseOlder(format, this.#path);
    // A commit changes a little in each of a few pages, and the log takes whole pages.
    if (format === 0) this.#db.exec('PRAGMA page_size = 1024');
    this.#db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON');
    // Always on, since every rewritten row frees a copy of its text that a later delete could not reach.
    this.#db.exec('PRAGMA secure_delete = ON');
    // Each checkpoint syncs twice, on the event loop. This lets the log grow to 4 MB between two.
    this.#db.exec('PRAGMA wal_autocheckpoint = 4000');
    if (format === FORMAT) return;
    this.#transaction('BEGIN IMMEDIATE', () => {
      // Read again under the write lock, since another process may have migrated the file meanwhile.
      for (const migration of MIGRATIONS.slice(this.#format())) this.#db.exec(migration);
      this.#db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT}`);
    });
  }

  /** 0 for an empty file. It throws for a newer format, and for another program's database. */
  #format(): number {
    if (this.pragma('application_id') === APPLICATION_ID) {
      const format = this.pragma('user_version');
      refuseNewer(format, this.#path);
      return format;
    }
    if (!this.get('SELECT 1 FROM sqlite_schema')) return 0;
    throw new DetentError(
      'unsupported_format',
      `${this.#path} is another program's database, and was left untouched. Give Detent a file of its own.`,
    );
  }

  #transaction<Result>(begin: string, work: () => Result): Result {
    this.run(begin);
    try {
      const result = work();
      this.run('COMMIT');
      return result;
    } catch (error) {
      try {
        this.run('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has rolled back by itself.
      }
      throw error;
    }
  }

  #statement(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.#db.prepare(sql)));
    return statement;
  }
}
