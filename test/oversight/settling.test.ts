import { defineTool } from 'detent';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { shop } from '../server/support.ts';

/** A run that was cancelled while its write was under way. */
async function cancelled() {
  const pay = defineTool({
    name: 'pay',
    description: 'Pay',
    input: z.object({}),
    tier: 'mid',
    execute: (_, { suspend }) => suspend(),
  });
  const { runtime } = await shop({
    script: [{ calls: [{ tool: 'pay', input: {} }] }],
    agent: { tools: [pay] },
  });
  const { id, receipt } = await runtime.cancel((await runtime.run('support', 'Pay')).id);
  expect(receipt).toMatchObject([{ outcome: 'unknown' }]);
  const [{ callId }] = receipt;
  return {
    runtime,
    id,
    callId,
    settle: (outcome) => runtime.respond(id, callId, { type: 'resolve', outcome, by: 'u_42' }),
    actions: async () => (await runtime.guardrails('support')).used.actions,
  };
}

test('a person settles the unknown outcome of a cancelled run, once', async () => {
  const { runtime, id, callId, settle, actions } = await cancelled();
  await expect(runtime.respond(id, callId, { type: 'approve' })).rejects.toMatchObject({ code: 'not_found' });
  const { receipt } = await settle('applied');
  expect(receipt[0]).toMatchObject({ outcome: 'succeeded' });
  expect(receipt[0].mayHaveApplied).toBeUndefined();
  expect((await runtime.evidence(id))[0].summary).toContain('u_42');
  await settle('applied');
  await expect(settle('not_applied')).rejects.toMatchObject({ code: 'conflict' });
  expect(await actions()).toBe(1);
});

test("the call's own result outranks what the person said, and the budget follows both", async () => {
  const { runtime, id, callId, settle, actions } = await cancelled();
  expect((await settle('not_applied')).receipt).toMatchObject([{ outcome: 'failed' }]);
  expect(await actions()).toBe(0);
  expect((await runtime.finishCall(id, callId, { output: 'Paid' })).receipt).toMatchObject([
    { outcome: 'succeeded' },
  ]);
  expect(await actions()).toBe(1);
});
