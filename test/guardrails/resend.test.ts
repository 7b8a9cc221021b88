import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { ToolError } from 'detent';
import { guardExecute, MemoryStorage, RedisStorage } from 'detent/guardrails';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { redisServer, startRedis } from '../support/redis.ts';

const act = (storage, execute = () => 'done', dailyCap = 3) =>
  guardExecute({ storage, executor: { execute }, policy: () => 'mid', dailyCap }, 'act');

async function placesLeft(storage) {
  let places = 0;
  while ((await act(storage)).ok) places++;
  return places;
}

/** A storage behind a proxy that, once armed, lets the next script run and drops the connection before its reply. */
async function droppingRedis() {
  const redis = await startRedis();
  const link = { isArmed: false, drops: 0 };
  const proxy = createServer((client) => {
    const server = connect(Number(new URL(redis.url).port), '127.0.0.1');
    let dropsReply = false;
    client.on('data', (data) => {
      dropsReply = link.isArmed && /eval/i.test(String(data));
      server.write(data);
    });
    server.on('data', (data) => {
      if (!dropsReply) return void client.write(data);
      Object.assign(link, { isArmed: false, drops: link.drops + 1 });
      client.destroy();
    });
    client.on('close', () => server.destroy());
    for (const socket of [client, server]) socket.on('error', () => {});
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const client = new Redis(proxy.address().port, '127.0.0.1').on('error', () => {});
  onTestFinished(async () => {
    client.disconnect();
    proxy.close();
    await redis.stop();
  });
  return { storage: new RedisStorage(client), link };
}

test.skipIf(!redisServer)('a reservation that ioredis sends twice counts once', async () => {
  const { storage, link } = await droppingRedis();
  link.isArmed = true;
  expect((await act(storage)).ok).toBe(true);
  expect([link.drops, await placesLeft(storage)]).toEqual([1, 2]);
});

test.skipIf(!redisServer)('a place that ioredis gives back twice is freed once', async () => {
  const { storage, link } = await droppingRedis();
  await act(storage);
  await act(storage, () => {
    link.isArmed = true;
    throw new ToolError('Nothing was applied.');
  });
  expect([link.drops, await placesLeft(storage)]).toEqual([1, 2]);
});

test('an action is blocked if too many writes came between to tell whether its own applied', async () => {
  const shared = new MemoryStorage();
  const slow = {
    get: (key) => shared.get(key),
    async compareAndSet(...write) {
      await shared.compareAndSet(...write);
      for (let others = 0; others < 300; others++) await act(shared, undefined, 1000);
      return false;
    },
  };
  expect(await act(slow, undefined, 1000)).toMatchObject({
    blocked: true,
    summary: expect.stringContaining('too late'),
  });
});
