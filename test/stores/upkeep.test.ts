import { expect, test } from 'vitest';
import { manualClock } from '../scenarios/fixtures/clock.ts';
import { answer, HIGH, openShop } from '../scenarios/fixtures/shop.ts';
import { editSnapshot, readSnapshot, withRedis, withSqlite } from '../scenarios/fixtures/tamper.ts';
import { eachStore, type TestStore } from '../support/stores.ts';

const DAY_MS = 24 * 3_600_000;
const toNewerFormat = (snapshot: string) => snapshot.replace('"format":2', '"format":3');

/** The kinds of key, or the tables, that hold anything. */
async function whatIsLeft(store: TestStore) {
  if (store.namespace) {
    return withRedis(store, async (redis, prefix) => {
      const keys = await redis.keys(`${prefix}*`);
      const kinds = new Set(keys.map((key) => key.slice(prefix.length).split(':')[0]!));
      // BullMQ's queues belong to the agent.
      kinds.delete('bull');
      return [...kinds].toSorted();
    });
  }
  return withSqlite(store, (db) => {
    const tables = db
      .prepare(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'`)
      .all();
    return tables.map(({ name }) => String(name)).filter((name) => db.prepare(`SELECT 1 FROM ${name}`).get());
  });
}

eachStore('upkeep', (newStore) => {
  test('deleting a session leaves none of its keys or rows', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker(HIGH);
    const run = await runtime.run('shop', 'Refund Ann', { tenant: 'acme' });
    await answer(runtime, run);
    await runtime.run('shop', 'Thanks', { sessionId: run.sessionId });
    expect(await whatIsLeft(shop.store)).toContain('journal');

    await runtime.sessions.delete(run.sessionId);
    await runtime.close();
    expect(await whatIsLeft(shop.store)).toEqual(
      shop.store.namespace
        ? ['budget', 'format', 'indexing', 'position', 'spenders']
        : ['budgets', 'signals'],
    );
  });

  test('retention deletes a session that has been idle that long, and none that is newer or waits', async () => {
    const shop = await openShop(newStore());
    const env = manualClock();
    const runtime = await shop.worker(HIGH, { env, retentionMs: DAY_MS });
    const start = (sessionId: string) => runtime.run('shop', 'Refund Ann', { sessionId });
    await start('waiting');
    await answer(runtime, await start('old'));
    await answer(runtime, await start('revisited'));
    env.advance(DAY_MS / 2);
    await start('revisited');
    env.advance(DAY_MS / 2);

    await expect
      .poll(async () => {
        env.advance(1000);
        return (await runtime.sessions.list()).items.map(({ id }) => id);
      })
      .toEqual(['revisited', 'waiting']);
  });

  test('a session in a newer format is refused untouched, by commands and by retention', async () => {
    const shop = await openShop(newStore(), []);
    const env = manualClock();
    const runtime = await shop.worker({}, { env, retentionMs: DAY_MS });
    await runtime.run('shop', 'Hello', { sessionId: 'newer' });
    await runtime.run('shop', 'Hello', { sessionId: 'ours' });
    const snapshot = await editSnapshot(shop.store, 'newer', toNewerFormat);

    const refusal = { code: 'unsupported_format', message: expect.stringContaining('Upgrade Detent') };
    await expect(runtime.start('shop', 'Again', { sessionId: 'newer' })).rejects.toMatchObject(refusal);
    await expect(runtime.sessions.delete('newer')).rejects.toMatchObject(refusal);
    env.advance(DAY_MS);
    await expect
      .poll(async () => {
        env.advance(1000);
        return (await runtime.list({ sessionId: 'ours' })).items;
      })
      .toEqual([]);
    expect(await readSnapshot(shop.store, 'newer')).toBe(snapshot);
  });
});
