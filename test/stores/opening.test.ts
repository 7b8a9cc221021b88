import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { createRuntime, type Store } from 'detent';
import { redisStore } from 'detent/redis';
import { sqliteStore } from 'detent/sqlite';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { withRedis, withSqlite } from '../scenarios/fixtures/tamper.ts';
import { redisServer } from '../support/redis.ts';
import { scratch } from '../support/scratch.ts';
import { newRedisStore, newSqliteStore } from '../support/stores.ts';
import { serve } from './servers.ts';

/** Opens a store and closes it. Gives what was logged. */
async function visit(store: Store) {
  const logs: string[] = [];
  const at = (level: string) => (_: object, message: string) => void logs.push(`${level}: ${message}`);
  const logger = { info: at('info'), warn: at('warn'), error: at('error') };
  await (await createRuntime({ agents: [], store, logger })).close();
  return logs;
}

const refusal = (code: string, words: string) => ({ code, message: expect.stringContaining(words) });

describe('opening SQLite', () => {
  test('makes the folder, and a file that only its owner can read', async () => {
    const path = join(scratch(), 'state', 'runs.db');
    expect(await visit(sqliteStore(path))).toEqual([]);
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  test('refuses a newer format untouched', async () => {
    const store = newSqliteStore();
    await visit(store.open());
    withSqlite(store, (db) => db.exec('PRAGMA user_version = 3'));
    const before = readFileSync(store.location);
    await expect(visit(store.open())).rejects.toMatchObject(refusal('unsupported_format', 'Upgrade Detent'));
    expect(readFileSync(store.location).equals(before)).toBe(true);
  });

  test("refuses another program's database untouched", async () => {
    const store = newSqliteStore();
    withSqlite(store, (db) => db.exec('CREATE TABLE recipes (name TEXT)'));
    const before = readFileSync(store.location);
    await expect(visit(store.open())).rejects.toMatchObject(
      refusal('unsupported_format', "another program's"),
    );
    expect(readFileSync(store.location).equals(before)).toBe(true);
  });

  test('names a path that is a text file, a folder, or under a file', async () => {
    const folder = scratch();
    const notes = join(folder, 'notes.txt');
    writeFileSync(notes, 'Buy milk.\n');
    for (const path of [notes, folder, join(notes, 'runs.db')]) {
      await expect(visit(sqliteStore(path))).rejects.toMatchObject(refusal('store_unavailable', path));
    }
    expect(readFileSync(notes, 'utf8')).toBe('Buy milk.\n');
  });
});

describe.skipIf(!redisServer)('opening Redis', () => {
  test.for([
    ['--appendfsync always', []],
    ['--appendfsync everysec', [/^info: .*appendfsync always/]],
    ['--appendonly no', [/^warn: .*persistence is off/]],
    ['--appendfsync always --maxmemory-policy allkeys-lru', [/^warn: .*may evict/]],
  ] as const)('says what is at risk with %s', async ([settings, warnings]) => {
    const { url } = await serve(...settings.split(' '));
    expect(await visit(redisStore(url))).toEqual(warnings.map((warning) => expect.stringMatching(warning)));
  });

  test('refuses a newer format untouched', async () => {
    const store = newRedisStore((await serve()).url);
    await withRedis(store, async (redis, prefix) => {
      await redis.set(`${prefix}format`, 3);
      await expect(visit(store.open())).rejects.toMatchObject(
        refusal('unsupported_format', 'Upgrade Detent'),
      );
      expect([await redis.dbsize(), await redis.get(`${prefix}format`)]).toEqual([1, '3']);
    });
  });

  test('names the address and the cause, and never the password', async () => {
    const redis = await serve('--requirepass', 'right-secret');
    const address = `127.0.0.1:${redis.port}`;
    const failureOf = (password: string) =>
      visit(redisStore(`redis://:${password}@${address}`)).catch((error: unknown) => error);
    const wrong = await failureOf('wrong-secret');
    await redis.kill();
    const unreachable = await failureOf('right-secret');

    expect(wrong).toMatchObject(refusal('store_unavailable', `${address}: WRONGPASS`));
    expect(unreachable).toMatchObject(refusal('store_unavailable', `${address}: connect ECONNREFUSED`));
    expect(inspect([wrong, unreachable], { depth: null, showHidden: true })).not.toContain('-secret');
  });

  test("keeps to the prefix of a user's client, and leaves the client open", async () => {
    const client = new Redis((await serve()).url, { keyPrefix: 'app:' });
    onTestFinished(() => client.disconnect());
    await visit(redisStore(client));
    expect(await client.keys('*')).toEqual(['app:detent:{default}:format']);
  });

  test('refuses a URL of another scheme, and a namespace that would break the hash tag', () => {
    expect(() => redisStore('http://127.0.0.1')).toThrow('redis://');
    expect(() => redisStore('redis://127.0.0.1', { namespace: 'a}b' })).toThrow('A namespace is');
  });
});
