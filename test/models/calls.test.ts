import { describe, expect, test } from 'vitest';
import type { ModelResult } from '../../harness/models/call.ts';
import type { Reply } from '../support/endpoint.ts';
import { ask, finish, replyOf, serve, streaming } from './support.ts';
import { anthropicCall, anthropicStream, googleStream, responsesCall, responsesStream } from './wire.ts';

const chatSpecs = ['compatible:m', 'openai:gpt-4o', 'deepseek:deepseek-flash'];
const call = (args: string) => ({ type: 'call', name: 'lookup', args });
const cut = (args: string) => ({ ...call(args), cutOff: true });

/** A reply's parts without the provider's ids, and whether it was cut off. */
function written(result: ModelResult) {
  const { parts, cutOff } = replyOf(result);
  return { parts: parts.map((part) => ({ ...part, hostId: undefined })), cutOff };
}

async function replyTo(spec: string, reply: Reply, path?: string) {
  return written(await ask((await serve(spec, () => reply, path)).model));
}

describe.for(chatSpecs)('through %s', (spec) => {
  test.for([{ id: null }, { id: '' }, { id: 'same' }])(
    'calls whose ids are all $id stay apart',
    async ({ id }) => {
      const inputs = ['{"id":1}', '{"id":1}', '{"id":2}'];
      const { parts } = await replyTo(spec, {
        calls: inputs.map((input) => ({ tool: 'lookup', input, id })),
      });
      expect(parts).toEqual(inputs.map(call));
    },
  );

  test('arguments do not end at a prefix that parses', async () => {
    const { parts } = await replyTo(spec, { calls: [{ tool: 'lookup', input: '{"id":1}{"id":2}' }] });
    expect(parts).toEqual([call('{"id":1}{"id":2}')]);
  });

  test.for(['', '{"path":"/sr'])('only the call that met the limit at %j is cut off', async (args) => {
    const calls = ['', '{"id":1}', args].map((input) => ({ tool: 'lookup', input }));
    expect(await replyTo(spec, { calls, finish: 'length' })).toEqual({
      parts: [call(''), call('{"id":1}'), cut(args)],
      cutOff: true,
    });
  });

  test('a call that was whole before the limit is not cut off', async () => {
    const reply = await replyTo(spec, { calls: [{ tool: 'lookup', input: '{"id":1}' }], finish: 'length' });
    expect(reply).toEqual({ parts: [call('{"id":1}')], cutOff: true });
  });

  test('broken arguments arrive as they were sent when the finish reason is ordinary', async () => {
    const reply = await replyTo(spec, { calls: [{ tool: 'lookup', input: '{"path":"/sr' }] });
    expect(reply).toEqual({ parts: [call('{"path":"/sr')], cutOff: false });
  });
});

describe.for(['', '{"path":"/sr'])('arguments that stop at %j', (args) => {
  test('are cut off through anthropic', async () => {
    const reply = anthropicStream([anthropicCall(args)], 'max_tokens');
    expect(await replyTo('anthropic:claude-sonnet-4-5', reply)).toEqual({ parts: [cut(args)], cutOff: true });
  });

  test.for(['closed', 'left open'])(
    'are cut off through the Responses API, with the call %s',
    async (state) => {
      const events = responsesCall(args).slice(0, state === 'closed' ? undefined : -1);
      const reply = await replyTo('openai:gpt-5', responsesStream(events, 'incomplete'), '/responses');
      expect(reply).toMatchObject({ parts: [cut(args)], cutOff: true });
    },
  );
});

test('streamed arguments that google never finishes are cut off, not completed', async () => {
  const partialArgs = [{ jsonPath: '$.path', stringValue: '/sr', willContinue: true }];
  const reply = googleStream(
    [{ functionCall: { name: 'lookup', partialArgs, willContinue: true } }],
    'MAX_TOKENS',
  );
  expect(await replyTo('google:gemini-3.1-pro-preview', reply)).toEqual({
    parts: [cut('{"path":"/sr')],
    cutOff: true,
  });
});

test('a call that is never closed is cut off whatever the finish reason', async () => {
  const model = streaming([{ type: 'tool-input-start', id: 'a', toolName: 'lookup' }, finish('tool-calls')]);
  expect(written(await ask(model)).parts).toEqual([cut('')]);
});

test('calls that are open at once under one id keep their own arguments', async () => {
  const inputs = ['{"id":1}', '{"id":2}'];
  const model = streaming([
    ...inputs.flatMap((delta) => [
      { type: 'tool-input-start', id: 'a', toolName: 'lookup' },
      { type: 'tool-input-delta', id: 'a', delta },
    ]),
    ...[...inputs, '{"id":3}'].map((input) => ({
      type: 'tool-call',
      toolCallId: 'a',
      toolName: 'lookup',
      input,
    })),
    finish('tool-calls'),
  ]);
  expect(written(await ask(model)).parts).toEqual([...inputs, '{"id":3}'].map(call));
});

test('calls that the provider ran itself are not returned', async () => {
  const model = streaming([
    { type: 'tool-input-start', id: 'a', toolName: 'search' },
    { type: 'tool-call', toolCallId: 'a', toolName: 'search', input: '{}', providerExecuted: true },
    { type: 'tool-input-start', id: 'b', toolName: 'search', providerExecuted: true },
    finish(),
  ]);
  expect(written(await ask(model)).parts).toEqual([]);
});
