import { once } from 'node:events';
import { ToolError } from 'detent';
import { describe, expect, test } from 'vitest';
import { call, openDesk } from './fixtures/desk.ts';
import { answer, outcomesOf } from './fixtures/shop.ts';

test('the model gets the note of a person who says that a call was not applied', async () => {
  const desk = openDesk(call('ship'));
  const execute = (_, { signal }) => once(signal, 'abort').then(() => signal.throwIfAborted());
  const runtime = await desk.deploy({ tools: [desk.tool('ship', { tier: 'mid', timeoutMs: 20, execute })] });
  const run = await runtime.run('desk', 'Ship it');
  await answer(runtime, run, { type: 'resolve', outcome: 'not_applied', output: 'The depot is shut' });
  expect(desk.told()).toEqual([expect.stringMatching(/not applied.*The depot is shut/)]);
  expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'failed', output: 'The depot is shut' }]);
});

describe('a write that ignores its signal', () => {
  async function running(traits = {}) {
    const desk = openDesk(call('ship'));
    const [begun, result] = [Promise.withResolvers<void>(), Promise.withResolvers()];
    function execute(_, { attach }) {
      attach({ name: 'label', text: 'Parcel 7' });
      begun.resolve();
      return result.promise;
    }
    const runtime = await desk.deploy({ tools: [desk.tool('ship', { tier: 'mid', execute, ...traits })] });
    const { id } = await runtime.start('desk', 'Ship it');
    await begun.promise;
    return { runtime, id, result };
  }

  test.for([
    ['what it returns', 'Booked', { outcome: 'succeeded', output: 'Booked' }, 1],
    ['its ToolError', new ToolError('No courier'), { outcome: 'failed', error: 'No courier' }, 0],
    ['what it throws', new Error('Reset'), { outcome: 'unknown', mayHaveApplied: true, error: 'Reset' }, 1],
  ] as const)('adds %s to the evidence after a cancel', async ([, late, expected, actions]) => {
    const { runtime, id, result } = await running();
    await runtime.cancel(id);
    expect(outcomesOf(await runtime.wait(id))).toEqual(['unknown']);
    result[late instanceof Error ? 'reject' : 'resolve'](late);
    await expect
      .poll(() => runtime.evidence(id))
      .toMatchObject([
        { ...expected, summary: expect.stringContaining('arrived late'), artifacts: [{ text: 'Parcel 7' }] },
      ]);
    expect(outcomesOf(await runtime.get(id))).toEqual([expected.outcome]);
    expect((await runtime.guardrails('desk')).used.actions).toBe(actions);
  });

  test('still waits for a person if it throws after its timeout', async () => {
    const { runtime, id, result } = await running({ timeoutMs: 20 });
    const run = await runtime.wait(id);
    result.reject(new Error('Reset'));
    await new Promise(setImmediate);
    expect(outcomesOf(await answer(runtime, run, { type: 'resolve', outcome: 'applied' }))).toEqual([
      'succeeded',
    ]);
  });
});
