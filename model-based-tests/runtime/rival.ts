import type { Commit, Connection, Spending } from '../../actors/stores/store.ts';

/** Where another worker can spend the budget: after Policy has read it, and before the commit that draws on it. */
export const RESERVATION = 'before a reservation';

/** A late result is counted with no cap, so it has no race to lose. */
export function reserves({ spendings }: Commit): boolean {
  return spendings.some(({ amounts, caps = {} }) =>
    Object.keys(caps).some((name) => (amounts[name] ?? 0) > 0),
  );
}

/** Commits, in a session of its own, all that is left of the root's budget, which `commit` is about to draw on. */
export async function spendTheRest(store: Connection, commit: Commit): Promise<void> {
  const { agent = commit.session.agent, day, caps = {} } = commit.spendings.at(-1) as Spending;
  const session = { ...commit.session, id: 'rival', agent };
  const spent = await store.spent(session, day);
  const amounts = Object.fromEntries(
    Object.entries(caps).map(([name, cap]) => [name, cap - (spent[name] ?? 0)]),
  );
  await store.commit({
    session,
    expectedVersion: 0,
    version: 1,
    snapshot: '',
    chunk: '',
    blobs: [],
    taken: [],
    sent: [],
    runs: [],
    lines: [],
    opened: [],
    closed: [],
    feed: [],
    spendings: [{ day, amounts }],
    signals: [],
    sync: false,
  });
}
