import { once } from 'node:events';
import { ToolError } from 'detent';
import { expect, test } from 'vitest';
import { eachStore } from '../support/stores.ts';
import type { Variation } from './fixtures/agent.ts';
import { manualClock } from './fixtures/clock.ts';
import {
  actionsUsed,
  answer,
  calls,
  openShop,
  outcomesOf,
  reaching,
  refund,
  type Shop,
} from './fixtures/shop.ts';

const TIMEOUT_MS = 60_000;
const GRACE_MS = 2000;

/** Starts a run whose tool ignores its signal, and goes on to `finish` only when the latch opens. */
async function stuckInTool(shop: Shop, variation: Variation['refund'] = {}, finish = shop.act) {
  const env = manualClock();
  const latch = shop.latch();
  const aborted = Promise.withResolvers<unknown>();
  const tool: Variation['refund'] = {
    ...variation,
    timeoutMs: TIMEOUT_MS,
    async execute(input, { signal }) {
      aborted.resolve(once(signal, 'abort'));
      await latch.pass();
      return finish(input);
    },
  };
  const runtime = await shop.worker({ refund: tool }, { env });
  const run = await runtime.start('shop', 'Refund Ann');
  await latch.reached;
  return { env, runtime, run, release: latch.open, aborted: aborted.promise };
}

function throwing(error: Error) {
  return () => {
    throw error;
  };
}

eachStore('a write that throws', (newStore) => {
  const twice = [calls(refund(10)), calls(refund(10))];

  test('may have applied, so its next call asks a person and shows the doubt, despite a grant', async () => {
    const shop = await openShop(newStore(), twice);
    const runtime = await shop.worker({
      rules: [{ tool: 'refund', decision: 'ask' }],
      refund: {
        execute(input) {
          shop.act(input);
          throw new Error('socket hang up');
        },
      },
    });
    const run = await answer(runtime, await runtime.run('shop', 'Refund Ann'), {
      type: 'approve',
      remember: true,
    });
    expect(run).toMatchObject({
      status: 'waiting',
      requests: [
        { type: 'approval', reason: expect.stringMatching(/may have been applied.*socket hang up/) },
      ],
      receipt: [{ outcome: 'failed', mayHaveApplied: true }, { outcome: 'pending' }],
    });
    expect(shop.ledger.lines()).toEqual(['ann 10']);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test('cancels a second call in the same reply', async () => {
    const shop = await openShop(newStore(), [calls(refund(10), refund(20))]);
    const runtime = await shop.worker({ refund: { execute: throwing(new Error('socket hang up')) } });
    const run = await runtime.run('shop', 'Refund Ann');
    expect(run.receipt).toMatchObject([
      { outcome: 'failed', mayHaveApplied: true },
      { outcome: 'cancelled' },
    ]);
  });

  test('a ToolError applied nothing, so the retry just runs', async () => {
    const shop = await openShop(newStore(), twice);
    const attempts = [throwing(new ToolError('Try again')), shop.act];
    const runtime = await shop.worker({ refund: { execute: (input) => attempts.shift()?.(input) } });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann'))).toEqual(['failed', 'succeeded']);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
    expect(await actionsUsed(runtime)).toBe(1);
  });
});

eachStore('a timeout', (newStore) => {
  test('aborts the signal, and a result within the grace stands', async () => {
    const shop = await openShop(newStore());
    const { env, runtime, run, release, aborted } = await stuckInTool(shop);
    env.advance(TIMEOUT_MS);
    await aborted;
    env.advance(GRACE_MS - 1);
    release();
    expect(await runtime.wait(run.id)).toMatchObject({
      status: 'completed',
      receipt: [{ outcome: 'succeeded' }],
    });
  });

  test('of a write that then throws holds the call for a person', async () => {
    const shop = await openShop(newStore());
    const { env, runtime, run, release } = await stuckInTool(shop, {}, throwing(new Error('aborted')));
    env.advance(TIMEOUT_MS);
    release();
    expect((await runtime.wait(run.id)).requests).toMatchObject([
      { type: 'unknown_outcome', reason: expect.stringContaining('timeout') },
    ]);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test('of a write that hangs holds the call, until its late result settles it', async () => {
    const shop = await openShop(newStore());
    const { env, runtime, run, release } = await stuckInTool(shop);
    env.advance(TIMEOUT_MS);
    env.advance(GRACE_MS);
    expect((await runtime.wait(run.id)).requests).toMatchObject([{ type: 'unknown_outcome' }]);
    release();
    expect(await reaching(runtime, run, 'completed')).toMatchObject({
      requests: [],
      receipt: [{ outcome: 'succeeded' }],
    });
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('then a late ToolError overrules a person who said applied, and gives the budget back', async () => {
    const shop = await openShop(newStore());
    const { env, runtime, run, release } = await stuckInTool(shop, {}, throwing(new ToolError('Declined')));
    env.advance(TIMEOUT_MS);
    env.advance(GRACE_MS);
    await answer(runtime, await runtime.wait(run.id), { type: 'resolve', outcome: 'applied' });
    release();
    await expect.poll(async () => outcomesOf(await runtime.get(run.id))).toEqual(['failed']);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test('of a read is simply a failure', async () => {
    const shop = await openShop(newStore());
    const { env, runtime, run } = await stuckInTool(shop, { readOnly: true });
    env.advance(TIMEOUT_MS);
    env.advance(GRACE_MS);
    expect((await runtime.wait(run.id)).status).toBe('completed');
    expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'timed_out', answerReadiness: false }]);
  });

  test('of an idempotent write runs it again three times at most, on one reservation', async () => {
    const shop = await openShop(newStore());
    const env = manualClock();
    const tool: Variation['refund'] = {
      idempotent: true,
      timeoutMs: TIMEOUT_MS,
      execute(_, { callId, signal }) {
        shop.ledger.append(callId);
        env.advance(TIMEOUT_MS);
        signal.throwIfAborted();
      },
    };
    const runtime = await shop.worker({ refund: tool }, { env });
    const { requests } = await runtime.run('shop', 'Refund Ann');
    expect(requests).toMatchObject([{ type: 'unknown_outcome' }]);
    expect(shop.ledger.lines()).toEqual(Array(4).fill(requests[0]?.callId));
    expect(await actionsUsed(runtime)).toBe(1);
  });
});

eachStore('a cancel', (newStore) => {
  test('from another process reaches the tool, and a result within the grace stands', async () => {
    const shop = await openShop(newStore());
    const { env, run, release, aborted } = await stuckInTool(shop);
    const cancelled = (await shop.client({}, { env })).cancel(run.id);
    await aborted;
    env.advance(GRACE_MS - 1);
    release();
    expect(await cancelled).toMatchObject({ status: 'cancelled', receipt: [{ outcome: 'succeeded' }] });
    expect(shop.endpoint.requests).toHaveLength(1);
  });

  test('ends the run with unknown if the tool hangs, and its late result corrects the receipt', async () => {
    const shop = await openShop(newStore());
    const { env, runtime, run, release, aborted } = await stuckInTool(shop);
    const cancelled = runtime.cancel(run.id);
    await aborted;
    env.advance(GRACE_MS);
    expect(await cancelled).toMatchObject({
      status: 'cancelled',
      requests: [],
      receipt: [{ outcome: 'unknown', mayHaveApplied: true }],
    });
    release();
    await expect.poll(async () => outcomesOf(await runtime.get(run.id))).toEqual(['succeeded']);
    expect(await actionsUsed(runtime)).toBe(1);
  });

  test("that leaves an outcome unknown makes the session's next call of that tool ask", async () => {
    const shop = await openShop(newStore(), [calls(refund(10)), calls(refund(10))]);
    const { runtime, run, release, aborted } = await stuckInTool(shop, {}, throwing(new Error('aborted')));
    const cancelled = runtime.cancel(run.id);
    await aborted;
    release();
    expect(outcomesOf(await cancelled)).toEqual(['unknown']);
    const next = await runtime.run('shop', 'Try again', { sessionId: run.sessionId });
    expect(next.requests).toMatchObject([{ reason: expect.stringContaining('may have been applied') }]);
  });

  test('of a read does not wait for it', async () => {
    const shop = await openShop(newStore());
    const { runtime, run, aborted } = await stuckInTool(shop, { readOnly: true });
    expect((await runtime.cancel(run.id)).status).toBe('cancelled');
    await aborted;
    expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'cancelled' }]);
  });
});
