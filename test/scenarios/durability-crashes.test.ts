import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { eachStore } from '../support/stores.ts';
import type { Variation } from './fixtures/agent.ts';
import { laggingClock, manualClock } from './fixtures/clock.ts';
import {
  actionsUsed,
  answer,
  eventsOf,
  HIGH,
  openShop,
  outcomesOf,
  reaching,
  SHORT_LEASE_MS,
  type Shop,
} from './fixtures/shop.ts';
import type { Fate } from './fixtures/worker.ts';
import { atCommit } from './fixtures/wrappers.ts';

/** A worker that starts after this finds the session in its first sweep, and not a second later. */
const leaseRunsOut = () => sleep(SHORT_LEASE_MS);

/** Gives a run to a process that kills itself, and the rest of it to a new worker. */
async function afterKill(shop: Shop, fate: Fate) {
  const { id } = await (await shop.client()).start('shop', 'Refund Ann');
  expect(await shop.process({ fate }).exited).toBe('SIGKILL');
  await leaseRunsOut();
  const runtime = await shop.worker();
  return { runtime, run: await runtime.wait(id) };
}

/** Leaves a run with a worker that froze inside `refund`. `wake` lets the tool return. */
async function frozenInTool(shop: Shop, variation: Variation['refund'] = {}) {
  const latch = shop.latch();
  const frozen = await shop.freezableWorker({
    refund: {
      ...variation,
      async execute(input) {
        frozen.freeze();
        await latch.pass();
        return shop.act(input);
      },
    },
  });
  const run = await (await shop.client()).start('shop', 'Refund Ann');
  await latch.reached;
  await leaseRunsOut();
  function wake() {
    frozen.thaw();
    latch.open();
  }
  return { run, wake };
}

eachStore('kill -9', (newStore) => {
  test('before the intent is stored, the call runs once', async () => {
    const shop = await openShop(newStore());
    const { runtime, run } = await afterKill(shop, 'dies before the intent');
    expect(run).toMatchObject({ status: 'completed', output: 'Done.', receipt: [{ outcome: 'succeeded' }] });
    expect(shop.ledger.lines()).toEqual(['ann 10']);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test('after the intent, the call is held, and not_applied gives the budget back', async () => {
    const shop = await openShop(newStore());
    const { runtime, run } = await afterKill(shop, 'dies after the intent');
    expect(run).toMatchObject({ status: 'waiting', requests: [{ type: 'unknown_outcome', tool: 'refund' }] });
    expect(await actionsUsed(runtime)).toBe(1);

    const ended = await answer(runtime, run, { type: 'resolve', outcome: 'not_applied' });
    expect(ended).toMatchObject({ status: 'completed', receipt: [{ outcome: 'failed' }] });
    expect(ended.receipt[0]).not.toHaveProperty('mayHaveApplied');
    expect(shop.told()).toEqual([expect.stringContaining('A person confirmed that it was not applied')]);
    expect(shop.ledger.lines()).toEqual([]);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test('after the effect, the call is held, and applied keeps the budget', async () => {
    const shop = await openShop(newStore());
    const { runtime, run } = await afterKill(shop, 'dies after the effect');
    expect(run).toMatchObject({ status: 'waiting', receipt: [{ outcome: 'unknown', mayHaveApplied: true }] });
    await expect(answer(runtime, run, { type: 'approve' })).rejects.toMatchObject({ code: 'invalid_input' });

    const ended = await answer(runtime, run, { type: 'resolve', outcome: 'applied', output: 'receipt 77' });
    expect(outcomesOf(ended)).toEqual(['succeeded']);
    expect(shop.told()).toEqual([
      expect.stringMatching(/receipt 77.*A person confirmed that it was applied/s),
    ]);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test('after the result, the result is reused', async () => {
    const shop = await openShop(newStore());
    const { run } = await afterKill(shop, 'dies after the result');
    expect(run).toMatchObject({ status: 'completed', receipt: [{ outcome: 'succeeded' }] });
    expect(shop.told()).toEqual(['[e1] <tool_output>Refunded 10 to ann.</tool_output>']);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });
});

eachStore('recovery', (newStore) => {
  test('reconcile settles a call that was applied, with no person', async () => {
    const shop = await openShop(newStore());
    const check = { reconcile: () => ({ outcome: 'applied', output: 'receipt 77' }) as const };
    const { run } = await frozenInTool(shop, check);
    const runtime = await shop.worker({ refund: check });
    expect(outcomesOf(await runtime.wait(run.id))).toEqual(['succeeded']);
    expect(shop.told()).toEqual([
      expect.stringMatching(/receipt 77.*own check confirmed that it was applied/s),
    ]);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test("reconcile's not_applied counts only once the attempt's timeout has passed", async () => {
    const shop = await openShop(newStore());
    let checks = 0;
    const check = {
      timeoutMs: 600_000,
      reconcile() {
        checks++;
        return { outcome: 'not_applied' } as const;
      },
    };
    const { run } = await frozenInTool(shop, check);
    const first = await shop.worker({ refund: check });
    await expect.poll(async () => (await first.get(run.id)).blockedOn?.reason).toBe('reconcile');
    const { blockedOn, receipt } = await first.get(run.id);
    expect(receipt).toMatchObject([{ outcome: 'pending' }]);
    await first.close();

    const later = await shop.worker({ refund: check }, { env: manualClock(blockedOn?.until) });
    expect(outcomesOf(await later.wait(run.id))).toEqual(['failed']);
    expect(shop.told()).toEqual([expect.stringContaining('own check confirmed that it was not applied')]);
    expect(checks).toBe(2);
    expect(await actionsUsed(later)).toBe(0);
  });

  test('a reconcile that throws leaves the question to a person', async () => {
    const shop = await openShop(newStore());
    const check = { reconcile: () => Promise.reject(new Error('The bank is down')) };
    const { run } = await frozenInTool(shop, check);
    const runtime = await shop.worker({ refund: check });
    expect((await runtime.wait(run.id)).requests).toMatchObject([{ type: 'unknown_outcome' }]);
    expect(shop.logs).toContainEqual(expect.stringContaining('The bank is down'));
  });

  test('a low write is not run again, and the Planner is told that nobody knows', async () => {
    const shop = await openShop(newStore());
    const { run } = await frozenInTool(shop, { tier: 'low' });
    const runtime = await shop.worker({ refund: { tier: 'low' } });
    expect(await runtime.wait(run.id)).toMatchObject({
      status: 'completed',
      receipt: [{ outcome: 'unknown' }],
    });
    expect(shop.told()).toEqual([expect.stringContaining('Nobody knows whether it was applied')]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('a tool that became idempotent only after the crash is not run again', async () => {
    const shop = await openShop(newStore());
    const { run } = await frozenInTool(shop);
    const runtime = await shop.worker({ refund: { idempotent: true } });
    expect((await runtime.wait(run.id)).requests).toMatchObject([{ type: 'unknown_outcome' }]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test.for(['idempotent', 'readOnly'])('a tool that is %s runs again under the same callId', async (flag) => {
    const shop = await openShop(newStore());
    const { run } = await frozenInTool(shop, { [flag]: true });
    const runtime = await shop.worker({ refund: { [flag]: true, execute: (_, { callId }) => callId } });
    await runtime.wait(run.id);
    const [evidence] = await runtime.evidence(run.id);
    expect(evidence?.outcome).toBe('succeeded');
    expect(await eventsOf(runtime, run, 'call.started')).toMatchObject([
      { attempt: 1, callId: evidence?.output },
      { attempt: 2, callId: evidence?.output },
    ]);
    expect(await actionsUsed(runtime)).toBe(flag === 'readOnly' ? 0 : 1);
  });

  test('five crashes on one model call end the run, and the session takes the next', async () => {
    let freeze: (() => void) | undefined;
    const shop = await openShop(newStore(), () => {
      freeze?.();
      return 'Done.';
    });
    const { id, sessionId } = await (await shop.client()).start('shop', 'Hello');
    for (let crashes = 1; crashes <= 5; crashes++) {
      ({ freeze } = await shop.freezableWorker());
      await expect.poll(() => shop.endpoint.requests.length).toBe(crashes);
      await leaseRunsOut();
    }
    const runtime = await shop.worker();
    expect(await runtime.wait(id)).toMatchObject({ status: 'failed', error: { code: 'crash_loop' } });
    expect(shop.endpoint.requests).toHaveLength(5);
    expect((await runtime.run('shop', 'Again', { sessionId })).output).toBe('Done.');
  });

  test('an approval that expired while every worker was down expires once, untouched', async () => {
    const shop = await openShop(newStore());
    const env = manualClock();
    const first = await shop.worker(HIGH, { env });
    const run = await first.run('shop', 'Refund Ann');
    await first.close();
    env.advance(7 * 24 * 3_600_000);

    const [second] = await Promise.all([shop.worker(HIGH, { env }), shop.worker(HIGH, { env })]);
    await expect.poll(() => shop.endpoint.requests.length).toBe(2);
    expect(outcomesOf(await second.wait(run.id))).toEqual(['expired']);
    expect(await eventsOf(second, run, 'request.closed')).toMatchObject([{ resolution: 'expired' }]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('a retry that fell due while every worker was down fires once, untouched', async () => {
    const busy = { status: 429, body: {}, headers: { 'retry-after': '30' } };
    const replies = [busy];
    const shop = await openShop(newStore(), () => replies.shift() ?? 'Done.');
    const env = manualClock();
    const first = await shop.worker({}, { env });
    const { id } = await first.start('shop', 'Hello');
    await expect.poll(async () => (await first.get(id)).blockedOn?.reason).toBe('retry');
    await first.close();
    env.advance(30_000);

    const [second] = await Promise.all([shop.worker({}, { env }), shop.worker({}, { env })]);
    await expect.poll(() => shop.endpoint.requests.length).toBe(2);
    expect((await second.wait(id)).output).toBe('Done.');
    expect(shop.endpoint.requests).toHaveLength(2);
  });
});

eachStore('a lease', (newStore) => {
  test('of 1 s is renewed through a 5 s tool, and a second worker keeps off', async () => {
    const shop = await openShop(newStore());
    const slow: Variation = { refund: { execute: (input) => sleep(5000).then(() => shop.act(input)) } };
    const runtime = await shop.worker(slow, { leaseMs: 1000 });
    // Should this whole process stall, the holder gets to renew before the other looks.
    await shop.worker(slow, { leaseMs: 1000, env: laggingClock(300) });
    const run = await runtime.run('shop', 'Refund Ann');
    expect(run).toMatchObject({ status: 'completed', receipt: [{ outcome: 'succeeded' }] });
    expect(await eventsOf(runtime, run, 'request.opened')).toEqual([]);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('that was lost before the tool began keeps it from running, which settles the doubt', async () => {
    const shop = await openShop(newStore());
    const latch = shop.latch();
    const store = atCommit(shop.store.open(), 'call.started', async (commit) => {
      const verdict = await commit();
      frozen.freeze();
      await latch.pass();
      return verdict;
    });
    const frozen = await shop.freezableWorker({}, { store });
    const run = await frozen.runtime.start('shop', 'Refund Ann');
    await latch.reached;
    await leaseRunsOut();
    const runtime = await shop.worker();
    expect((await runtime.wait(run.id)).requests).toMatchObject([{ type: 'unknown_outcome' }]);

    frozen.thaw();
    latch.open();
    expect(outcomesOf(await reaching(runtime, run, 'completed'))).toEqual(['failed']);
    expect(shop.ledger.lines()).toEqual([]);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test("is not needed for a frozen worker's result to settle the doubt", async () => {
    const shop = await openShop(newStore());
    const { run, wake } = await frozenInTool(shop);
    const runtime = await shop.worker();
    const held = await runtime.wait(run.id);
    wake();
    expect(outcomesOf(await reaching(runtime, run, 'completed'))).toEqual(['succeeded']);
    expect(shop.told()).toEqual(['[e1] <tool_output>Refunded 10 to ann.</tool_output>']);
    await expect(answer(runtime, held, { type: 'resolve', outcome: 'not_applied' })).rejects.toMatchObject({
      code: 'conflict',
    });
  });

  test('is not needed for a stopped process to correct the receipt and the budget, after the run', async () => {
    const shop = await openShop(newStore());
    const client = await shop.client();
    const { id, sessionId } = await client.start('shop', 'Refund Ann');
    const stopped = shop.process({ fate: 'freezes before the effect' });
    await stopped.firstMessage;
    await leaseRunsOut();
    const runtime = await shop.worker();
    const ended = await answer(runtime, await runtime.wait(id), { type: 'resolve', outcome: 'not_applied' });
    expect(outcomesOf(ended)).toEqual(['failed']);
    expect(await actionsUsed(runtime)).toBe(0);

    stopped.child.kill('SIGCONT');
    await expect.poll(async () => outcomesOf(await runtime.get(id))).toEqual(['succeeded']);
    expect(await runtime.evidence(id)).toMatchObject([
      { outcome: 'succeeded', output: 'Refunded 10 to ann.' },
    ]);
    expect(await actionsUsed(runtime)).toBe(1);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
    await runtime.run('shop', 'Did it work?', { sessionId });
    expect(JSON.stringify(shop.endpoint.requests.at(-1)?.messages)).toContain('Correction to [e1]');
  });
});

eachStore('close', (newStore) => {
  test('lets the running tool finish, frees the session at once and lets the process exit', async () => {
    const shop = await openShop(newStore());
    const client = await shop.client();
    const { id } = await client.start('shop', 'Refund Ann');
    const closing = shop.process({ fate: 'closes during the effect', leaseMs: 600_000 });
    await closing.firstMessage;
    closing.child.send('go on');
    expect(await closing.exited).toBe(0);
    expect(await client.get(id)).toMatchObject({ status: 'running', receipt: [{ outcome: 'succeeded' }] });

    expect((await (await shop.worker()).wait(id)).output).toBe('Done.');
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('leaves a model call to the next worker, and is never counted as a crash', async () => {
    const restarts = 6;
    const shop: Shop = await openShop(newStore(), () =>
      shop.endpoint.requests.length > restarts ? 'Done.' : { hang: true },
    );
    const { id } = await (await shop.client()).start('shop', 'Hello');
    for (let count = 1; count <= restarts; count++) {
      const runtime = await shop.worker({}, { leaseMs: 600_000 });
      await expect.poll(() => shop.endpoint.requests.length).toBe(count);
      await runtime.close();
      await expect(runtime.get(id)).rejects.toThrow('This runtime is closed');
    }
    expect((await (await shop.worker()).wait(id)).output).toBe('Done.');
  });
});
