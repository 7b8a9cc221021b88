import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { startWorker } from '../support/worker.ts';
import { call, openDesk } from './fixtures/desk.ts';
import { answer, outcomesOf } from './fixtures/shop.ts';

describe('a tool that is redeployed after a crash in its call', () => {
  const READ = { readOnly: true };
  const PUT = { tier: 'mid', idempotent: true };

  async function redeployed(before: object, after: object) {
    const desk = openDesk(call('sync'));
    const plan = { location: desk.store.location, traits: before };
    expect(await startWorker(new URL('fixtures/dying-worker.ts', import.meta.url), plan).exited).toBe(
      'SIGKILL',
    );
    const runtime = await desk.deploy({ tools: [desk.tool('sync', after)] });
    return { ...desk, runtime, run: await runtime.wait('run') };
  }

  test.for([
    ['a high write', { tier: 'high' }],
    ['a read that reaches the network', { ...READ, tier: 'low', effects: ['network'] }],
  ] as const)('is not replayed if the read has become %s', async ([, after]) => {
    const { run, runtime, ledger } = await redeployed(READ, after);
    expect(ledger.lines()).toEqual([]);
    expect(run.status).toBe('completed');
    expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'failed' }]);
  });

  test.for([
    ['is no longer idempotent', { tier: 'mid' }],
    ['has a higher tier for this input', { ...PUT, tier: () => 'high' }],
  ] as const)('is held for a person if the write %s', async ([, after]) => {
    const { run, ledger } = await redeployed(PUT, after);
    expect(ledger.lines()).toEqual([]);
    expect(run).toMatchObject({ status: 'waiting', requests: [{ type: 'unknown_outcome' }] });
  });

  test('is replayed if it has only gained an optional field and a lower tier', async () => {
    const input = z.object({ note: z.string().optional() });
    const { run, ledger } = await redeployed(PUT, { ...PUT, tier: 'low', input });
    expect(ledger.lines()).toEqual(['sync {}']);
    expect(outcomesOf(run)).toEqual(['succeeded']);
  });

  test.for([
    [
      'is asked to reconcile if only its description changed',
      { input: z.object({}).describe('New') },
      'succeeded',
    ],
    ['is not asked to reconcile if the write has become a read', READ, 'unknown'],
  ] as const)('%s', async ([, change, outcome]) => {
    const after = { tier: 'mid', reconcile: () => ({ outcome: 'applied' }), ...change };
    const { run } = await redeployed({ tier: 'mid', reconcile: true }, after);
    expect(outcomesOf(run)).toEqual([outcome]);
  });
});

describe('a tool that is redeployed while its approval waits', () => {
  const usd = z.number().describe('Dollars');
  const reworded = z.object({ usd: usd.describe('US dollars') });
  const widened = z.object({ usd, note: z.string().optional() });

  async function redeployed(after: object, agent = {}) {
    const desk = openDesk(call('refund', { usd: 5 }));
    const before = { tier: 'high', version: 1, input: z.object({ usd }) };
    const first = await desk.deploy({ tools: [desk.tool('refund', before)], ...agent });
    const run = await first.run('desk', 'Refund');
    await first.close();
    const runtime = await desk.deploy({ tools: [desk.tool('refund', { ...before, ...after })], ...agent });
    return { ...desk, run, runtime };
  }

  test.for([
    ['a description', reworded],
    ['an optional field', widened],
    ['JSON Schema in place of zod', { type: 'object', properties: { usd: { type: 'number' } } }],
  ] as const)('runs the call, if all that is new is %s', async ([, input]) => {
    const { run, runtime, ledger } = await redeployed({ input });
    expect(outcomesOf(await answer(runtime, run))).toEqual(['succeeded']);
    expect(ledger.lines()).toEqual(['refund {"usd":5}']);
  });

  test.for([
    ['a required field', { input: z.object({ usd, to: z.string() }) }],
    ['a default', { input: z.object({ usd, notify: z.boolean().default(true) }) }],
    ['a bound that the input breaks', { input: z.object({ usd: usd.max(1) }) }],
    ['another type', { input: z.object({ usd: z.string() }) }],
    ['another version', { input: reworded, version: 2 }],
    ['no version', { input: reworded, version: undefined }],
    ['readOnly', { readOnly: true }],
  ] as const)('supersedes the call, if it now has %s', async ([, change]) => {
    const { run, runtime, ledger } = await redeployed(change);
    expect(outcomesOf(await answer(runtime, run))).toEqual(['superseded']);
    expect(ledger.lines()).toEqual([]);
  });

  test('takes an edit that uses its new field', async () => {
    const { run, runtime, ledger } = await redeployed({ input: widened });
    await answer(runtime, run, { type: 'approve', input: { usd: 4, note: 'Late' } });
    expect(ledger.lines()).toEqual(['refund {"usd":4,"note":"Late"}']);
  });

  test('is simulated with its new preview in shadow mode', async () => {
    const { run, runtime } = await redeployed(
      { input: reworded, preview: () => 'Would pay' },
      { shadow: true },
    );
    await answer(runtime, run);
    expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'simulated', output: 'Would pay' }]);
  });
});

test.for([
  ['a refinement that it breaks', z.number().refine((usd) => usd < 2)],
  ['a transform', z.number().transform((usd) => usd * 100)],
] as const)(
  'an approval is superseded when its schema gains %s, which JSON Schema does not show',
  async ([, usd]) => {
    const desk = openDesk(call('pay', { usd: 5 }));
    const deploy = (field) => desk.deploy({ tools: [desk.tool('pay', { input: z.object({ usd: field }) })] });
    const { id, requests } = await (await deploy(z.number())).run('desk', 'Pay');
    const later = await deploy(usd);
    await later.respond(id, requests[0].id, { type: 'approve' });
    expect((await later.wait(id)).receipt).toMatchObject([{ outcome: 'superseded' }]);
  },
);
