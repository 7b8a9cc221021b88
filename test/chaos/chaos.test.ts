import { expect, test } from 'vitest';
import { redisServer } from '../support/redis.ts';
import { chaos } from './chaos.ts';

test.skipIf(!redisServer)(
  'kills, a freeze, a restart and a failover of Redis, and a noisy tenant repeat no write and lose no run',
  { timeout: 180_000 },
  async () => {
    const faults = { kills: 2, freezes: 1, restarts: 1, failovers: 1, crashers: 1 };

    const { problems, figures } = await chaos({
      runs: 24,
      workers: 3,
      concurrency: 4,
      replicas: 1,
      flood: 120,
      provider: 4,
      ...faults,
      signal: AbortSignal.timeout(150_000),
    });

    expect(problems).toEqual([]);
    expect(figures).toMatchObject({ ...faults, completed: 24, children: 24, webhooks: 24 });
  },
);
