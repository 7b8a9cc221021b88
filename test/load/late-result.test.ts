import { sqliteStore } from 'detent/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { Clock } from '../../actors/testing/clock.ts';
import { LEASE_MS, Process } from '../../actors/testing/crash/process.ts';
import { agentWith, calling, tool } from '../kernel/support.ts';

test('a suspect that waits to have the worker to itself goes on when a late result ends its call', async () => {
  const [clock, store, attempts] = [new Clock(), sqliteStore(':memory:'), []];
  const put = tool('put', () => new Promise((resolve) => attempts.push(resolve)), {
    tier: 'mid',
    idempotent: true,
  });
  const [suspect, other] = ['suspect', 'other'].map((name) =>
    agentWith([calling('put'), 'Done.'], { name, tools: [put] }),
  );
  const connect = (options) => store.connect({ ...options, now: () => clock.now });
  async function worker(...agents) {
    const host = { clock, id: realEnvironment.id, connect, onUse() {} };
    const process = new Process(host, (_, real, commit) => real.commit(commit));
    onTestFinished(() => process.freeze());
    const logger = { info() {}, warn() {}, error() {} };
    const runtime = await createRuntimeIn(process.env, {
      agents,
      store: process.store,
      leaseMs: LEASE_MS,
      logger,
    });
    return { process, runtime };
  }
  const eventually = (read) =>
    expect.poll(() => ((clock.now += LEASE_MS / 10), clock.ringDue(), read()), {
      interval: 1,
      timeout: 10_000,
    });

  let holder = await worker(suspect);
  const { id } = await holder.runtime.start('suspect', 'Put it');
  for (const count of [1, 2]) {
    await eventually(() => attempts.length).toBe(count);
    holder.process.freeze();
    holder = await worker(suspect);
  }
  await eventually(() => attempts.length).toBe(3);
  // The last worker is busy with a write, which the suspect has to wait for.
  const { runtime } = await worker(suspect, other);
  await runtime.start('other', 'Put it');
  await eventually(() => attempts.length).toBe(4);
  holder.process.freeze();
  await eventually(async () => (await runtime.get(id)).blockedOn?.reason).toBe('worker');

  holder.process.thaw();
  attempts[2]('Put.');
  await eventually(async () => (await runtime.get(id)).status).toBe('completed');
  expect(attempts).toHaveLength(4);
});
