import { randomUUID } from 'node:crypto';
import { redisStore } from 'detent/redis';
import { Cluster, Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { answer, HIGH, openShop } from '../scenarios/fixtures/shop.ts';
import { freePort, redisServer, startRedis } from '../support/redis.ts';
import { storeContract } from './contract.ts';
import { inboxContract } from './inbox-contract.ts';
import { notifierContract } from './notifier-contract.ts';
import { connectTo } from './support.ts';

const HOST = '127.0.0.1';
const SLOTS = [
  [0, 5460],
  [5461, 10_922],
  [10_923, 16_383],
] as const;

async function startNode([firstSlot, lastSlot]: readonly [number, number]) {
  const busPort = await freePort();
  const server = await startRedis(['--cluster-enabled', 'yes', '--cluster-port', String(busPort)]);
  const admin = new Redis(server.url);
  await admin.call('CLUSTER', 'ADDSLOTSRANGE', firstSlot, lastSlot);
  return { server, busPort, admin };
}

describe.skipIf(!redisServer)('a Redis Cluster of three nodes', () => {
  let nodes: Awaited<ReturnType<typeof startNode>>[] = [];
  let cluster: Cluster;

  beforeAll(async () => {
    nodes = await Promise.all(SLOTS.map(startNode));
    for (const { server, busPort } of nodes.slice(1)) {
      await nodes[0]?.admin.call('CLUSTER', 'MEET', HOST, server.port, busPort);
    }
    for (const { admin } of nodes) {
      await vi.waitUntil(async () => (await admin.cluster('INFO')).includes('cluster_state:ok'), 30_000);
    }
    cluster = new Cluster(nodes.map(({ server }) => ({ host: HOST, port: server.port })));
  });

  afterAll(async () => {
    cluster?.disconnect();
    for (const { admin, server } of nodes) {
      admin.disconnect();
      await server.stop();
    }
  });

  function newStore(namespace: string = randomUUID()) {
    return { location: 'the cluster', namespace, open: () => redisStore(cluster, { namespace }) };
  }

  storeContract(newStore);
  inboxContract(newStore);
  notifierContract(newStore);

  test("waits for replicas on the namespace's own shard", async () => {
    const store = await connectTo(redisStore(cluster, { namespace: randomUUID(), replicas: 1 }));
    for (const { admin } of nodes) await admin.config('RESETSTAT');
    await expect(store.probe()).rejects.toThrow('0 of the 1 required replicas');
    const stats = await Promise.all(nodes.map(({ admin }) => admin.info('commandstats')));
    const ran = (command: string) => stats.map((each) => each.includes(`cmdstat_${command}:`));
    expect(ran('wait')).toEqual(ran('set'));
    expect(ran('wait')).toContain(true);
  });

  // These three names hash to the three shards.
  test.for(['b', 'c', 'a'].entries().toArray())(
    'runs an approval through, with all of a namespace on shard %i',
    async ([shard, namespace]) => {
      const shop = await openShop(newStore(namespace));
      const client = await shop.client(HIGH);
      await shop.worker(HIGH);
      const run = await answer(client, await client.run('shop', 'Refund Ann'));
      expect(run).toMatchObject({ output: 'Done.', receipt: [{ outcome: 'succeeded' }] });
      expect(shop.ledger.lines()).toEqual(['ann 10']);
      expect(shop.logs).toEqual([]);

      const keys = await Promise.all(nodes.map(({ admin }) => admin.keys(`detent:{${namespace}}:*`)));
      expect(keys.flatMap((held, at) => (held.length > 0 ? at : []))).toEqual([shard]);
      await client.close();
      expect(await cluster.ping()).toBe('PONG');
    },
  );
});
