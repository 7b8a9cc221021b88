import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { type HistoryTurn, replay } from '../../harness/models/history.ts';

const step = fc.record({
  model: fc.constantFrom('a:one', 'a:one', 'a:one', 'b:two'),
  system: fc.constantFrom('Help.', 'Help.', 'Help.', 'Be brief.'),
  toolUse: fc.constantFrom('auto' as const, 'auto' as const, 'none' as const),
  withReasoning: fc.constantFrom(true, true, true, false),
  hostId: fc.constantFrom('c1', 'c2', 'functions.pay:0'),
  isSigned: fc.boolean(),
  sequel: fc.constantFrom('goes on', 'goes on', 'goes on', 'loses the reply', 'rewrites a turn'),
});

test('a request that is built on the one before it equals one that is built from nothing', async () => {
  await fc.assert(
    fc.property(fc.array(step, { minLength: 8 }), (steps) => {
      const history: HistoryTurn[] = [{ kind: 'user', text: 'Pay.' }];
      for (const [
        index,
        { model, system, toolUse, withReasoning, hostId, isSigned, sequel },
      ] of steps.entries()) {
        const prefix = { prompt: [{ role: 'system' as const, content: system }], tools: [], toolUse };
        const providerOptions = isSigned ? { anthropic: { signature: 'abc' } } : undefined;
        const reply = [
          { type: 'reasoning' as const, text: 'Hm.', providerOptions },
          { type: 'call' as const, hostId, name: 'pay', args: '{}' },
        ];
        const [kept, fresh] = [history, structuredClone(history)].map((turns) => {
          const { prompt, record } = replay(model, prefix, turns, { withReasoning });
          return { prompt, ...record(reply) };
        });
        expect(kept).toEqual(fresh);

        const parts = kept.parts.map((part) =>
          part.type === 'call' ? { ...part, id: `call_${index}`, input: {} } : part,
        );
        if (sequel === 'rewrites a turn' && history.length > 1)
          history[1] = { kind: 'note', text: `Cut ${index}.` };
        if (sequel !== 'loses the reply')
          history.push({ kind: 'exchange', parts, origin: kept.origin, results: [{ text: 'Paid.' }] });
      }
    }),
    { seed: 7, numRuns: 100 },
  );
});
