import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import { scriptedModel } from 'detent/testing';
import { expect, test } from 'vitest';
import { ask, failureOf, joined, lookup, question, replyOf } from './support.ts';

const secondRun: LanguageModelV4Prompt = [
  ...question,
  { role: 'assistant', content: [{ type: 'text', text: 'first' }] },
  ...question,
];

test('a reply holds reasoning, text and calls, and a string input is sent raw', async () => {
  const calls = [{ tool: 'lookup', input: { id: 7 } }, { tool: 'lookup', input: '{"id":' }, { tool: 'list' }];
  const result = await ask(scriptedModel([{ reasoning: 'Hm.', text: 'Looking.', calls }]));
  expect(replyOf(result).parts).toMatchObject([
    { type: 'reasoning', text: 'Hm.' },
    { type: 'text', text: 'Looking.' },
    { type: 'call', name: 'lookup', args: '{"id":7}' },
    { type: 'call', name: 'lookup', args: '{"id":' },
    { type: 'call', name: 'list', args: '{}' },
  ]);
  expect(result.usage).toEqual({ inputTokens: 5, outputTokens: 7, estimated: false });
});

test('a list is read by position in the session, whatever was asked before', async () => {
  const model = scriptedModel(['first', 'second']);
  const results = await Promise.all([secondRun, question, question].map((prompt) => ask(model, { prompt })));
  expect(results.map((result) => joined(result, 'text'))).toEqual(['second', 'first', 'first']);
  expect(model.requests[0]).toEqual({ prompt: secondRun, tools: [lookup], turn: 1 });
  expect(model.requests).toHaveLength(3);
});

test('running out is not retried, and says what is missing', async () => {
  expect(failureOf(await ask(scriptedModel(['first']), { prompt: secondRun }))).toEqual({
    kind: 'model_request',
    message: 'The scripted model was asked for reply 2, and its script has 1. Add a reply to the list.',
  });
});

test('a function sees the request, and none is kept', async () => {
  const model = scriptedModel(
    async ({ prompt, tools, turn }) => `${prompt.length} ${tools[0]?.name} ${turn}`,
  );
  expect(joined(await ask(model, { prompt: secondRun }), 'text')).toBe('3 lookup 1');
  expect(model.requests).toEqual([]);
});

test.for([
  [new Error('The line is down.'), 'transient'],
  [Object.assign(new Error('Who is this?'), { statusCode: 401 }), 'model_auth'],
] as const)("a function's throw is classed like a provider's error: %s", async ([error, kind]) => {
  const model = scriptedModel(() => Promise.reject(error));
  expect(failureOf(await ask(model)).kind).toBe(kind);
});

test.for([null, { tool: 'lookup', input: {} }, { calls: [{ name: 'lookup' }] }, { text: 7 }])(
  'the reply %j is refused with the right shape',
  async (reply) => {
    const failure = failureOf(await ask(scriptedModel([reply as never])));
    expect(failure).toEqual({
      kind: 'model_request',
      message: expect.stringContaining('calls: [{ tool, input }]'),
    });
  },
);

test('a script that is neither a list nor a function is refused', () => {
  expect(() => scriptedModel('Hello.' as never)).toThrow('a list of replies');
});

test('it also answers without streaming', async () => {
  const { content } = await scriptedModel(['first']).doGenerate({ prompt: question });
  expect(content).toEqual([{ type: 'text', text: 'first' }]);
});
