import { normalizeActions } from 'detent/guardrails';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isCallAsText } from '../../guardrails/normalize/actions.ts';
import { fenced, jsonObject, noise, seeded } from './arbitraries.ts';

const isTool = (name: string) => name === 'refund';
const tagged = (text: string) => `<tool_call>\n${text}\n</tool_call>`;
const call = '{"action":"call","tool":"refund","args":{"id":7}}';
const named = '{"name":"refund","arguments":{"id":7}}';

test.each([
  call,
  fenced(call),
  `[${named}]`,
  tagged(named),
  `<think>They want {a refund}.</think>\n${call}`,
  `[TOOL_CALLS][${named}]`,
  "{'tool': 'refund', 'parameters': {'id': 7}}",
  '{"tool_calls":[{"id":"c1","type":"function","function":{"name":"refund","arguments":{"id":7}}}]}',
])('%j is a call', (text) => {
  expect(normalizeActions(text)).toEqual([{ action: 'call', tool: 'refund', args: { id: 7 } }]);
  expect(isCallAsText(text, isTool)).toBe(true);
});

test.each([
  `You would write ${call} to do that.`,
  `For example:\n${fenced(call)}`,
  `${fenced(call)}\nThat is what a call looks like.`,
  '<tool_call> tags wrap a call.',
  '[1] is the source.',
  '{"name":"Ann"}',
  '{"name":"refund"}',
  '[{"name":"refund","input":"a form","owner":"Ann"}]',
  fenced('const a = 1;'),
])('%j is an answer', (text) => {
  expect(normalizeActions(text)).toEqual([{ action: 'answer', text }]);
  expect(isCallAsText(text, isTool)).toBe(false);
});

test('a JSON answer whose action field names a tool is not a call', () => {
  expect(isCallAsText('{"action":"refund","usd":5}', isTool)).toBe(false);
});

test.each([
  `[${call}, {"action":"call","tool":"ref`,
  `${tagged(named)}\n<tool_call>{"name":`,
  `[${call}, 7]`,
  '{"action":"call","tool":"refund","id":7}',
  '{"action":"call","tool":"refund","args":{"id":seven}}',
  tagged('<function=refund></function>'),
])('%j is invalid', (text) => {
  expect(normalizeActions(text).at(-1)?.action).toBe('invalid');
  expect(isCallAsText(text, isTool)).toBe(true);
});

test('a tool may share its name with another action', () => {
  expect(normalizeActions('{"action":"think","goal":"g"}\n{"action":"call","tool":"think"}')).toEqual([
    { action: 'think', goal: 'g' },
    { action: 'call', tool: 'think', args: {} },
  ]);
});

test('an item that cannot be read keeps its place', () => {
  const cut = { action: 'call', tool: 'refund', args: '{"id":' };
  expect(normalizeActions([null, cut, { action: 'answer', text: 'Done' }])).toEqual([
    { action: 'invalid', problem: expect.any(String), raw: null },
    { action: 'invalid', problem: expect.stringContaining('cut off'), raw: cut },
    { action: 'answer', text: 'Done' },
  ]);
});

const action = fc.oneof(
  fc.record({ action: fc.constant('call'), tool: fc.string({ minLength: 1 }), args: jsonObject }),
  fc.record({ action: fc.constant('think'), reasoning: jsonObject }),
  fc.record({ action: fc.constant('answer'), text: noise }),
);

test('no action of an array is dropped, changed or moved', async () => {
  await fc.assert(
    fc.property(fc.array(action, { minLength: 1, maxLength: 6 }), (actions) => {
      const text = JSON.stringify(actions);
      const each = actions.map((one) => JSON.stringify(one));
      expect(normalizeActions(actions)).toEqual(actions);
      for (const reply of [text, fenced(text), each.map(fenced).join('\n'), each.map(tagged).join('')]) {
        expect(normalizeActions(reply)).toEqual(actions);
      }
    }),
    seeded(300),
  );
});

test('no proper prefix of a reply is run, or taken for an answer', async () => {
  await fc.assert(
    fc.property(fc.array(action, { minLength: 1, maxLength: 2 }), (actions) => {
      const text = JSON.stringify(actions);
      for (let length = 1; length < text.length; length += 1) {
        expect(normalizeActions(text.slice(0, length))).toMatchObject([{ action: 'invalid' }]);
      }
    }),
    seeded(60),
  );
});

test('nothing makes the readers throw', async () => {
  await fc.assert(
    fc.property(noise, fc.anything({ withBigInt: true }), (text, value) => {
      expect(() => isCallAsText(text, isTool)).not.toThrow();
      for (const one of [text, value].flatMap(normalizeActions)) expect(one.action).toBeTypeOf('string');
    }),
    seeded(3000),
  );
  const cycle: unknown[] = [];
  cycle.push(cycle);
  expect(normalizeActions(cycle)).toMatchObject([{ action: 'invalid' }]);
});
