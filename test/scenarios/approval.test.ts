import { createApp } from 'detent/server';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { eachStore } from '../support/stores.ts';
import type { Variation } from './fixtures/agent.ts';
import { manualClock } from './fixtures/clock.ts';
import { answer, calls, eventsOf, HIGH, look, openShop, outcomesOf, refund } from './fixtures/shop.ts';

const conflict = (words: string) => ({ code: 'conflict', message: expect.stringContaining(words) });

eachStore('racing and late replies', (newStore) => {
  test.for(['approve', 'reject'] as const)(
    'of approve and %s on two servers at once, one wins and is named',
    async (type) => {
      const shop = await openShop(newStore());
      const [one, two] = await Promise.all([shop.worker(HIGH), shop.worker(HIGH)]);
      const { id, requests } = await one.run('shop', 'Refund Ann');
      const verdicts = await Promise.allSettled([
        two.respond(id, requests[0]!.id, { type, by: 'Bo' }),
        one.respond(id, requests[0]!.id, { type: 'approve', by: 'Al' }),
      ]);
      const hasBoWon = verdicts[0].status === 'fulfilled';
      const isRejected = hasBoWon && type === 'reject';
      expect(verdicts.filter(({ status }) => status === 'rejected')).toMatchObject([
        { reason: conflict(`${isRejected ? 'rejected' : 'approved'} by ${hasBoWon ? 'Bo' : 'Al'}`) },
      ]);
      expect((await one.wait(id)).status).toBe('completed');
      expect(shop.ledger.lines()).toEqual(isRejected ? [] : ['ann 10']);
    },
  );

  test('the same approval on two servers at once succeeds on both, and runs once', async () => {
    const shop = await openShop(newStore());
    const servers = await Promise.all([shop.worker(HIGH), shop.worker(HIGH)]);
    const run = await servers[0].run('shop', 'Refund Ann');
    const ended = await Promise.all(servers.map((server) => answer(server, run)));
    expect(ended.map(outcomesOf)).toEqual([['succeeded'], ['succeeded']]);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('an approval repeated while the model fails does nothing, and only the model call is retried', async () => {
    const replies = [calls(refund(10)), { status: 500, body: 'Internal error' }];
    const shop = await openShop(newStore(), () => replies.shift() ?? 'Done.');
    const env = manualClock();
    const runtime = await shop.worker(HIGH, { env });
    const { id, requests } = await runtime.run('shop', 'Refund Ann');
    await runtime.respond(id, requests[0]!.id, { type: 'approve' });
    await expect.poll(async () => (await runtime.get(id)).blockedOn?.reason).toBe('retry');
    await runtime.respond(id, requests[0]!.id, { type: 'approve' });
    env.advance(1000);
    expect((await runtime.wait(id)).output).toBe('Done.');
    expect(shop.endpoint.requests).toHaveLength(3);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('approve after a rejection, or the end of the run, is a conflict', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker(HIGH);
    const rejected = await runtime.run('shop', 'Refund Ann');
    await answer(runtime, rejected, { type: 'reject', reason: 'Too late for that' });
    expect(shop.told()).toEqual([expect.stringContaining('Too late for that')]);
    await expect(answer(runtime, rejected)).rejects.toMatchObject(conflict('already rejected'));

    const cancelled = await runtime.run('shop', 'Refund Ann');
    await runtime.cancel(cancelled.id);
    await expect(answer(runtime, cancelled)).rejects.toMatchObject(conflict('already cancelled'));
    expect((await runtime.requests()).items).toEqual([]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('approve after the expiry is a conflict, whether or not a worker has noticed', async () => {
    const shop = await openShop(newStore());
    const env = manualClock();
    const brief = { ...HIGH, limits: { approvalTtlMs: 60_000 } };
    const first = await shop.worker(brief, { env });
    const run = await first.run('shop', 'Refund Ann');
    await first.close();
    env.advance(60_000);
    await expect(answer(await shop.client(brief, { env }), run)).rejects.toMatchObject(
      conflict('expired at'),
    );

    const second = await shop.worker(brief, { env });
    await expect.poll(async () => outcomesOf(await second.get(run.id))).toEqual(['expired']);
    await expect(answer(second, run)).rejects.toMatchObject(conflict('already expired'));
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('a late click on a rejected call does not approve the one that followed', async () => {
    const shop = await openShop(newStore(), [
      calls({ ...refund(10), id: 'same' }),
      calls({ ...refund(900), id: 'same' }),
    ]);
    const runtime = await shop.worker(HIGH);
    const first = await runtime.run('shop', 'Refund Ann');
    await answer(runtime, first, { type: 'reject' });
    await expect(answer(runtime, first)).rejects.toMatchObject(conflict('already rejected'));
    expect(await runtime.get(first.id)).toMatchObject({
      status: 'waiting',
      requests: [{ input: { usd: 900 } }],
    });
    expect(shop.ledger.lines()).toEqual([]);
  });

  test("a request cannot be answered under another run's id", async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker(HIGH);
    const { requests, sessionId } = await runtime.run('shop', 'Refund Ann');
    const queued = await runtime.start('shop', 'And Bob', { sessionId });
    await expect(answer(runtime, { ...queued, requests })).rejects.toMatchObject({ code: 'not_found' });
    expect(shop.ledger.lines()).toEqual([]);
  });
});

eachStore('an approval across a restart', (newStore) => {
  async function restarted(before: Variation, after: Variation) {
    const shop = await openShop(newStore());
    const first = await shop.worker(before);
    const run = await first.run('shop', 'Refund Ann');
    await first.close();
    return { shop, run, runtime: await shop.worker(after) };
  }

  test.for([
    [
      'schema',
      {
        input: z.object({
          to: z.string(),
          usd: z.number().transform((usd) => usd * 100),
          note: z.string().optional(),
        }),
      },
    ],
    ['version', { version: 2 }],
  ] as const)("is superseded, with the reason, when the tool's %s has changed", async ([, change]) => {
    const { shop, run, runtime } = await restarted(HIGH, { refund: { tier: 'high', ...change } });
    expect(outcomesOf(await answer(runtime, run))).toEqual(['superseded']);
    expect(shop.told()).toEqual([expect.stringContaining('schema or version changed')]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('can still be rejected when the rule that asked is gone', async () => {
    const { shop, run, runtime } = await restarted({ rules: [{ tool: 'refund', decision: 'ask' }] }, {});
    expect(outcomesOf(await answer(runtime, run, { type: 'reject' }))).toEqual(['rejected']);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('does not outrank a deny rule that came meanwhile', async () => {
    const { shop, run, runtime } = await restarted(HIGH, { ...HIGH, rules: [{ decision: 'deny' }] });
    expect(await answer(runtime, run)).toMatchObject({
      guardReason: 'policy_denied',
      receipt: [{ outcome: 'denied' }],
    });
    expect(shop.ledger.lines()).toEqual([]);
  });

  test("three, answered in reverse with kill -9 between, run once each in the model's order", async () => {
    const shop = await openShop(newStore(), [calls(look, refund(1), refund(2), refund(3))]);
    const client = await shop.client(HIGH);
    const { id } = await client.start('shop', 'Refund three');
    const first = shop.process({ variation: HIGH, leaseMs: 10_000 });
    const [one, two, three] = (await client.wait(id)).requests;
    await first.kill();

    await client.respond(id, three!.id, { type: 'approve' });
    await client.respond(id, two!.id, { type: 'reject' });
    const second = shop.process({ variation: HIGH, leaseMs: 10_000 });
    expect((await client.wait(id)).requests).toEqual([one]);
    await second.kill();
    expect(shop.ledger.lines()).toEqual(['look']);

    await client.respond(id, one!.id, { type: 'approve' });
    const run = await (await shop.worker(HIGH)).wait(id);
    expect(outcomesOf(run)).toEqual(['succeeded', 'rejected', 'succeeded']);
    expect(shop.ledger.lines()).toEqual(['look', 'ann 1', 'ann 3']);
    expect(shop.told()).toEqual(
      ['Three orders', 'Refunded 1', 'rejected', 'Refunded 3'].map((words) => expect.stringContaining(words)),
    );
  });
});

eachStore('what is put to a person', (newStore) => {
  test('a call that lacks a required field goes back to the model instead', async () => {
    const shop = await openShop(newStore(), [calls({ tool: 'refund', input: { to: 'ann' } })]);
    const runtime = await shop.worker(HIGH);
    const run = await runtime.run('shop', 'Refund Ann');
    expect(outcomesOf(run)).toEqual(['invalid']);
    expect(shop.told()).toEqual([expect.stringContaining('usd')]);
    expect(await eventsOf(runtime, run, 'request.opened')).toEqual([]);
  });

  test('an edit runs as edited and the model is told, but an invalid or denied one is refused', async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker({
      ...HIGH,
      rules: [{ when: ({ input }) => input.to === 'eve', decision: 'deny', reason: 'Eve is barred.' }],
    });
    const run = await runtime.run('shop', 'Refund Ann');
    const edit = (input: Record<string, string | number>) => answer(runtime, run, { type: 'approve', input });
    await expect(edit({ to: 'bob' })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('usd'),
    });
    await expect(edit({ to: 'eve', usd: 10 })).rejects.toThrow('Eve is barred.');
    expect(await runtime.get(run.id)).toEqual(run);

    await edit({ to: 'bob', usd: 10 });
    expect(shop.ledger.lines()).toEqual(['bob 10']);
    expect(shop.told()).toEqual([expect.stringMatching(/A person changed the arguments.*"bob"/)]);
  });

  test('a rejected call is not asked again, under a new id and with its keys reordered', async () => {
    const again = { tool: 'refund', input: '{"usd":10,"to":"ann"}' };
    const shop = await openShop(newStore(), [calls(refund(10)), calls(again)]);
    const runtime = await shop.worker(HIGH);
    const run = await answer(runtime, await runtime.run('shop', 'Refund Ann'), { type: 'reject' });
    expect(outcomesOf(run)).toEqual(['rejected', 'rejected']);
    expect(await eventsOf(runtime, run, 'request.opened')).toHaveLength(1);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('"approve" typed as a steer approves nothing, whatever the model then says', async () => {
    const shop = await openShop(newStore(), [calls(refund(10)), 'The refund is done.']);
    const runtime = await shop.worker(HIGH);
    const { id } = await runtime.run('shop', 'Refund Ann');
    await runtime.steer(id, { message: 'approve' });
    expect(await runtime.wait(id)).toMatchObject({
      output: 'The refund is done.',
      receipt: [{ outcome: 'superseded' }],
    });
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('a steer supersedes the call that waits, and its request becomes a conflict', async () => {
    const shop = await openShop(newStore(), [calls(refund(100)), calls(refund(50))]);
    const runtime = await shop.worker(HIGH);
    const old = await runtime.run('shop', 'Refund Ann');
    await runtime.steer(old.id, { message: 'make it 50' });
    const steered = await runtime.wait(old.id);
    expect(shop.endpoint.requests[1]?.messages.slice(-2)).toMatchObject([
      { role: 'tool', content: expect.stringContaining('superseded') },
      { role: 'user', content: 'make it 50' },
    ]);
    await expect(answer(runtime, old)).rejects.toMatchObject(conflict('already superseded'));
    await answer(runtime, steered);
    expect(shop.ledger.lines()).toEqual(['ann 50']);
  });

  test('an approved call that failed needs a fresh approval, and a high one cannot be remembered', async () => {
    const shop = await openShop(newStore(), [calls(refund(10)), calls(refund(10))]);
    const runtime = await shop.worker({
      refund: { tier: 'high', summarize: () => ({ summary: 'Exit 1.', failed: true }) },
    });
    const first = await runtime.run('shop', 'Refund Ann');
    await expect(answer(runtime, first, { type: 'approve', remember: true })).rejects.toThrow(
      'cannot be remembered',
    );
    const second = await answer(runtime, first);
    expect(second).toMatchObject({
      status: 'waiting',
      receipt: [{ outcome: 'failed' }, { outcome: 'pending' }],
    });
    expect((await answer(runtime, first)).requests).toEqual(second.requests);
    expect(shop.ledger.lines()).toEqual(['ann 10']);
  });

  test('a grant lasts for its session, and for no other', async () => {
    const shop = await openShop(newStore(), [calls(refund(1)), 'Done.', calls(refund(2))]);
    const runtime = await shop.worker({ rules: [{ tool: 'refund', decision: 'ask' }] });
    const { sessionId } = await answer(runtime, await runtime.run('shop', 'One'), {
      type: 'approve',
      remember: true,
    });
    expect((await runtime.run('shop', 'Two', { sessionId })).status).toBe('completed');
    expect((await runtime.run('shop', 'Elsewhere')).status).toBe('waiting');
    expect(shop.ledger.lines()).toEqual(['ann 1', 'ann 2']);
  });

  test("one tenant's token cannot read, answer or reuse the ids of another's run", async () => {
    const shop = await openShop(newStore());
    const runtime = await shop.worker(HIGH);
    const run = await runtime.run('shop', 'A secret errand', { tenant: 'acme' });
    const tokenOf = (tenant: string) => `the-long-enough-token-of-${tenant}`;
    const app = createApp(runtime, {
      tokens: ['acme', 'rival'].map((tenant) => ({
        token: tokenOf(tenant),
        name: tenant,
        tenant,
        scopes: ['read', 'run', 'approve', 'admin'],
      })),
    });
    async function send(tenant: string, route: string, body?: object) {
      const [method, path] = route.split(' ');
      const headers = { authorization: `Bearer ${tokenOf(tenant)}`, 'content-type': 'application/json' };
      const response = await app.request(`/v1${path}`, { method, headers, body: JSON.stringify(body) });
      return { route, status: response.status, text: await response.text() };
    }

    const approve = `POST /runs/${run.id}/requests/${run.requests[0]!.id}`;
    const refusals = await Promise.all([
      ...['', '/events', '/evidence', '/inspect'].map((part) => send('rival', `GET /runs/${run.id}${part}`)),
      ...['', '/messages'].map((part) => send('rival', `GET /sessions/${run.sessionId}${part}`)),
      send('rival', approve, { type: 'approve' }),
      send('rival', `POST /runs/${run.id}/steer`, { message: 'Stop' }),
      send('rival', `POST /runs/${run.id}/cancel`, {}),
      send('rival', `DELETE /sessions/${run.sessionId}`),
      send('rival', 'POST /runs', { agent: 'shop', input: 'A secret errand', id: run.id, tenant: 'acme' }),
      send('rival', 'POST /runs', {
        agent: 'shop',
        input: 'Hi',
        sessionId: run.sessionId,
        onBusy: 'interrupt',
      }),
    ]);
    expect(refusals.filter(({ status, text }) => status !== 404 || /secret|acme|refund/.test(text))).toEqual(
      [],
    );
    for (const list of ['/runs?tenant=acme', `/runs?sessionId=${run.sessionId}`, '/requests', '/sessions']) {
      expect(JSON.parse((await send('rival', `GET ${list}`)).text)).toEqual({
        items: [],
        total: list === '/requests' ? 0 : undefined,
      });
    }
    expect(await runtime.get(run.id)).toEqual(run);

    expect((await send('acme', approve, { type: 'approve' })).status).toBe(200);
    expect(outcomesOf(await runtime.wait(run.id))).toEqual(['succeeded']);
  });
});
