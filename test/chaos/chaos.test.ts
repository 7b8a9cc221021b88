import { expect, test } from 'vitest';
import { redisServer } from '../support/redis.ts';
import { chaos } from './chaos.ts';

test.skipIf(!redisServer)(
  'kills, a freeze and a restart of Redis repeat no write and lose no run',
  { timeout: 180_000 },
  async () => {
    const faults = { kills: 3, freezes: 1, restarts: 1 };

    const { problems, figures } = await chaos({
      runs: 40,
      workers: 3,
      ...faults,
      signal: AbortSignal.timeout(150_000),
    });

    expect(problems).toEqual([]);
    expect(figures).toMatchObject({ ...faults, completed: 40, children: 40, webhooks: 40 });
  },
);
