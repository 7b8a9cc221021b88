import { expect, test } from 'vitest';
import { z } from 'zod';
import { call, openDesk } from './fixtures/desk.ts';
import { answer } from './fixtures/shop.ts';

async function waiting(usd: z.ZodType) {
  const desk = openDesk(call('refund', { usd: 5 }));
  const runtime = await desk.deploy({
    tools: [desk.tool('refund', { tier: 'high', input: z.object({ usd }) })],
  });
  return { ...desk, runtime, run: await runtime.run('desk', 'Refund') };
}

test('a request shows what a transform makes of the input, and that is what runs', async () => {
  const { runtime, run, ledger } = await waiting(z.number().transform((usd) => usd * 100));
  const shown = [{ input: { usd: 5 }, effectiveInput: { usd: 500 } }];
  expect(run.requests).toMatchObject(shown);
  expect((await runtime.requests()).items).toMatchObject(shown);
  await answer(runtime, run);
  expect(ledger.lines()).toEqual(['refund {"usd":500}']);
});

test('a value that JSON cannot hold is shown as text', async () => {
  const { run } = await waiting(z.number().transform((usd) => BigInt(usd) * 10n ** 18n));
  expect(run.requests).toMatchObject([{ effectiveInput: { usd: '5000000000000000000' } }]);
});

test('a transform that changes nothing gives no effectiveInput', async () => {
  const { run } = await waiting(z.number().transform(Math.abs));
  expect(run.requests[0]).not.toHaveProperty('effectiveInput');
});
