import type { SQLInputValue } from 'node:sqlite';
import type { Counters } from '../../../guardrails/budget.ts';
import { unpack } from '../packing.ts';
import { takePage } from '../pages.ts';
import type {
  Commit,
  Connection,
  Due,
  Mail,
  PageQuery,
  Positioned,
  RunQuery,
  SessionKey,
  StoredRun,
  StoredSession,
} from '../store.ts';
import type { Topics } from '../topics.ts';
import { applyCommit, deliver, HAS_MAIL, settingsOf, type Signal, spentBy, writeSettings } from './commit.ts';
import type { Database } from './database.ts';
import { GroupCommit } from './group-commit.ts';
import { SqliteNotifier } from './notifier.ts';
import { due } from './ready.ts';

/** More than the usual commit writes, since a smaller write can still fit on a disk that is too full for one. */
const PROBE_BYTES = 32 * 1024;

const SESSIONS = `SELECT *, ${HAS_MAIL} AS has_mail FROM sessions JOIN states ON position = session`;
const POSITION_OF = '(SELECT position FROM sessions WHERE id = ?)';

interface SessionRow extends Omit<StoredSession, 'tenant' | 'lease' | 'hasMail'> {
  position: number;
  tenant: string | null;
  holder: string | null;
  lease_until: number | null;
  has_mail: 0 | 1;
}

interface RunRow {
  position: number;
  id: string;
  row: string;
}

export class SqliteConnection implements Connection {
  readonly kind = 'sqlite';
  readonly notifier: SqliteNotifier;
  readonly #db: Database;
  readonly #commits: GroupCommit;
  readonly #now: () => number;

  constructor(db: Database, topics: Topics, now: () => number) {
    this.notifier = new SqliteNotifier(db, topics);
    this.#db = db;
    this.#commits = new GroupCommit(db);
    this.#now = now;
  }

  async commit(commit: Commit): Promise<'committed' | 'stale'> {
    const apply = (): Signal[] | 'stale' => applyCommit(this.#db, commit, this.#now());
    return this.#publish(await this.#commits.write(commit.session.id, commit.sync, apply)) ?? 'committed';
  }

  renew({ id }: SessionKey, worker: string, ms: number): ReturnType<Connection['renew']> {
    const sql = `UPDATE states SET lease_until = ? WHERE session = ${POSITION_OF} AND holder = ?
      RETURNING version, ${HAS_MAIL} AS has_mail`;
    return this.#db.write(false, () => {
      const row = this.#db.get<Pick<SessionRow, 'version' | 'has_mail'>>(sql, this.#now() + ms, id, worker);
      return row && { version: row.version, hasMail: row.has_mail === 1 };
    });
  }

  async post(sessionId: string, mail: Mail, capacity: number): Promise<'posted' | 'full' | 'missing'> {
    const result = await this.#db.write(true, () => deliver(this.#db, sessionId, mail, capacity));
    return this.#publish(result) ?? 'posted';
  }

  delete({ id }: SessionKey, version: number): Promise<boolean> {
    const sql =
      'DELETE FROM sessions WHERE id = ? AND (SELECT version FROM states WHERE session = position) = ?';
    return this.#db.erase(() => this.#db.run(sql, id, version).changes > 0);
  }

  session(id: string): Promise<StoredSession | undefined> {
    return this.#db.read(() => {
      const row = this.#db.get<SessionRow>(`${SESSIONS} WHERE id = ?`, id);
      return row && this.#toSession(row);
    });
  }

  inbox(sessionId: string): Promise<Mail[]> {
    const sql = `SELECT id, body FROM inbox WHERE session = ${POSITION_OF} ORDER BY position`;
    return this.#db.read(() =>
      takePage(this.#db.iterate<Mail>(sql, sessionId), ({ body }) => body).map((row) => ({ ...row })),
    );
  }

  blob(sessionId: string, key: string): Promise<Uint8Array | undefined> {
    const sql = `SELECT bytes FROM blobs WHERE session = ${POSITION_OF} AND key = ?`;
    return this.#db.read(() => this.#db.get<{ bytes: Uint8Array }>(sql, sessionId, key)?.bytes);
  }

  journal(sessionId: string, after: number, limit: number): ReturnType<Connection['journal']> {
    const following = `FROM journal WHERE session = ${POSITION_OF} AND last_id > ?`;
    const sql = `SELECT last_id, chunk ${following} ORDER BY last_id LIMIT ?`;
    return this.#db.read(() => {
      const rows = this.#db.iterate<{ last_id: number; chunk: Uint8Array }>(sql, sessionId, after, limit);
      const unpacked = rows.map((row) => ({ lastId: row.last_id, text: unpack(row.chunk, sessionId) }));
      const page = takePage(unpacked, ({ text }) => text);
      const isEnd = !this.#db.get(`SELECT 1 ${following}`, sessionId, page.at(-1)?.lastId ?? after);
      return { chunks: page.map(({ text }) => text), isEnd };
    });
  }

  run(id: string): Promise<StoredRun | undefined> {
    return this.#db.read(() => {
      const row = this.#db.get<RunRow>('SELECT id, row FROM runs WHERE id = ?', id);
      return row && this.#toRun(row);
    });
  }

  sessions({ agent, ...page }: PageQuery & { agent?: string }): Promise<Positioned<StoredSession>[]> {
    const filters = { 'sessions.agent = ?': agent, 'version > ?': 0 };
    return this.#page(SESSIONS, 'DESC', page, filters, (row: SessionRow) => this.#toSession(row));
  }

  runs({ agent, status, sessionId, tag, ...page }: RunQuery): Promise<Positioned<StoredRun>[]> {
    const filters = {
      'agent = ?': agent,
      'status = ?': status,
      [`session = ${POSITION_OF}`]: sessionId,
      'tag = ?': tag,
    };
    return this.#page(
      `SELECT position, id, row FROM ${runsFrom(sessionId, tag)}`,
      'DESC',
      page,
      filters,
      (row: RunRow) => this.#toRun(row),
    );
  }

  requests(page: PageQuery): Promise<Positioned<string>[]> {
    return this.#page('SELECT position, request AS item FROM requests', 'ASC', page, {}, itemOf);
  }

  requestCount(tenant: string | undefined): Promise<number> {
    const [where, ...values] = tenant === undefined ? [''] : ['WHERE tenant = ?', tenant];
    const sql = `SELECT sum(open) AS count FROM request_counts ${where}`;
    return this.#db.read(() => this.#db.get<{ count: number }>(sql, ...values)?.count ?? 0);
  }

  feed(page: PageQuery): Promise<Positioned<string>[]> {
    return this.#page('SELECT position, event AS item FROM feed', 'ASC', page, {}, itemOf);
  }

  feedEnd(): Promise<number> {
    const sql = `SELECT seq FROM sqlite_sequence WHERE name = 'feed'`;
    return this.#db.read(() => this.#db.get<{ seq: number }>(sql)?.seq ?? 0);
  }

  due(agent: string, now: number, limit: number, skipped: ReadonlySet<string> = new Set()): Promise<Due> {
    return due(this.#db, agent, { now, storeNow: this.#now(), limit, skipped });
  }

  idle(agent: string, before: number, limit: number): Promise<string[]> {
    const sql = `SELECT id AS text FROM states JOIN sessions ON position = session
      WHERE states.agent = ? AND idle_since <= ? AND NOT ${HAS_MAIL} ORDER BY idle_since LIMIT ?`;
    return this.#db.read(() => this.#texts(sql, agent, before, limit));
  }

  settings(key: string): Promise<string> {
    return this.#db.read(() => settingsOf(this.#db, key));
  }

  setSettings(key: string, expected: string, next: string): Promise<boolean> {
    return this.#db.write(true, () => {
      if (settingsOf(this.#db, key) !== expected) return false;
      writeSettings(this.#db, key, next);
      return true;
    });
  }

  spent(owner: Omit<SessionKey, 'id'>, day: string): Promise<Counters> {
    return this.#db.read(() => spentBy(this.#db, owner, day));
  }

  spenders(agent: string, day: string, limit: number): Promise<string[]> {
    const sql = `SELECT tenant FROM budgets WHERE agent = ? AND day = ? AND counter = 'actions' AND tenant != ''
      ORDER BY used DESC, tenant LIMIT ?`;
    return this.#db.read(() =>
      this.#db.all<{ tenant: string }>(sql, agent, day, limit).map(({ tenant }) => tenant),
    );
  }

  announce(worker: string, document: string, ms: number): Promise<void> {
    return this.#db.write(false, () => {
      const now = this.#now();
      this.#db.run('INSERT OR REPLACE INTO workers VALUES (?, ?, ?)', worker, now + ms, document);
      this.#db.run('DELETE FROM workers WHERE until <= ?', now);
    });
  }

  announcements(): Promise<string[]> {
    return this.#db.read(() =>
      this.#texts('SELECT document AS text FROM workers WHERE until > ?', this.#now()),
    );
  }

  probe(): Promise<void> {
    return this.#db.write(false, () => {
      this.#db.run('INSERT INTO probes VALUES (zeroblob(?))', PROBE_BYTES);
      this.#db.run('DELETE FROM probes');
    });
  }

  async close(): Promise<void> {
    await this.#commits.flush();
    await this.notifier.close();
    await this.#db.close();
  }

  /** A write gives the signals to publish after its transaction, or the reason why it wrote nothing. */
  #publish<Refusal extends string>(result: Signal[] | Refusal): Refusal | undefined {
    if (!Array.isArray(result)) return result;
    for (const { topic, message } of result) this.notifier.publish(topic, message);
    return undefined;
  }

  #page<Row extends { position: number }, Item>(
    select: string,
    order: 'ASC' | 'DESC',
    { tenant, cursor, limit }: PageQuery,
    filters: Record<string, string | number | undefined>,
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
    return {
      id,
      agent,
      tenant: tenant ?? undefined,
      version,
      profile,
      snapshot,
      lease,
      hasMail: row.has_mail === 1,
    };
  }

  #toRun({ id, row }: RunRow): StoredRun {
    return {
      row,
      lines: this.#texts('SELECT line AS text FROM receipts WHERE run = ? ORDER BY position', id),
      requests: this.#texts('SELECT request AS text FROM requests WHERE run = ? ORDER BY position', id),
    };
  }
}

/** SQLite has no statistics to tell it that a session or a tag has fewer runs than an agent or a status. */
function runsFrom(sessionId: string | undefined, tag: string | undefined): string {
  if (sessionId === undefined) return tag === undefined ? 'runs' : 'tags CROSS JOIN runs USING (position)';
  return `runs INDEXED BY runs_by_session ${tag === undefined ? '' : 'CROSS JOIN tags USING (position)'}`;
}

function itemOf({ item }: Positioned<string>): string {
  return item;
}
