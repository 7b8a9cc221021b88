import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Store } from 'detent';
import { redisStore } from 'detent/redis';
import { sqliteStore } from 'detent/sqlite';
import { afterAll, beforeAll, describe } from 'vitest';
import { redisServer, startRedis } from './redis.ts';
import { scratch } from './scratch.ts';

export interface TestStore {
  /** A file's path or a redis:// URL, for another process to open. */
  location: string;
  namespace?: string;
  /** Each call shares nothing in memory with the others, as in another process. */
  open(): Store;
}

export function newSqliteStore(): TestStore {
  const location = join(scratch(), 'runs.db');
  return { location, open: () => sqliteStore(location) };
}

export function newRedisStore(location: string): TestStore {
  const namespace = randomUUID();
  return { location, namespace, open: () => redisStore(location, { namespace }) };
}

/** Runs a suite on a SQLite file and on a real Redis. Call `newStore` inside a test, for an empty store. */
export function eachStore(title: string, suite: (newStore: () => TestStore) => void) {
  describe(`${title}, on SQLite`, () => suite(newSqliteStore));

  describe.skipIf(!redisServer)(`${title}, on Redis`, () => {
    let redis: Awaited<ReturnType<typeof startRedis>>;
    beforeAll(async () => {
      redis = await startRedis();
    });
    afterAll(() => redis.stop());
    suite(() => newRedisStore(redis.url));
  });
}
