import { ToolError } from 'detent';
import { expect, test } from 'vitest';
import { eachStore } from '../support/stores.ts';
import type { Variation } from './fixtures/agent.ts';
import { manualClock } from './fixtures/clock.ts';
import {
  actionsUsed,
  answer,
  calls,
  eventsOf,
  HIGH,
  look,
  openShop,
  outcomesOf,
  refund,
} from './fixtures/shop.ts';
import { atCommit } from './fixtures/wrappers.ts';

const HOUR_MS = 3_600_000;
const inDollars = { spends: ({ usd }: { usd: number }) => ({ usd }) };

eachStore('the daily budget', (newStore) => {
  test('of 30 lets exactly 30 of 200 simultaneous calls from two processes run', async () => {
    const allHaveAsked = Promise.withResolvers<void>();
    let asked = 0;
    const shop = await openShop(newStore(), async ({ turn }) => {
      if (turn > 0) return 'Done.';
      if (++asked === 200) allHaveAsked.resolve();
      await allHaveAsked.promise;
      return calls(refund(10));
    });
    const variation = { budget: { actions: 30 } };
    const client = await shop.client(variation);
    const started = await Promise.all(Array.from({ length: 200 }, () => client.start('shop', 'Refund Ann')));
    // Neither has room for more than half, and the model answers none until both are full.
    const plan = { variation, concurrency: 100, leaseMs: 600_000 };
    shop.process(plan);
    shop.process(plan);
    await allHaveAsked.promise;

    const outcomes: string[] = [];
    for (const { id } of started) outcomes.push(...outcomesOf(await client.wait(id)));
    expect(shop.ledger.lines()).toHaveLength(30);
    expect(outcomes.toSorted()).toEqual([...Array(170).fill('blocked'), ...Array(30).fill('succeeded')]);
    expect(await actionsUsed(client)).toBe(30);
  }, 180_000);

  test('stops five calls in one reply at three, and still lets a read run', async () => {
    const shop = await openShop(newStore(), [calls(...[1, 2, 3, 4, 5].map((usd) => refund(usd)), look)]);
    const run = await (await shop.worker({ budget: { actions: 3 } })).run('shop', 'Refund all');
    expect(run).toMatchObject({ guardReason: 'budget_exhausted', output: expect.stringContaining('3 of 3') });
    expect(shop.ledger.lines()).toEqual(['ann 1', 'ann 2', 'ann 3', 'look']);
  });

  test('does not count a low write', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({ budget: { actions: 0 }, refund: { tier: 'low' } });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann'))).toEqual(['succeeded']);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test('blocks before anyone is asked, and blocks an approval that it can no longer cover', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({ ...HIGH, budget: { actions: 1 } });
    const first = await runtime.run('shop', 'One');
    const second = await runtime.run('shop', 'Two');
    expect(await actionsUsed(runtime)).toBe(0);
    await answer(runtime, first);
    expect(outcomesOf(await answer(runtime, second))).toEqual(['blocked']);
    const third = await runtime.run('shop', 'Three');
    expect(outcomesOf(third)).toEqual(['blocked']);
    expect(await eventsOf(runtime, third, 'request.opened')).toEqual([]);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('adds named amounts exactly', async () => {
    const shop = await openShop(
      newStore(),
      [0.1, 0.2, 0.01].map((usd) => calls(refund(usd))),
    );
    const runtime = await shop.worker({ budget: { amounts: { usd: 0.3 } }, refund: inDollars });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann'))).toEqual([
      'succeeded',
      'succeeded',
      'blocked',
    ]);
    expect((await runtime.guardrails('shop')).used).toEqual({ actions: 2, amounts: { usd: 0.3 } });
  });

  test('counts an edit as edited, and refuses one that it cannot cover', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({
      budget: { amounts: { usd: 50 } },
      refund: { ...inDollars, tier: 'high' },
    });
    const run = await runtime.run('shop', 'Refund Ann');
    const edit = (usd: number) => answer(runtime, run, { type: 'approve', input: { to: 'ann', usd } });
    await expect(edit(51)).rejects.toThrow('cannot cover 51');
    await edit(50);
    expect((await runtime.guardrails('shop')).used.amounts).toEqual({ usd: 50 });
  });

  test.for([-5, Number.NaN, Infinity])('runs nothing that spends %s', async (usd) => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({ refund: { spends: () => ({ usd }) } });
    expect((await runtime.run('shop', 'Refund Ann')).error).toMatchObject({
      code: 'policy_error',
      message: expect.stringContaining('"usd"'),
    });
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('starts afresh at midnight in its own time zone', async () => {
    const shop = await openShop(newStore());
    const env = manualClock('2030-06-01T23:30:00Z');
    const runtime = await shop.worker({ budget: { actions: 1, timeZone: 'America/New_York' } }, { env });
    const outcomes = [];
    for (const hours of [0, 1, 3, 0.5]) {
      env.advance(hours * HOUR_MS);
      outcomes.push(...outcomesOf(await runtime.run('shop', 'Refund Ann')));
    }
    expect(outcomes).toEqual(['succeeded', 'blocked', 'blocked', 'succeeded']);
    expect((await runtime.guardrails('shop')).day).toBe('2030-06-02');
  });

  test("is each tenant's own", async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({ budget: { actions: 1 } });
    const outcomes = [];
    for (const tenant of ['acme', 'acme', 'null', undefined]) {
      outcomes.push(...outcomesOf(await runtime.run('shop', 'Refund Ann', { tenant })));
    }
    expect(outcomes).toEqual(['succeeded', 'blocked', 'succeeded', 'succeeded']);
    expect([await actionsUsed(runtime, 'acme'), await actionsUsed(runtime, 'other')]).toEqual([1, 0]);
  });

  test('gives a release back to the day that reserved it', async () => {
    const shop = await openShop(newStore());
    const env = manualClock('2030-06-01T23:59:59Z');
    const latch = shop.latch();
    const declined = () => latch.pass().then(() => Promise.reject(new ToolError('Declined')));
    const attempts = [declined, () => 'Refunded.'];
    const runtime = await shop.worker(
      { refund: { ...inDollars, execute: () => attempts.shift()?.() } },
      { env },
    );
    const yesterday = await shop.client({}, { env: manualClock('2030-06-01T23:59:59Z') });
    const { id } = await runtime.start('shop', 'Late');
    await latch.reached;
    expect((await yesterday.guardrails('shop')).used).toEqual({ actions: 1, amounts: { usd: 10 } });

    env.advance(2000);
    await runtime.run('shop', 'Early');
    latch.open();
    await runtime.wait(id);
    expect((await yesterday.guardrails('shop')).used).toEqual({ actions: 0, amounts: { usd: 0 } });
    expect((await runtime.guardrails('shop')).used).toEqual({ actions: 1, amounts: { usd: 10 } });
  });

  test('takes a late result past a cap, in the same commit as a call that spends none of it', async () => {
    const shop = await openShop(newStore(), [calls(refund(10)), calls(refund(10, 'bob')), calls(refund(0))]);
    const env = manualClock();
    const latch = shop.latch();
    const variation: Variation = {
      budget: { amounts: { usd: 10 } },
      rules: [{ when: ({ input }) => input.usd === 0, decision: 'ask' }],
      refund: {
        ...inDollars,
        timeoutMs: 1000,
        execute: (input) => (input.to === 'bob' ? shop.act(input) : latch.pass().then(() => shop.act(input))),
      },
    };
    const store = atCommit(shop.store.open(), 'run.corrected', async (commit) => {
      await (await shop.client(variation, { env })).respond(id, asking.requests[0]!.id, { type: 'approve' });
      return commit();
    });
    const runtime = await shop.worker(variation, { env, store });
    const { id } = await runtime.start('shop', 'Refund Ann');
    await latch.reached;
    env.advance(1000);
    env.advance(2000);
    const asking = await answer(runtime, await runtime.wait(id), { type: 'resolve', outcome: 'not_applied' });
    latch.open();
    await expect.poll(() => shop.ledger.lines()).toEqual(['bob 10', 'ann 10', 'ann 0']);
    expect((await runtime.guardrails('shop')).used).toEqual({ actions: 3, amounts: { usd: 20 } });
  });

  test('follows a change from another process, and goes back to the definition on null', async () => {
    const shop = await openShop(newStore());
    const defined = { budget: { actions: 1, amounts: { usd: 500 } } };
    const [runtime, admin] = await Promise.all([shop.worker(defined), shop.client(defined)]);
    await runtime.run('shop', 'One');
    expect((await admin.setGuardrails('shop', { budget: { actions: 3 } })).budget).toEqual({
      actions: 3,
      amounts: { usd: 500 },
      timeZone: 'UTC',
    });
    expect(outcomesOf(await runtime.run('shop', 'Two'))).toEqual(['succeeded']);
    await admin.setGuardrails('shop', { budget: null });
    expect(outcomesOf(await runtime.run('shop', 'Three'))).toEqual(['blocked']);
  });
});

eachStore('a change of guardrails', (newStore) => {
  test.for([
    { patch: { shadow: true }, outcome: 'simulated' },
    { patch: { budget: { actions: 0 } }, outcome: 'blocked' },
  ])('between Policy and the commit leaves the call $outcome', async ({ patch, outcome }) => {
    const shop = await openShop(newStore());
    const admin = await shop.client();
    const store = atCommit(shop.store.open(), 'call.started', (commit) =>
      admin.setGuardrails('shop', patch).then(commit),
    );
    const runtime = await shop.worker({}, { store });
    expect(outcomesOf(await runtime.run('shop', 'Refund Ann'))).toEqual([outcome]);
    expect(shop.ledger.lines()).toEqual([]);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test('that is invalid is refused, and changes nothing', async () => {
    const admin = await (await openShop(newStore())).client();
    const before = await admin.guardrails('shop');
    await expect(
      admin.setGuardrails('shop', { shadow: true, budget: { timeZone: 'Mars/Olympus' } }),
    ).rejects.toThrow('time zone');
    await expect(admin.setGuardrails('shop', { budget: { actions: -1 } })).rejects.toThrow('budget.actions');
    await expect(admin.setGuardrails('shop', { shadow: ['refnud'] })).rejects.toThrow('"refnud"');
    expect(await admin.guardrails('shop')).toEqual(before);
  });

  test('replaces corrupt settings only when it gives both shadow and budget', async () => {
    const store = newStore();
    const admin = await (await openShop(store)).client();
    const connection = await store.open().connect({ logger: console, now: Date.now });
    await connection.setSettings('shop', '', '{"forma');
    await connection.close();

    await expect(admin.setGuardrails('shop', { shadow: false })).rejects.toThrow(
      'setting both shadow and budget',
    );
    expect(await admin.setGuardrails('shop', { shadow: true, budget: null })).toMatchObject({ shadow: true });
  });

  test('made by two processes at once keeps both', async () => {
    const shop = await openShop(newStore());
    const [one, two] = await Promise.all([shop.client(), shop.client()]);
    await Promise.all([
      one.setGuardrails('shop', { shadow: true }),
      two.setGuardrails('shop', { budget: { actions: 7 } }),
    ]);
    expect(await one.guardrails('shop')).toMatchObject({ shadow: true, budget: { actions: 7 } });
  });
});

eachStore('shadow mode', (newStore) => {
  test('runs reads, records the preview of a write, and costs no budget', async () => {
    const shop = await openShop(newStore(), [calls(look, refund(10))]);
    const runtime = await shop.worker({
      shadow: ['refund'],
      budget: { actions: 0 },
      refund: { preview: ({ usd }) => `Would refund ${usd}.` },
    });
    const run = await runtime.run('shop', 'Refund Ann');
    expect(await runtime.evidence(run.id)).toMatchObject([
      { outcome: 'succeeded' },
      { outcome: 'simulated', output: 'Would refund 10.' },
    ]);
    expect(shop.ledger.lines()).toEqual(['look']);
    expect(await actionsUsed(runtime)).toBe(0);
  });

  test.for([true, false])('switched from %s while a request waits keeps it from running', async (shadow) => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({ ...HIGH, shadow });
    const run = await runtime.run('shop', 'Refund Ann');
    expect(run.requests).toMatchObject([{ shadow }]);
    await runtime.setGuardrails('shop', { shadow: !shadow });
    expect(outcomesOf(await answer(runtime, run))).toEqual(['simulated']);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('grants nothing for real when a simulated request is remembered', async () => {
    const shop = await openShop(newStore(), [calls(refund(1)), calls(refund(2))]);
    const asking: Variation = { shadow: true, rules: [{ tool: 'refund', decision: 'ask' }] };
    const runtime = await shop.worker(asking);
    const run = await runtime.run('shop', 'Refund Ann');
    await runtime.setGuardrails('shop', { shadow: false });
    const next = await answer(runtime, run, { type: 'approve', remember: true });
    expect(next.requests).toMatchObject([{ input: { usd: 2 }, shadow: false }]);
    expect(shop.ledger.lines()).toEqual([]);
  });
});
