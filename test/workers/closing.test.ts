import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { redisServer } from '../support/redis.ts';
import { newSite } from './site.ts';

/** A process that closes its runtime once its input ends, and never calls `process.exit`. */
function startCloser(env: Record<string, string>, when: string, concurrency: number) {
  const script = join(import.meta.dirname, 'fixtures/closer.ts');
  const child = spawn(process.execPath, ['--conditions=detent-source', script, when, String(concurrency)], {
    env,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  return {
    started: () => expect.poll(() => output).toContain('started'),
    /** Gives its status, and what it printed besides its log. */
    async finish() {
      child.stdin.end();
      const [status] = await closed;
      return {
        status,
        said: output.split('\n').filter((line) => line && !/^(started|\{"level")/.test(line)),
      };
    },
  };
}

describe.skipIf(!redisServer).each([
  ['a worker', 4],
  ['a client', 0],
])('%s exits by itself after close()', (_role, concurrency) => {
  test('straight after createRuntime', async () => {
    const { env } = await newSite();

    expect(await startCloser(env, 'at-once', concurrency).finish()).toEqual({ status: 0, said: ['closed'] });
  });

  test('straight after starting a run', async () => {
    const { env } = await newSite();

    expect(await startCloser(env, 'when-told', concurrency).finish()).toEqual({
      status: 0,
      said: ['closed'],
    });
  });

  test.each([
    ['has just died', 'when-told', ['closed']],
    ['has been down for a while', 'after-a-refusal', ['store_unavailable', 'closed']],
  ])('when Redis %s', async (_how, when, said) => {
    const site = await newSite();
    site.hold();
    const closer = startCloser(site.env, when, concurrency);
    await closer.started();
    if (concurrency > 0) await site.toolsBegun(1);

    await site.redis.kill();
    site.release();

    expect(await closer.finish()).toEqual({ status: 0, said });
  });
});
