import { redisStore } from 'detent/redis';
import { Redis } from 'ioredis';
import { describe, expect, test, vi } from 'vitest';
import { answer, calls, openShop, refund } from '../scenarios/fixtures/shop.ts';
import { atCommit } from '../scenarios/fixtures/wrappers.ts';
import { redisServer } from '../support/redis.ts';
import { HOST, PATIENCE, proxyTo, replicaOf, sentinelOf, serve } from './servers.ts';
import { ann, bob, connectTo, mail, step } from './support.ts';

const SHORTFALL = {
  code: 'store_unavailable',
  message: expect.stringContaining('0 of the 1 required replicas'),
};

describe.skipIf(!redisServer)('when Redis changes under a connection', { timeout: 90_000 }, () => {
  test('it leaves a primary that FAILOVER has demoted', async () => {
    const primary = await serve();
    const replica = await replicaOf(primary);
    const proxy = await proxyTo(primary);
    const store = await connectTo(redisStore(proxy.url));
    await store.commit(step(ann, 1));

    await primary.admin.call('FAILOVER');
    await vi.waitUntil(
      async () => /role:slave[^]*no-failover/.test(await primary.admin.info('replication')),
      PATIENCE,
    );
    await expect(store.probe()).rejects.toThrow('leads to the primary');
    proxy.pointAt(replica);
    await expect.poll(() => store.commit(step(ann, 2)), PATIENCE).toBe('committed');
  });

  test('it replaces sockets that have gone silent, for commands and for signals', async () => {
    const proxy = await proxyTo(await serve());
    const store = await connectTo(redisStore(proxy.url));
    const heard: unknown[] = [];
    await store.notifier.subscribe('news', (message) => heard.push(message));
    await store.commit(step(ann, 1));

    heard.length = 0;
    proxy.silence();
    await expect.poll(() => store.session(ann.id), PATIENCE).toMatchObject({ version: 1 });
    // A listener is told to look once its subscription is back.
    await expect.poll(() => heard, PATIENCE).toEqual([undefined]);
    await store.commit(step(ann, 2, { signals: ['news'] }));
    await expect.poll(() => heard).toEqual([undefined, 'ann']);
  });

  test('with `replicas`, what must last counts only once a replica has it, and the rest does not wait', async () => {
    const primary = await serve();
    const replica = await replicaOf(primary);
    const store = await connectTo(redisStore(primary.url, { replicas: 1 }));
    await vi.waitFor(() => store.probe(), PATIENCE);
    const ids = Array.from({ length: 50 }, (_, at) => `s${at}`);
    const verdicts = await Promise.all(
      ids.map((id) => store.commit(step({ ...bob, id }, 1, { sync: true }))),
    );
    expect(new Set(verdicts)).toEqual(new Set(['committed']));
    expect(await store.commit(step({ ...bob, id: 's0' }, 1, { sync: true }))).toBe('stale');
    expect([await store.post('s0', mail('m'), 9), await store.setSettings('shop', '', 'new')]).toEqual([
      'posted',
      true,
    ]);

    await replica.cutOff();
    const copy = await connectTo(redisStore(replica.url));
    expect(await copy.sessions({ limit: 99 })).toHaveLength(50);
    expect([await copy.inbox('s0'), await copy.settings('shop')]).toEqual([[mail('m')], 'new']);
    const refused = [
      store.commit(step(ann, 1, { sync: true })),
      store.post('s1', mail('m'), 9),
      store.setSettings('shop', 'new', 'newer'),
      store.probe(),
    ];
    const refusals = Promise.all(refused.map((each) => expect(each).rejects.toMatchObject(SHORTFALL)));
    expect(await store.commit(step(bob, 1))).toBe('committed');
    await refusals;

    // The commit is on the primary, where its writer must not find it and go ahead.
    await expect(store.journal(ann.id, 0, 1)).rejects.toMatchObject(SHORTFALL);
    await replica.rejoin();
    await expect
      .poll(() => store.journal(ann.id, 0, 1), PATIENCE)
      .toEqual({ chunks: ['chunk 1'], isEnd: true });
  });

  test.for([
    { replicas: 0, writes: 2 },
    { replicas: 1, writes: 1 },
  ])(
    'Sentinel promotes a replica that lags: with `replicas: $replicas`, a write runs $writes time(s)',
    async ({ replicas, writes }) => {
      const primary = await serve();
      const replica = await replicaOf(primary);
      // For the promoted server to have a replica in its turn.
      await replicaOf(replica);
      const sentinel = await sentinelOf(primary);
      const client = new Redis({
        sentinels: [{ host: HOST, port: sentinel.port }],
        name: 'main',
        lazyConnect: true,
      });
      const open = () => redisStore(client, { replicas });
      const shop = await openShop({ location: 'the sentinel', open }, async ({ turn }) => {
        await reply.pass();
        return turn === 0 ? calls(refund(10)) : 'Done.';
      });
      const reply = shop.latch();
      const intent = Promise.withResolvers<void>();
      const store = atCommit(open(), 'call.started', (commit) => commit().finally(intent.resolve));
      const runtime = await shop.worker({}, { store, leaseMs: 3000 });
      const { id } = await runtime.start('shop', 'Refund Ann');
      await reply.reached;
      await primary.admin.set('marker', 1);
      await primary.admin.wait(1, 0);

      await replica.cutOff();
      reply.open();
      await intent.promise;
      if (replicas === 0) await runtime.wait(id);
      expect(shop.ledger.lines()).toHaveLength(writes - 1);
      await primary.kill();
      await sentinel.failOver();

      let run = await vi.waitFor(() => runtime.wait(id), PATIENCE);
      // If the lease ran out before the promoted server's replica was back, the intent is in doubt.
      if (run.status === 'waiting')
        run = await answer(runtime, run, { type: 'resolve', outcome: 'not_applied' });
      expect(run.status).toBe('completed');
      expect(shop.ledger.lines()).toEqual(Array(writes).fill('ann 10'));
    },
  );
});
