import type { Counters } from '../../../guardrails/budget.ts';
import { pack } from '../packing.ts';
import type { Commit, Mail, SessionKey, Spending } from '../store.ts';
import { topic } from '../topics.ts';
import type { Database } from './database.ts';
import { enqueue } from './ready.ts';

export const HAS_MAIL = 'EXISTS (SELECT 1 FROM inbox WHERE inbox.session = states.session)';

/** To be published once the transaction has committed. */
export interface Signal {
  topic: string;
  message: string;
}

interface State {
  session: number;
  version: number;
  holder: string | null;
  lease_until: number | null;
  has_mail: 0 | 1;
  /** The snapshot is the one that was given, or none was. */
  is_expected: 0 | 1;
}

const STATE = `SELECT session, version, holder, lease_until, ${HAS_MAIL} AS has_mail,
  snapshot = coalesce(?, snapshot) AS is_expected FROM states JOIN sessions ON position = session WHERE id = ?`;

const MAIL = 'SELECT 1 FROM inbox WHERE session = ? AND id = ?';

export function settingsOf(db: Database, key: string): string {
  return db.get<{ settings: string }>('SELECT settings FROM settings WHERE agent = ?', key)?.settings ?? '';
}

export function writeSettings(db: Database, key: string, value: string): void {
  db.run('INSERT OR REPLACE INTO settings VALUES (?, ?)', key, value);
}

export function spentBy(db: Database, { agent, tenant = '' }: Omit<SessionKey, 'id'>, day: string): Counters {
  const sql = 'SELECT counter, used FROM budgets WHERE agent = ? AND tenant = ? AND day = ?';
  const rows = db.all<{ counter: string; used: number }>(sql, agent, tenant, day);
  return Object.fromEntries(rows.map(({ counter, used }) => [counter, used]));
}

/** Runs inside a transaction. Nothing is written before every check has passed. */
export function applyCommit(db: Database, commit: Commit, now: number): Signal[] | 'stale' {
  const state = db.get<State>(STATE, commit.expectedSnapshot ?? null, commit.session.id);
  if (isStale(db, commit, state, now)) return 'stale';
  const session = state?.session ?? createSession(db, commit.session);
  writeState(db, commit, session, state?.holder, now);
  db.run('INSERT INTO journal VALUES (?, ?, ?)', session, commit.version, Buffer.from(pack(commit.chunk)));
  for (const { key, bytes } of commit.blobs) {
    db.run('INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)', session, key, bytes);
  }
  writeViews(db, commit, session);
  for (const spending of commit.spendings) spend(db, commit.session, spending);
  for (const [key, value] of Object.entries(commit.nextSettings ?? {})) writeSettings(db, key, value);
  for (const id of commit.taken) db.run('DELETE FROM inbox WHERE session = ? AND id = ?', session, id);
  if (commit.isNewWork) enqueue(db, session, { isNew: true });
  if (state?.has_mail && db.get('SELECT 1 FROM inbox WHERE session = ?', session)) enqueue(db, session);

  const signals = commit.signals.map((name) => ({ topic: name, message: commit.session.id }));
  for (const { to, opens, ...mail } of commit.sent) {
    if (opens && !db.get(STATE, null, to.id)) createSession(db, to);
    const delivery = deliver(db, to.id, mail, Infinity);
    if (Array.isArray(delivery)) signals.push(...delivery);
  }
  return signals;
}

/** Runs inside a transaction. */
export function deliver(
  db: Database,
  sessionId: string,
  { id, body }: Mail,
  capacity: number,
): Signal[] | 'full' | 'missing' {
  const state = db.get<State>(STATE, null, sessionId);
  if (!state) return 'missing';
  const { session, holder } = state;
  if (!db.get(MAIL, session, id)) {
    const count = 'SELECT count(*) AS waiting FROM inbox WHERE session = ?';
    if (capacity < Infinity && (db.get<{ waiting: number }>(count, session)?.waiting ?? 0) >= capacity)
      return 'full';
    db.run('INSERT INTO inbox VALUES (NULL, ?, ?, ?)', session, id, body);
    enqueue(db, session);
  }
  return holder === null ? [] : [{ topic: topic.worker(holder), message: sessionId }];
}

function isStale(db: Database, commit: Commit, state: State | undefined, now: number): boolean {
  const { lease, settings = {}, taken } = commit;
  return (
    (state?.version ?? 0) !== commit.expectedVersion ||
    (state !== undefined && !state.is_expected) ||
    (lease !== undefined && state?.holder !== lease.worker && (state?.lease_until ?? 0) > now) ||
    (taken.length === 0 && state?.has_mail === 1) ||
    taken.some((id) => !db.get(MAIL, state?.session ?? null, id)) ||
    Object.entries(settings).some(([key, read]) => read !== settingsOf(db, key)) ||
    commit.runs.some(({ id, isNew }) => isNew && db.get('SELECT 1 FROM runs WHERE id = ?', id)) ||
    overspends(db, commit)
  );
}

/** Spendings of one commit can draw on the same budget, so each is checked on top of those before it. */
function overspends(db: Database, { session, spendings }: Commit): boolean {
  const totals = new Map<string, number>();
  for (const { agent = session.agent, day, amounts, caps } of spendings) {
    const stored = spentBy(db, { ...session, agent }, day);
    for (const [counter, amount] of Object.entries(amounts)) {
      const key = JSON.stringify([agent, day, counter]);
      const total = Math.max(0, (totals.get(key) ?? stored[counter] ?? 0) + amount);
      if (amount > 0 && total > (caps?.[counter] ?? Infinity)) return true;
      totals.set(key, total);
    }
  }
  return false;
}

function createSession(db: Database, { id, agent, tenant }: SessionKey): number {
  const { rowId } = db.run(`INSERT INTO sessions VALUES (NULL, ?, ?, ?, '')`, id, agent, tenant ?? null);
  db.run(`INSERT INTO states (session, agent, version, snapshot) VALUES (?, ?, 0, '')`, rowId, agent);
  return rowId;
}

function writeState(
  db: Database,
  commit: Commit,
  session: number,
  holder: State['holder'] | undefined,
  now: number,
): void {
  const { version, snapshot, profile, lease, dueAt = null, idleSince = null } = commit;
  if (profile) db.run('UPDATE sessions SET profile = ? WHERE position = ?', profile, session);
  // The usual step: the holder goes on, and no index changes.
  if (lease && lease.ms > 0 && lease.worker === holder) {
    const sql = 'UPDATE states SET version = ?, snapshot = ?, lease_until = ? WHERE session = ?';
    db.run(sql, version, snapshot, now + lease.ms, session);
    return;
  }
  const sql = 'UPDATE states SET version = ?, snapshot = ?, due_at = ?, idle_since = ? WHERE session = ?';
  const isHeld = lease ? lease.ms > 0 : Boolean(holder);
  db.run(sql, version, snapshot, commit.isNewWork ? null : dueAt, isHeld ? null : idleSince, session);
  if (!lease) return;
  const [worker, until] = lease.ms > 0 ? [lease.worker, now + lease.ms] : [null, null];
  db.run('UPDATE states SET holder = ?, lease_until = ? WHERE session = ?', worker, until, session);
}

function writeViews(db: Database, commit: Commit, session: number): void {
  const { agent, tenant = null } = commit.session;
  for (const { id, status, isNew, row, tags = [] } of commit.runs) {
    if (isNew) {
      const sql = 'INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)';
      const { rowId } = db.run(sql, id, session, agent, tenant, status, row);
      for (const tag of tags) db.run('INSERT OR IGNORE INTO tags VALUES (?, ?)', tag, rowId);
    } else if (db.run('UPDATE runs SET row = ? WHERE id = ? AND status = ?', row, id, status).changes === 0) {
      db.run('UPDATE runs SET row = ?, status = ? WHERE id = ?', row, status, id);
    }
  }
  for (const { runId, position, line } of commit.lines) {
    db.run('INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)', runId, position, line);
  }
  for (const { id, runId, request } of commit.opened) {
    const sql =
      'INSERT INTO requests VALUES (NULL, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET request = excluded.request';
    db.run(sql, runId, id, tenant, request);
  }
  for (const { id, runId } of commit.closed) {
    db.run('DELETE FROM requests WHERE run = ? AND id = ?', runId, id);
  }
  for (const event of commit.feed) db.run('INSERT INTO feed VALUES (NULL, ?, ?, ?)', session, tenant, event);
}

function spend(db: Database, session: SessionKey, { agent = session.agent, day, amounts }: Spending): void {
  const sql = `INSERT INTO budgets VALUES (?, ?, ?, ?, max(0, ?)) ON CONFLICT DO UPDATE SET used = max(0, used + ?)`;
  for (const [counter, amount] of Object.entries(amounts)) {
    db.run(sql, agent, session.tenant ?? '', day, counter, amount, amount);
  }
}
