import type { SQLInputValue } from 'node:sqlite';
import type { Counters } from '../../../guardrails/budget.ts';
import { unpack } from '../packing.ts';
import type {
  Commit,
  Connection,
  Listener,
  PageQuery,
  Positioned,
  RunQuery,
  SessionKey,
  StoredRun,
  StoredSession,
} from '../store.ts';
import type { Topics } from '../topics.ts';
import { applyCommit, settingsOf, spentBy } from './commit.ts';
import type { Database } from './database.ts';

/** SQLite has no signals between processes, so each looks this often whether another has written. */
const WATCH_MS = 50;
const DUE = 'due';

const SESSIONS = 'SELECT * FROM sessions JOIN states ON position = session';
const POSITION_OF = '(SELECT position FROM sessions WHERE id = ?)';

interface SessionRow extends Omit<StoredSession, 'tenant' | 'lease'> {
  position: number;
  tenant: string | null;
  holder: string | null;
  lease_until: number | null;
}

interface RunRow {
  position: number;
  id: string;
  row: string;
}

export class SqliteConnection implements Connection {
  readonly kind = 'sqlite';
  readonly #db: Database;
  readonly #topics: Topics;
  readonly #now: () => number;
  readonly #watch: NodeJS.Timeout | undefined;
  #stopReminders: (() => void) | undefined;
  #dataVersion = 0;

  constructor(db: Database, topics: Topics, now: () => number) {
    this.#db = db;
    this.#topics = topics;
    this.#now = now;
    if (db.isFile) this.#watch = setInterval(() => this.#lookForWrites(), WATCH_MS).unref();
  }

  async commit(commit: Commit): Promise<'committed' | 'stale'> {
    const result = await this.#db.write(commit.sync, () => applyCommit(this.#db, commit, this.#now()));
    if (result === 'committed') for (const name of commit.signals) this.publish(name, commit.session.id);
    return result;
  }

  renew({ id }: SessionKey, worker: string, ms: number): Promise<number | undefined> {
    const sql = `UPDATE states SET lease_until = ? WHERE session = ${POSITION_OF} AND holder = ? RETURNING version`;
    return this.#db.write(
      false,
      () => this.#db.get<{ version: number }>(sql, this.#now() + ms, id, worker)?.version,
    );
  }

  delete({ id }: SessionKey, version: number): Promise<boolean> {
    const sql =
      'DELETE FROM sessions WHERE id = ? AND (SELECT version FROM states WHERE session = position) = ?';
    return this.#db.write(false, () => this.#db.run(sql, id, version).changes > 0);
  }

  session(id: string): Promise<StoredSession | undefined> {
    return this.#db.read(() => {
      const row = this.#db.get<SessionRow>(`${SESSIONS} WHERE id = ?`, id);
      return row && this.#toSession(row);
    });
  }

  journal(sessionId: string, after: number, limit: number): Promise<string[]> {
    const sql = `SELECT chunk FROM journal WHERE session = ${POSITION_OF} AND last_id > ? ORDER BY last_id LIMIT ?`;
    return this.#db.read(() =>
      this.#db
        .all<{ chunk: Uint8Array }>(sql, sessionId, after, limit)
        .map(({ chunk }) => unpack(chunk, sessionId)),
    );
  }

  run(id: string): Promise<StoredRun | undefined> {
    return this.#db.read(() => {
      const row = this.#db.get<RunRow>('SELECT id, row FROM runs WHERE id = ?', id);
      return row && this.#toRun(row);
    });
  }

  sessions({ agent, ...page }: PageQuery & { agent?: string }): Promise<Positioned<StoredSession>[]> {
    return this.#page(SESSIONS, 'DESC', page, { 'sessions.agent = ?': agent }, (row: SessionRow) =>
      this.#toSession(row),
    );
  }

  runs({ agent, status, sessionId, ...page }: RunQuery): Promise<Positioned<StoredRun>[]> {
    const filters = { 'agent = ?': agent, 'status = ?': status, [`session = ${POSITION_OF}`]: sessionId };
    return this.#page('SELECT position, id, row FROM runs', 'DESC', page, filters, (row: RunRow) =>
      this.#toRun(row),
    );
  }

  requests(page: PageQuery): Promise<Positioned<string>[]> {
    return this.#page('SELECT position, request AS item FROM requests', 'ASC', page, {}, itemOf);
  }

  feed(page: PageQuery): Promise<Positioned<string>[]> {
    return this.#page('SELECT position, event AS item FROM feed', 'ASC', page, {}, itemOf);
  }

  feedEnd(): Promise<number> {
    return this.#db.read(
      () => this.#db.get<{ end: number | null }>('SELECT max(position) AS end FROM feed')?.end ?? 0,
    );
  }

  due(agent: string, now: number, limit: number): Promise<{ ids: string[]; nextAt?: number }> {
    const states = 'FROM states JOIN sessions ON position = session WHERE states.agent = ?';
    return this.#db.read(() => {
      const abandoned = `SELECT id AS text ${states} AND holder IS NOT NULL AND lease_until <= ? LIMIT ?`;
      const waiting = `${states} AND holder IS NULL AND due_at IS NOT NULL`;
      const overdue = `SELECT id AS text ${waiting} AND due_at <= ? ORDER BY due_at LIMIT ?`;
      const ids = [
        ...this.#texts(abandoned, agent, this.#now(), limit),
        ...this.#texts(overdue, agent, now, limit),
      ];
      const next = `SELECT due_at AS at ${waiting} AND due_at > ? ORDER BY due_at LIMIT 1`;
      return { ids: ids.slice(0, limit), nextAt: this.#db.get<{ at: number }>(next, agent, now)?.at };
    });
  }

  idle(agent: string, before: number, limit: number): Promise<string[]> {
    const sql = `SELECT id AS text FROM states JOIN sessions ON position = session
      WHERE states.agent = ? AND idle_since <= ? ORDER BY idle_since LIMIT ?`;
    return this.#db.read(() => this.#texts(sql, agent, before, limit));
  }

  settings(agent: string): Promise<string> {
    return this.#db.read(() => settingsOf(this.#db, agent));
  }

  setSettings(agent: string, expected: string, next: string): Promise<boolean> {
    return this.#db.write(true, () => {
      if (settingsOf(this.#db, agent) !== expected) return false;
      this.#db.run('INSERT OR REPLACE INTO settings VALUES (?, ?)', agent, next);
      return true;
    });
  }

  spent(owner: Omit<SessionKey, 'id'>, day: string): Promise<Counters> {
    return this.#db.read(() => spentBy(this.#db, owner, day));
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

  close(): Promise<void> {
    clearInterval(this.#watch);
    this.#stopReminders?.();
    this.#db.close();
    return Promise.resolve();
  }

  #lookForWrites(): void {
    try {
      const before = this.#dataVersion;
      this.#dataVersion = this.#db.pragma('data_version');
      if (this.#dataVersion !== before) this.#topics.tellAll();
    } catch {
      // Whoever reads next reports the fault.
    }
  }

  #page<Row extends { position: number }, Item>(
    select: string,
    order: 'ASC' | 'DESC',
    { tenant, cursor, limit }: PageQuery,
    filters: Record<string, string | undefined>,
    toItem: (row: Row) => Item,
  ): Promise<Positioned<Item>[]> {
    const all = {
      ...filters,
      'tenant = ?': tenant,
      [order === 'ASC' ? 'position > ?' : 'position < ?']: cursor,
    };
    const given = Object.entries(all).flatMap(([test, value]) =>
      value === undefined ? [] : [{ test, value }],
    );
    const where = ['TRUE', ...given.map(({ test }) => test)].join(' AND ');
    const sql = `${select} WHERE ${where} ORDER BY position ${order} LIMIT ?`;
    return this.#db.read(() =>
      this.#db
        .all<Row>(sql, ...given.map(({ value }) => value), limit)
        .map((row) => ({ position: row.position, item: toItem(row) })),
    );
  }

  #texts(sql: string, ...values: SQLInputValue[]): string[] {
    return this.#db.all<{ text: string }>(sql, ...values).map(({ text }) => text);
  }

  #toSession(row: SessionRow): StoredSession {
    const { id, agent, tenant, version, profile, snapshot, holder, lease_until } = row;
    const lease =
      holder === null ? undefined : { worker: holder, expired: (lease_until ?? 0) <= this.#now() };
    return { id, agent, tenant: tenant ?? undefined, version, profile, snapshot, lease };
  }

  #toRun({ id, row }: RunRow): StoredRun {
    return {
      row,
      lines: this.#texts('SELECT line AS text FROM receipts WHERE run = ? ORDER BY position', id),
      requests: this.#texts('SELECT request AS text FROM requests WHERE run = ? ORDER BY position', id),
    };
  }
}

function itemOf({ item }: Positioned<string>): string {
  return item;
}
