import type { Counters } from '../../../guardrails/budget.ts';
import { pack } from '../packing.ts';
import type { Commit, SessionKey, Spending } from '../store.ts';
import type { Database } from './database.ts';

interface State {
  session: number;
  version: number;
  holder: string | null;
  lease_until: number | null;
}

export function settingsOf(db: Database, agent: string): string {
  return db.get<{ settings: string }>('SELECT settings FROM settings WHERE agent = ?', agent)?.settings ?? '';
}

export function spentBy(db: Database, { agent, tenant = '' }: Omit<SessionKey, 'id'>, day: string): Counters {
  const sql = 'SELECT counter, used FROM budgets WHERE agent = ? AND tenant = ? AND day = ?';
  const rows = db.all<{ counter: string; used: number }>(sql, agent, tenant, day);
  return Object.fromEntries(rows.map(({ counter, used }) => [counter, used]));
}

/** Runs inside a transaction. Nothing is written before every check has passed. */
export function applyCommit(db: Database, commit: Commit, now: number): 'committed' | 'stale' {
  const state = db.get<State>(
    'SELECT session, version, holder, lease_until FROM states JOIN sessions ON position = session WHERE id = ?',
    commit.session.id,
  );
  if (isStale(db, commit, state, now)) return 'stale';
  const session = state?.session ?? createSession(db, commit);
  writeState(db, commit, session, state?.holder, now);
  db.run('INSERT INTO journal VALUES (?, ?, ?)', session, commit.version, Buffer.from(pack(commit.chunk)));
  writeViews(db, commit, session);
  for (const spending of commit.spendings) spend(db, commit.session, spending);
  return 'committed';
}

function isStale(db: Database, commit: Commit, state: State | undefined, now: number): boolean {
  const { session, lease, settings } = commit;
  const overspends = ({ day, amounts, caps }: Spending): boolean => {
    const used = spentBy(db, session, day);
    return Object.entries(amounts).some(
      ([name, amount]) => amount > 0 && (used[name] ?? 0) + amount > (caps?.[name] ?? Infinity),
    );
  };
  return (
    (state?.version ?? 0) !== commit.expectedVersion ||
    (state !== undefined && state.holder !== lease?.worker && isOtherSession(db, commit, state)) ||
    (lease !== undefined && state?.holder !== lease.worker && (state?.lease_until ?? 0) > now) ||
    (settings !== undefined && settings !== settingsOf(db, session.agent)) ||
    commit.runs.some(({ id, isNew }) => isNew && db.get('SELECT 1 FROM runs WHERE id = ?', id)) ||
    commit.spendings.some(overspends)
  );
}

function isOtherSession(db: Database, { expectedSnapshot }: Commit, { session }: State): boolean {
  if (expectedSnapshot === undefined) return false;
  const stored = db.get<{ snapshot: string }>('SELECT snapshot FROM states WHERE session = ?', session);
  return stored?.snapshot !== expectedSnapshot;
}

function createSession(db: Database, { session: { id, agent, tenant } }: Commit): number {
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
  db.run(sql, version, snapshot, dueAt, isHeld ? null : idleSince, session);
  if (!lease) return;
  const [worker, until] = lease.ms > 0 ? [lease.worker, now + lease.ms] : [null, null];
  db.run('UPDATE states SET holder = ?, lease_until = ? WHERE session = ?', worker, until, session);
}

function writeViews(db: Database, commit: Commit, session: number): void {
  const { agent, tenant = null } = commit.session;
  for (const { id, status, isNew, row } of commit.runs) {
    if (isNew) {
      db.run('INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)', id, session, agent, tenant, status, row);
    } else if (db.run('UPDATE runs SET row = ? WHERE id = ? AND status = ?', row, id, status).changes === 0) {
      db.run('UPDATE runs SET row = ?, status = ? WHERE id = ?', row, status, id);
    }
  }
  for (const { runId, position, line } of commit.lines) {
    db.run('INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)', runId, position, line);
  }
  for (const { id, runId, request } of commit.opened) {
    db.run('INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)', runId, id, tenant, request);
  }
  for (const { id, runId } of commit.closed) {
    db.run('DELETE FROM requests WHERE run = ? AND id = ?', runId, id);
  }
  for (const event of commit.feed) db.run('INSERT INTO feed VALUES (NULL, ?, ?, ?)', session, tenant, event);
}

function spend(db: Database, { agent, tenant = '' }: SessionKey, { day, amounts }: Spending): void {
  const sql = `INSERT INTO budgets VALUES (?, ?, ?, ?, max(0, ?)) ON CONFLICT DO UPDATE SET used = max(0, used + ?)`;
  for (const [counter, amount] of Object.entries(amounts)) {
    db.run(sql, agent, tenant, day, counter, amount, amount);
  }
}
