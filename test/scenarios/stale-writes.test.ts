import { ToolError } from 'detent';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, openDesk } from './fixtures/desk.ts';
import { answer, eventsOf, outcomesOf } from './fixtures/shop.ts';

const [refund, email, look] = [call('refund', { usd: 5 }), call('email'), call('look')];

async function started(calls: ReturnType<typeof call>[], traits = {}, agent = {}) {
  const desk = openDesk(...calls);
  const tools = [
    desk.tool('refund', { tier: 'high', input: z.object({ usd: z.number() }), ...traits }),
    desk.tool('email', { tier: 'mid' }),
    desk.tool('wire', { tier: 'high' }),
    desk.tool('look', { readOnly: true }),
  ];
  const runtime = await desk.deploy({ tools, ...agent });
  return { ...desk, tools, runtime, run: await runtime.run('desk', 'Refund, and say so') };
}

describe('the later writes of a reply are cancelled, and its reads go on', () => {
  test('after a rejection', async () => {
    const { runtime, run, ledger, told } = await started([refund, email, look, email]);
    const ended = await answer(runtime, run, { type: 'reject' });
    expect(ledger.lines()).toEqual(['look {}']);
    expect([ended.outputKind, ...outcomesOf(ended)]).toEqual([
      'answer',
      'rejected',
      'cancelled',
      'cancelled',
    ]);
    expect(told()[1]).toContain('refund in the same reply did not succeed (rejected)');
    expect((await runtime.guardrails('desk')).used.actions).toBe(0);
  });

  test('after an edit', async () => {
    const { runtime, run, ledger, told } = await started([refund, email, look]);
    await answer(runtime, run, { type: 'approve', input: { usd: 2 } });
    expect(ledger.lines()).toEqual(['refund {"usd":2}', 'look {}']);
    expect(told()[1]).toContain('refund in the same reply was edited by a person');
  });

  test('after an expiry', async () => {
    const { runtime, run, ledger } = await started(
      [refund, email, look],
      {},
      { limits: { approvalTtlMs: 1 } },
    );
    await expect.poll(async () => (await runtime.get(run.id)).status).toBe('completed');
    expect(outcomesOf(await runtime.get(run.id))).toEqual(['expired', 'cancelled']);
    expect(ledger.lines()).toEqual(['look {}']);
  });

  test('after a steer has superseded the approval', async () => {
    const { runtime, run, ledger } = await started([refund, email, look]);
    await runtime.steer(run.id, { message: 'No refund' });
    expect(outcomesOf(await runtime.wait(run.id))).toEqual(['superseded', 'cancelled']);
    expect(ledger.lines()).toEqual(['look {}']);
  });

  test.for([new ToolError('Declined.'), new Error('The socket broke.')])('after %s', async (error) => {
    const { run, ledger } = await started([refund, email, look], {
      tier: 'mid',
      execute: () => Promise.reject(error),
    });
    expect(outcomesOf(run)).toEqual(['failed', 'cancelled']);
    expect(ledger.lines()).toEqual(['look {}']);
  });

  test.for([
    ['bad arguments', call('refund', { usd: 'lots' })],
    ['a misspelt name', call('refnud', { usd: 5 })],
  ] as const)('after %s, and nobody is asked about them', async ([, invalid]) => {
    const { runtime, run, ledger } = await started([invalid, email, call('wire'), look]);
    expect(ledger.lines()).toEqual(['look {}']);
    expect(outcomesOf(run).slice(-2)).toEqual(['cancelled', 'cancelled']);
    expect(await eventsOf(runtime, run, 'request.opened')).toEqual([]);
  });

  test('after a rejection that was stored with no worker running', async () => {
    const { runtime, run, ledger, deploy, tools } = await started([refund, email, look]);
    await runtime.close();
    const client = await deploy({ tools }, { concurrency: 0 });
    await client.respond(run.id, run.requests[0]!.id, { type: 'reject' });
    await (await deploy({ tools })).wait(run.id);
    expect(ledger.lines()).toEqual(['look {}']);
  });
});

describe('a write still runs', () => {
  test('after an approval whose edit changes nothing', async () => {
    const { runtime, run, ledger } = await started([refund, email]);
    await answer(runtime, run, { type: 'approve', input: { usd: 5 } });
    expect(ledger.lines()).toEqual(['refund {"usd":5}', 'email {}']);
  });

  test('after a read that was invalid, and before a write that was', async () => {
    const { ledger } = await started([call('look', '[1'), email, call('refund')]);
    expect(ledger.lines()).toEqual(['email {}']);
  });

  test.for(['before', 'after'])('if a person approves it, %s they reject the earlier one', async (when) => {
    const { runtime, run, ledger } = await started([refund, call('wire'), email]);
    const replies = [
      () => runtime.respond(run.id, run.requests[1]!.id, { type: 'approve' }),
      () => runtime.respond(run.id, run.requests[0]!.id, { type: 'reject' }),
    ];
    for (const reply of when === 'before' ? replies : replies.toReversed()) await reply();
    expect(outcomesOf(await runtime.wait(run.id))).toEqual(['rejected', 'succeeded', 'cancelled']);
    expect(ledger.lines()).toEqual(['wire {}']);
  });
});
