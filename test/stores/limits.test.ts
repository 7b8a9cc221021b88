// Stores that are full, or that allow less than a default server does.
import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { promisify } from 'node:util';
import { redisStore } from 'detent/redis';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openShop } from '../scenarios/fixtures/shop.ts';
import { redisServer } from '../support/redis.ts';
import { newRedisStore, newSqliteStore } from '../support/stores.ts';
import { PATIENCE, serve } from './servers.ts';
import { ann, bob, connectTo, everything, itemsOf, LONG_MS, mail, step } from './support.ts';

const refusal = (words: string) => ({ code: 'store_unavailable', message: expect.stringContaining(words) });

describe('SQLite', () => {
  test('fails the probe while another program holds the write lock, though reads work', async () => {
    const place = newSqliteStore();
    const store = await connectTo(place.open());
    const other = new DatabaseSync(place.location);
    onTestFinished(() => other.close());
    other.exec('BEGIN IMMEDIATE');
    expect(await store.feedEnd()).toBe(0);
    await expect(store.probe()).rejects.toMatchObject(refusal('locked'));
    other.exec('COMMIT');
    await store.probe();
  });

  test.skipIf(process.platform === 'win32')(
    'fails the probe once its files cannot grow, and still opens',
    async () => {
      const place = newSqliteStore();
      const fill = join(import.meta.dirname, 'fixtures/fill.ts');
      const limited = ['-c', 'ulimit -f 1024 && exec "$@"', 'sh', process.execPath, fill, place.location];
      const { stdout } = await promisify(execFile)('sh', limited);
      expect(JSON.parse(stdout)).toEqual({ before: 'ok', after: 'store_unavailable', reopened: 'ok' });
    },
  );
});

describe.skipIf(!redisServer)('Redis', () => {
  test('at maxmemory fails the probe, stores no part of a write, and still starts and deletes', async () => {
    const { url, admin } = await serve();
    const shop = await openShop(newRedisStore(url), []);
    const first = await shop.worker();
    const { sessionId } = await first.run('shop', 'Hello');
    await first.close();

    await admin.config('SET', 'maxmemory', 1);
    const store = await connectTo(shop.store.open());
    await expect(store.probe()).rejects.toMatchObject(refusal('raise maxmemory'));
    await expect(store.commit(step(ann, 1))).rejects.toMatchObject(refusal('OOM'));
    await expect(store.post(sessionId, mail('m'), 9)).rejects.toMatchObject(refusal('OOM'));
    expect([await store.session(ann.id), await store.inbox(sessionId)]).toEqual([undefined, []]);

    const runtime = await shop.worker();
    expect(shop.logs).toEqual([expect.stringContaining('Redis refuses writes')]);
    await runtime.sessions.delete(sessionId);
    expect((await runtime.list()).items).toEqual([]);
    await connectTo(newRedisStore(url).open());
    await admin.config('SET', 'maxmemory', 0);
    await store.probe();
  });

  test('that cannot save to its disk fails the probe, and still opens', async () => {
    const { url, admin } = await serve('--save', '3600 1000000');
    await (await connectTo(redisStore(url))).commit(step(ann, 1));
    const [, folder] = (await admin.config('GET', 'dir')) as string[];
    mkdirSync(join(folder!, 'dump.rdb'));
    await admin.bgsave();
    await vi.waitUntil(async () => (await admin.info('persistence')).includes('bgsave_status:err'), PATIENCE);

    const store = await connectTo(redisStore(url));
    expect(await store.session(ann.id)).toMatchObject({ version: 1 });
    await expect(store.probe()).rejects.toMatchObject(refusal("Redis's disk"));
  });

  test('keeps the signals of its databases apart', async () => {
    const { url } = await serve();
    const stores = await Promise.all([0, 1, 2].map((db) => connectTo(redisStore(`${url}/${db}`))));
    const heard = stores.map((): string[] => []);
    for (const [db, store] of stores.entries()) {
      await store.notifier.subscribe('worker:a', (message) => message && heard[db]!.push(message));
    }
    for (const [db, store] of stores.entries()) {
      const key = { ...ann, id: `db${db}` };
      store.notifier.publish('worker:a', key.id);
      const rest = { lease: { worker: 'a', ms: LONG_MS }, signals: ['worker:a'] };
      for (const version of [1, 2]) await store.commit(step(key, version, rest));
      await store.post(key.id, mail('m'), 9);
    }
    await expect.poll(() => heard).toEqual([0, 1, 2].map((db) => Array(4).fill(`db${db}`)));
  });

  test('refuses a database that cannot be selected, and writes nothing to database 0', async () => {
    const { url, admin } = await serve('--databases', '2');
    await expect(connectTo(redisStore(`${url}/7`))).rejects.toMatchObject(refusal('number of the database'));
    expect(() => redisStore(`${url}/orders`)).toThrow('number of a database');

    const store = await connectTo(redisStore(`${url}/1`));
    await admin.acl('SETUSER', 'default', '-select');
    await expect(connectTo(redisStore(`${url}/1`))).rejects.toMatchObject(refusal('NOPERM'));
    await admin.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await vi.waitFor(() => expect(store.probe()).rejects.toThrow('Cannot use'), PATIENCE);
    await expect(store.commit(step(ann, 1))).rejects.toMatchObject({ code: 'store_unavailable' });
    expect(await admin.dbsize()).toBe(0);

    await admin.acl('SETUSER', 'default', '+select');
    await expect.poll(() => store.commit(step(bob, 1)), PATIENCE).toBe('committed');
    expect(await admin.dbsize()).toBe(0);
  });

  test.for(['resetchannels', '-publish', '-subscribe'])(
    'warns once, and runs, for a user with %s',
    async (rule) => {
      const { url, admin } = await serve();
      await admin.acl('SETUSER', 'default', rule);
      const shop = await openShop(newRedisStore(url), []);
      expect(await (await shop.worker()).run('shop', 'Hello')).toMatchObject({ status: 'completed' });
      expect(shop.logs).toEqual([expect.stringContaining('Redis refuses Pub/Sub')]);
    },
  );

  test.for([
    ['removed', ['--rename-command', 'INFO', '']],
    ['forbidden', ['--user', 'default', 'on', 'nopass', '~*', '&*', '+@all', '-info']],
  ] as const)('hands a run from a client to a worker when INFO is %s', async ([, settings]) => {
    const shop = await openShop(newRedisStore((await serve(...settings)).url), []);
    await shop.worker();
    expect(await (await shop.client()).run('shop', 'Hello')).toMatchObject({ status: 'completed' });
    expect(shop.logs).toEqual([]);
  });

  test.for([{ replyMapping: 'resp3' }, { protocol: 2 }] as const)(
    'reads the same through a client with %o',
    async (options) => {
      const client = new Redis((await serve()).url, { ...options, lazyConnect: true });
      const store = await connectTo(redisStore(client));
      await store.commit(step(ann, 1, everything('r')));
      expect(itemsOf(await store.runs({ limit: 9 }))).toEqual([
        { row: 'r', lines: ['line'], requests: ['request of r'] },
      ]);
      expect(itemsOf(await store.sessions({ limit: 9 }))).toMatchObject([ann]);
      expect(itemsOf(await store.requests({ limit: 9 }))).toEqual(['request of r']);
      expect(itemsOf(await store.feed({ limit: 9 }))).toEqual(['event of r']);
    },
  );

  test.for([-1, 0.5, '1', Number.NaN])('refuses %j as the number of replicas', (replicas) => {
    expect(() => redisStore('redis://127.0.0.1', { replicas: replicas as number })).toThrow('whole number');
  });
});
