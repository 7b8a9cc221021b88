import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { type Environment, realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import type { Commit } from '../../actors/stores/store.ts';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { manualClock } from '../scenarios/fixtures/clock.ts';
import { patched } from '../scenarios/fixtures/wrappers.ts';
import { eachStore } from '../support/stores.ts';

async function openIn(env: Environment, options: Parameters<typeof createRuntimeIn>[1]) {
  const runtime = await createRuntimeIn(env, options);
  onTestFinished(() => runtime.close());
  return runtime;
}

eachStore('a worker', (newStore) => {
  /** The commits that hold the results of that many parallel reads. */
  async function commitsOfReads(count: number, result: () => string) {
    const commits: Commit[] = [];
    const store = patched(newStore().open(), (connection) => {
      const commit = connection.commit.bind(connection);
      connection.commit = (given) => (commits.push(given), commit(given));
    });
    const calls = Array.from({ length: count }, (_, at) => ({ tool: 'read', input: { at } }));
    const agent = agentWith([{ calls }, 'Done.'], {
      tools: [tool('read', result)],
      limits: { contextTokens: 1e9 },
    });
    const runtime = await openIn(realEnvironment, { agents: [agent], store });
    const { id } = await runtime.run('clerk', 'Read');
    expect((await runtime.evidence(id)).map(({ outcome }) => outcome)).toEqual(calls.map(() => 'succeeded'));
    return commits.filter(({ chunk }) => chunk.includes('"call.ended"'));
  }

  test('stores results that are ready together in one commit', async () => {
    expect((await commitsOfReads(64, () => 'Read.')).length).toBeLessThan(5);
  });

  test('gives each large result a commit of its own', async () => {
    expect(await commitsOfReads(3, () => randomBytes(1_200_000).toString('base64'))).toHaveLength(3);
  });

  test('deletes all that has expired without a pause between batches', async () => {
    const store = newStore();
    const agents = [agentWith(['Done.'])];
    const first = await open(store, agents);
    await Promise.all(Array.from({ length: 130 }, () => first.run('clerk', 'Hello')));
    await first.close();

    // Its clock stands still, so a pause would last for ever.
    const runtime = await openIn(manualClock('2100-01-01'), { agents, store: store.open(), retentionMs: 1 });

    await expect.poll(async () => (await runtime.sessions.list()).items).toEqual([]);
  });

  test('goes on renewing its lease when the clock steps back', async () => {
    const store = newStore();
    let [stepMs, renewals] = [0, 0];
    const counted = patched(store.open(), (connection) => {
      const renew = connection.renew.bind(connection);
      connection.renew = (...args) => (renewals++, renew(...args));
    });
    async function outlastThreeRenewals() {
      stepMs = 3_600_000;
      for (const before = renewals; renewals < before + 3;) await sleep(20);
    }
    const agents = [
      agentWith([calling('work'), 'Done.'], {
        tools: [tool('work', outlastThreeRenewals, { tier: 'mid', timeoutMs: 10_000 })],
      }),
    ];
    const env = { ...realEnvironment, now: () => Date.now() - stepMs };
    const runtime = await openIn(env, { agents, store: counted, leaseMs: 400 });

    expect(await runtime.run('clerk', 'Work')).toMatchObject({ receipt: [{ outcome: 'succeeded' }] });
  });
});
