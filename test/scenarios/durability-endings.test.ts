import { expect, test } from 'vitest';
import type { Connection } from '../../actors/stores/store.ts';
import { eachStore } from '../support/stores.ts';
import { manualClock } from './fixtures/clock.ts';
import { openShop, outcomesOf } from './fixtures/shop.ts';
import { patched } from './fixtures/wrappers.ts';

eachStore('a stream', (newStore) => {
  test('learns that its run was deleted, though signals never stop', async () => {
    const shop = await openShop(newStore());
    const client = await shop.client();
    const run = await client.start('shop', 'Hello');
    const env = manualClock();
    const store = patched(shop.store.open(), (connection) => {
      connection.notifier.subscribe = async (_topic, listener) => {
        const signals = setInterval(() => {
          listener();
          env.advance(100);
        }, 1);
        return () => clearInterval(signals);
      };
    });
    const events = (await shop.client({}, { store, env })).events(run.id)[Symbol.asyncIterator]();
    await events.next();

    await client.cancel(run.id);
    await client.sessions.delete(run.sessionId);

    const rest = Array.fromAsync({ [Symbol.asyncIterator]: () => events });
    await expect(rest).rejects.toMatchObject({ code: 'not_found' });
  });
});

eachStore('close()', (newStore) => {
  const closed = { code: 'store_unavailable', message: expect.stringContaining('This runtime is closed') };

  test('ends, though each command arrives before the last is stored', async () => {
    const shop = await openShop(newStore());
    let refusal: unknown;
    const start = () => void runtime.start('shop', 'Hello').catch((error: unknown) => (refusal = error));
    const store = patched(shop.store.open(), (connection) => {
      const commit: Connection['commit'] = connection.commit.bind(connection);
      connection.commit = async (given) => {
        await new Promise(setImmediate);
        start();
        return commit(given);
      };
    });
    const runtime = await shop.client({}, { store });
    await runtime.start('shop', 'Hello');

    await runtime.close();

    expect(refusal).toMatchObject(closed);
  });

  test('takes commands for as long as a tool runs, and then not even a reader', async () => {
    const shop = await openShop(newStore());
    const tool = shop.latch();
    const runtime = await shop.worker({ refund: { execute: tool.pass } });
    const { id } = await runtime.start('shop', 'Refund Ann');
    await tool.reached;

    const closing = runtime.close();
    await runtime.pause(id);
    tool.open();
    await closing;

    const run = await (await shop.client()).get(id);
    expect([run.status, ...outcomesOf(run)]).toEqual(['paused', 'succeeded']);
    await expect(Array.fromAsync(runtime.events(id))).rejects.toMatchObject(closed);
    await expect(Array.fromAsync(runtime.feed({ after: 'now' }))).rejects.toMatchObject(closed);
  });
});
