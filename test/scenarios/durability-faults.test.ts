import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { DetentError } from 'detent';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { redisServer, startRedis } from '../support/redis.ts';
import { eachStore, newRedisStore, newSqliteStore, type TestStore } from '../support/stores.ts';
import { manualClock } from './fixtures/clock.ts';
import {
  actionsUsed,
  answer,
  calls,
  eventsOf,
  HIGH,
  openShop,
  outcomesOf,
  refund,
  type Shop,
} from './fixtures/shop.ts';
import { replaceBlobs } from '../kernel/support.ts';
import { editSnapshot, readSnapshot, ruinJournal, withRedis } from './fixtures/tamper.ts';
import { atCommit, atRenewal, patched } from './fixtures/wrappers.ts';

const outage = () => new DetentError('store_unavailable', 'The reply was lost.');

/** A `high` refund that waits at the latch. */
function slowRefund(shop: Shop, latch: ReturnType<Shop['latch']>) {
  const execute = (input: Parameters<Shop['act']>[0]) => latch.pass().then(() => shop.act(input));
  return { refund: { tier: 'high', execute } } as const;
}

describe('at the intent commit, the tool waits for a store that', () => {
  async function outlasts(store: TestStore, fail: () => unknown, mend: () => unknown) {
    const shop = await openShop(store);
    const failing = atCommit(store.open(), 'call.started', async (commit) => {
      await fail();
      return commit();
    });
    const runtime = await shop.worker({}, { store: failing });
    const { id } = await runtime.start('shop', 'Refund Ann');
    await expect
      .poll(() => shop.logs)
      .toContainEqual(expect.stringContaining('A session waits for the store'));
    const during = shop.ledger.lines();
    await expect(runtime.start('shop', 'Another')).rejects.toMatchObject({ code: 'store_unavailable' });

    await mend();
    await expect.poll(async () => (await runtime.get(id)).output).toBe('Done.');
    expect((await runtime.list()).items).toHaveLength(1);
    return { during, after: shop.ledger.lines(), used: await actionsUsed(runtime) };
  }
  const ranOnceAfterwards = { during: [], after: ['ann 10'], used: 1 };

  async function ownRedis() {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    return { redis, store: newRedisStore(redis.url) };
  }

  test('is locked', async () => {
    const store = newSqliteStore();
    const other = new DatabaseSync(store.location);
    onTestFinished(() => other.close());
    const seen = await outlasts(
      store,
      () => other.exec('BEGIN IMMEDIATE'),
      () => other.exec('ROLLBACK'),
    );
    expect(seen).toEqual(ranOnceAfterwards);
  });

  test.skipIf(!redisServer)('is full', async () => {
    const { store } = await ownRedis();
    const limit = (bytes: number) => () =>
      withRedis(store, (redis) => redis.config('SET', 'maxmemory', bytes));
    expect(await outlasts(store, limit(1), limit(0))).toEqual(ranOnceAfterwards);
  });

  test.skipIf(!redisServer)('was killed', async () => {
    const { redis, store } = await ownRedis();
    expect(
      await outlasts(
        store,
        () => redis.kill(),
        () => redis.restart(),
      ),
    ).toEqual(ranOnceAfterwards);
  });
});

eachStore('a store that answers badly', (newStore) => {
  test.for(['call.started', 'call.ended'])('losing its reply to %s repeats nothing', async (type) => {
    const shop = await openShop(newStore());
    const store = atCommit(shop.store.open(), type, (commit) =>
      commit().then(() => Promise.reject(outage())),
    );
    const runtime = await shop.worker({}, { store });
    expect(await runtime.run('shop', 'Refund Ann')).toMatchObject({
      output: 'Done.',
      receipt: [{ outcome: 'succeeded' }],
    });
    expect(shop.ledger.lines()).toEqual(['ann 10']);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test('taking the intent twice, as after a reconnect, runs the call once', async () => {
    const shop = await openShop(newStore());
    const store = atCommit(shop.store.open(), 'call.started', (commit) => commit().then(commit));
    const runtime = await shop.worker({}, { store });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann'))).toEqual(['succeeded']);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('confirming an intent only after its timeout does not start a call that reconcile could miss', async () => {
    const shop = await openShop(newStore());
    const env = manualClock();
    const store = atCommit(shop.store.open(), 'call.started', (commit) =>
      commit().finally(() => env.advance(5000)),
    );
    const reconcile = () => ({ outcome: 'not_applied' }) as const;
    const runtime = await shop.worker({ refund: { timeoutMs: 3000, reconcile } }, { store, env });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann'))).toEqual(['failed']);
    expect(shop.ledger.lines()).toEqual([]);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test('going away with an approval stored leaves its repeat nothing to put in doubt', async () => {
    const shop = await openShop(newStore());
    const store = atCommit(shop.store.open(), 'call.started', async (commit, connection) => {
      await commit();
      vi.spyOn(connection, 'journal').mockRejectedValueOnce(outage());
      throw outage();
    });
    const tool = shop.latch();
    const runtime = await shop.worker(slowRefund(shop, tool), { store });
    const { id, requests } = await runtime.run('shop', 'Refund Ann');
    const approve = () => runtime.respond(id, requests[0]!.id, { type: 'approve' });
    await expect(approve()).rejects.toMatchObject({ code: 'store_unavailable' });
    await tool.reached;
    expect(await approve()).toMatchObject({ status: 'running', requests: [] });
    tool.open();
    expect(outcomesOf(await runtime.wait(id))).toEqual(['succeeded']);
  });

  test("answering an old renewal late does not put the session's next call in doubt", async () => {
    const shop: Shop = await openShop(newStore(), ({ turn }) =>
      turn === 0 ? model.pass().then(() => calls(refund(10))) : 'Done.',
    );
    const [model, renewal, tool] = [shop.latch(), shop.latch(), shop.latch()];
    const env = manualClock();
    const store = atRenewal(shop.store.open(), (renew) => renew().finally(renewal.pass));
    const runtime = await shop.worker(slowRefund(shop, tool), { store, env });
    const run = await runtime.start('shop', 'Refund Ann');
    await model.reached;
    env.advance(3000);
    await renewal.reached;
    model.open();
    await runtime.respond(run.id, (await runtime.wait(run.id)).requests[0]!.id, { type: 'approve' });
    await tool.reached;

    renewal.open();
    // Another session's run gives this one the time to go wrong.
    await runtime.run('shop', 'Refund Bob');
    tool.open();
    expect(await eventsOf(runtime, run, 'request.opened')).toHaveLength(1);
  });

  test('slowly, while a cancel arrives, does not leave the cancel to the next renewal', async () => {
    const shop = await openShop(newStore(), [{ hang: true }]);
    const env = manualClock();
    const reading = shop.latch();
    let isSlow = false;
    const store = patched(shop.store.open(), (connection) => {
      const session = connection.session.bind(connection);
      connection.session = (id) => session(id).finally(() => isSlow && reading.pass());
    });
    const { id } = await (await shop.worker({}, { store, env })).start('shop', 'Hello');
    await expect.poll(() => shop.endpoint.requests.length).toBe(1);
    isSlow = true;
    const client = await shop.client();
    await client.pause(id);
    await reading.reached;
    await client.cancel(id);
    // Time for the signal to arrive while the worker still reads.
    await sleep(150);
    reading.open();

    let hasHungUp = false;
    void shop.endpoint.requests[0]?.closed.then(() => (hasHungUp = true));
    await expect.poll(() => hasHungUp).toBe(true);
  });

  test('slowly, while another process queues a run, does not cost the call', async () => {
    const shop = await openShop(newStore());
    const env = manualClock();
    const client = await shop.client();
    let lateMs = 0;
    const slow = atCommit(shop.store.open(), 'call.started', (commit) => {
      lateMs = 6000;
      return commit();
    });
    const store = atRenewal(slow, (renew) => client.start('shop', 'Next', { sessionId: 's' }).then(renew));
    const runtime = await shop.worker({}, { store, env: { ...env, now: () => env.now() + lateMs } });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann', { sessionId: 's' }))).toEqual(['succeeded']);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });
});

eachStore('a corrupt session', (newStore) => {
  const corrupt = { code: 'unsupported_format', message: expect.stringContaining('corrupt') };

  test.for([
    ['is cut off', (snapshot: string) => snapshot.slice(0, 50)],
    ['has lost its loop', (snapshot: string) => snapshot.replace('"loop":', '"stray":')],
  ] as const)('whose snapshot %s is reported and left, and the others go on', async ([, ruin]) => {
    const shop = await openShop(newStore());
    const client = await shop.client();
    const bad = await client.start('shop', 'Refund Ann');
    const good = await client.start('shop', 'Refund Ann');
    const ruined = await editSnapshot(shop.store, bad.sessionId, ruin);

    const runtime = await shop.worker();
    expect((await runtime.wait(good.id)).output).toBe('Done.');
    await expect.poll(() => shop.logs).toContainEqual(expect.stringMatching(`${bad.sessionId}.*corrupt`));
    await expect(runtime.cancel(bad.id)).rejects.toMatchObject(corrupt);
    expect((await runtime.sessions.list()).items).toMatchObject([{ id: good.sessionId }]);
    expect(await readSnapshot(shop.store, bad.sessionId)).toBe(ruined);
    expect(shop.ledger.lines()).toEqual(['ann 10']);

    await runtime.sessions.delete(bad.sessionId);
    await expect(runtime.get(bad.id)).rejects.toMatchObject({ code: 'not_found' });
  });

  test('whose journal is ruined runs nothing, and can be deleted as the error says', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker(HIGH);
    const run = await runtime.run('shop', 'Refund Ann');
    await expect(runtime.sessions.delete(run.sessionId)).rejects.toMatchObject({ code: 'conflict' });
    await ruinJournal(shop.store, run.sessionId);
    // With a whole checkpoint, the journal before it would not be read.
    await replaceBlobs(shop.store, run.sessionId, 'checkpoint:');
    await expect(answer(runtime, run)).rejects.toMatchObject(corrupt);
    await runtime.sessions.delete(run.sessionId);
    expect((await runtime.requests()).items).toEqual([]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('whose approved call no longer fits its digest fails, and runs nothing', async () => {
    const shop = await openShop(newStore());
    const first = await shop.worker(HIGH);
    const { id, sessionId, requests } = await first.run('shop', 'Refund Ann');
    await first.close();
    await (await shop.client(HIGH)).respond(id, requests[0]!.id, { type: 'approve' });
    await editSnapshot(shop.store, sessionId, (snapshot) => snapshot.replace('"digest":"', '"digest":"x'));
    expect((await (await shop.worker(HIGH)).wait(id)).error?.code).toBe('integrity');
    expect(shop.ledger.lines()).toEqual([]);
  });
});
