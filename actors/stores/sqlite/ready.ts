// The sessions that wait for a worker's slot. The triggers in schema.ts keep `turns` in step with `ready`.
import { takeTurns } from '../pages.ts';
import { type Due, PROMOTED_A_SWEEP } from '../store.ts';
import type { Database } from './database.ts';

const STATES = 'FROM states JOIN sessions ON position = session WHERE states.agent = ?';
const TIMED = `${STATES} AND holder IS NULL AND due_at IS NOT NULL`;

/** Runs inside a transaction. A session that is held or queued already stays as it is. */
export function enqueue(db: Database, session: number, { isNew = false } = {}): void {
  const sql = `INSERT OR IGNORE INTO ready SELECT NULL, session, states.agent, coalesce(tenant, ''), ?
    FROM states JOIN sessions ON position = session WHERE session = ? AND holder IS NULL`;
  db.run(sql, Number(isNew), session);
}

export async function due(
  db: Database,
  agent: string,
  {
    now,
    storeNow,
    limit,
    skipped,
  }: { now: number; storeNow: number; limit: number; skipped: ReadonlySet<string> },
): Promise<Due> {
  const overdue = (): { session: number }[] =>
    db.all(`SELECT session ${TIMED} AND due_at <= ? ORDER BY due_at LIMIT ?`, agent, now, PROMOTED_A_SWEEP);
  const ids = (sql: string, ...values: (string | number)[]): string[] =>
    db.all<{ id: string }>(sql, agent, ...values).map(({ id }) => id);

  function read(): Due {
    const most = limit + skipped.size;
    const expired = ids(
      `SELECT id ${STATES} AND holder IS NOT NULL AND lease_until <= ? LIMIT ?`,
      storeNow,
      most,
    );
    const tenants = ids('SELECT tenant AS id FROM turns WHERE agent = ? ORDER BY position LIMIT ?', most);
    const queue = `SELECT id FROM ready JOIN sessions ON sessions.position = session
      WHERE ready.agent = ? AND ready.tenant = ? ORDER BY is_new, ready.position LIMIT ?`;
    const queues = tenants.map((tenant) => ids(queue, tenant, most - tenants.length + 1));
    const next = `SELECT due_at AS at ${TIMED} AND due_at > ? ORDER BY due_at LIMIT 1`;
    return {
      ids: takeTurns(expired, queues, limit, skipped),
      nextAt: db.get<{ at: number }>(next, agent, now)?.at,
    };
  }

  // Most sweeps find no deadline behind them, and need no write lock.
  const found = await db.read(() => (overdue().length === 0 ? read() : undefined));
  return (
    found ??
    db.write(false, () => {
      for (const { session } of overdue()) {
        db.run('UPDATE states SET due_at = NULL WHERE session = ?', session);
        enqueue(db, session);
      }
      return read();
    })
  );
}
