// Work is counted, not timed: Redis's commands, SQLite's query plans, and listeners that are woken.
import { redisStore } from 'detent/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Database } from '../../actors/stores/sqlite/database.ts';
import type { Connection, RunQuery } from '../../actors/stores/store.ts';
import { topic } from '../../actors/stores/topics.ts';
import { withSqlite } from '../scenarios/fixtures/tamper.ts';
import { redisServer } from '../support/redis.ts';
import { newSqliteStore } from '../support/stores.ts';
import { type Server, serve } from './servers.ts';
import { ann, connectTo, itemsOf, run, step } from './support.ts';

type Filter = Omit<RunQuery, 'limit'>;

const CROWD = Number(process.env.LIST_CROWD ?? 1200);
const RARE = { agent: 'shop', tenant: 'acme', status: 'failed' } as const;
const FILTERS: Filter[] = [
  { agent: 'shop', status: 'failed' },
  { agent: 'shop', tenant: 'acme' },
  { tenant: 'acme', status: 'failed' },
  RARE,
  { ...RARE, sessionId: 'rare' },
  { ...RARE, tag: 'rare' },
];

/** Each filter of `RARE` matches a third of the crowd, and any two match only the oldest run. */
async function fill(store: Connection) {
  const add = (id: string, { status, ...owner }: Required<Pick<Filter, keyof typeof RARE>>) =>
    store.commit(step({ id, ...owner }, 1, { runs: [{ ...run(id, status), tags: [id] }] }));
  await add('rare', RARE);
  const other = { agent: 'desk', tenant: 'other', status: 'completed' } as const;
  const kinds = Object.entries(RARE).map(([name, value]) => ({ ...other, [name]: value }));
  for (let at = 0; at < CROWD; at += 3) await Promise.all(kinds.map((kind, n) => add(`s${at + n}`, kind)));
}

async function expectRare(store: Connection) {
  for (const filter of FILTERS) {
    expect(itemsOf(await store.runs({ ...filter, limit: 5 }))).toMatchObject([{ row: 'rare' }]);
  }
  const sessions = await store.sessions({ agent: 'shop', tenant: 'acme', limit: 5 });
  expect(itemsOf(sessions)).toMatchObject([{ id: 'rare' }]);
}

/** Those that scripts call count too. */
async function commandsDuring({ admin }: Server, work: () => Promise<unknown>) {
  await admin.config('RESETSTAT');
  await work();
  return Number(/total_commands_processed:(\d+)/.exec(await admin.info('stats'))![1]);
}

describe.skipIf(!redisServer)('lists with few matches, on Redis', () => {
  test('cost a few commands each', async () => {
    const server = await serve();
    const store = await connectTo(redisStore(server.url));
    await fill(store);
    expect(await commandsDuring(server, () => expectRare(store))).toBeLessThan(100);
    expect(await commandsDuring(server, () => store.sessions({ agent: 'nobody', limit: 5 }))).toBeLessThan(
      15,
    );
  });

  test('are right after a format 1 process has written, and soon cheap again', async () => {
    const server = await serve();
    const store = await connectTo(redisStore(server.url));
    await fill(store);
    const added = ['indexing', 'sessions:agent:*', 'runs:agent:*:*'];
    for (const keys of added) await server.admin.del(await server.admin.keys(`detent:{default}:${keys}`));

    expect(await commandsDuring(server, () => expectRare(store))).toBeGreaterThan(CROWD);
    await expect.poll(() => commandsDuring(server, () => expectRare(store))).toBeLessThan(100);
  });
});

test('on SQLite, each list searches an index that holds its filters, and sorts nothing', async () => {
  const place = newSqliteStore();
  const store = await connectTo(place.open());
  await fill(store);
  const all = vi.spyOn(Database.prototype, 'all');
  onTestFinished(() => all.mockRestore());
  await expectRare(store);

  const plans = all.mock.calls
    .filter(([sql]) => sql.includes('DESC LIMIT'))
    .map(([sql, ...values]) =>
      withSqlite(place, (db) => db.prepare(`EXPLAIN QUERY PLAN ${sql}`).all(...values)),
    )
    .map((steps) => steps.map(({ detail }) => detail).join('\n'));
  expect(plans.join()).not.toMatch(/SCAN|TEMP B-TREE/);
  expect(plans.map((plan) => /\((.*)\)/.exec(plan)![1]!.replaceAll('=?', ''))).toEqual([
    'agent AND status',
    'tenant AND agent',
    'tenant AND status',
    'tenant AND agent AND status',
    'session',
    'tag',
    'tenant AND agent',
  ]);
});

test("on SQLite, another connection's commit wakes only the readers that it concerns", async () => {
  const place = newSqliteStore();
  const [writer, reader] = [await connectTo(place.open()), await connectTo(place.open())];
  const woken: string[] = [];
  for (const id of ['ann', ...Array.from({ length: 1000 }, (_, at) => `idle ${at}`)]) {
    await reader.notifier.subscribe(topic.session(id), () => woken.push(id));
  }
  await writer.commit(step(ann, 1, { signals: [topic.session('ann')] }));
  await writer.close();
  await expect.poll(() => woken).toContain('ann');
  expect(woken.length).toBeLessThan(4);
});
