import { jsonSchema, tool, zodSchema } from 'ai';
import { type } from 'arktype';
import { defineAgent, defineTool } from 'detent';
import { fromAiSdk } from 'detent/ai-sdk';
import { expect, test } from 'vitest';
import { z } from 'zod';
import * as z3 from 'zod/v3';
import { base64Of, invoice, photo } from '../files/samples.ts';
import { filesIn } from '../files/support.ts';
import { callWith } from './support.ts';

const inputSchema = z.object({ usd: z.number() });
const json = { type: 'object', properties: { usd: { type: 'number' } }, required: ['usd'] };

function refund(more = {}, declared = { tier: 'mid' }) {
  const source = tool({
    description: 'Refund',
    inputSchema,
    execute: ({ usd }) => `Refunded ${usd}`,
    ...more,
  });
  return fromAiSdk({ refund: source }, { refund: declared })[0];
}

test.each([
  ['zod', inputSchema],
  ['zod 3', z3.object({ usd: z3.number() })],
  ['ArkType', type({ usd: 'number' })],
  ['zodSchema()', zodSchema(inputSchema)],
  ['jsonSchema()', jsonSchema(json)],
  ['a lazy schema', () => jsonSchema(json)],
])('a tool with %s is validated and called', async (_, schema) => {
  const { evidence } = await callWith(refund({ inputSchema: schema }), [{ usd: 'five' }, { usd: 5 }]);
  expect(evidence).toMatchObject([{ outcome: 'invalid' }, { outcome: 'succeeded', output: 'Refunded 5' }]);
});

test('a tool with nothing declared is high', async () => {
  const { run } = await callWith(refund({}, {}), [{ usd: 5 }]);
  expect(run.requests).toMatchObject([{ type: 'approval', tier: 'high' }]);
});

test('needsApproval asks for the calls that it names', async () => {
  const { run, evidence } = await callWith(refund({ needsApproval: ({ usd }) => usd > 100 }), [
    { usd: 5 },
    { usd: 500 },
  ]);
  expect(evidence).toMatchObject([{ outcome: 'succeeded' }]);
  expect(run.requests).toMatchObject([{ input: { usd: 500 } }]);
});

test('execute gets the call id and the signal, and may stream', async () => {
  async function* execute(_input, { toolCallId, abortSignal }) {
    yield 'working';
    yield { toolCallId, aborted: abortSignal.aborted };
  }
  const { evidence, warnings } = await callWith(refund({ execute }), [{ usd: 5 }]);
  expect(evidence[0].output).toEqual({ toolCallId: evidence[0].callId, aborted: false });
  expect(warnings()).toEqual([]);
});

test('the model sees the images and PDFs of toModelOutput, and no address is fetched', async () => {
  const value = [
    { type: 'image-data', mediaType: 'image/png', data: base64Of(photo) },
    {
      type: 'file',
      mediaType: 'application/pdf',
      filename: 'a.pdf',
      data: { type: 'data', data: invoice.data },
    },
    { type: 'image-url', url: 'http://127.0.0.1:1/a.png' },
  ];
  const toModelOutput = () => ({ type: 'content', value });
  const { evidence, model } = await callWith(refund({ toModelOutput }), [{ usd: 5 }]);
  expect(filesIn(model.requests[1].prompt)).toEqual([photo, invoice].map(base64Of));
  expect(evidence[0].output).toBe(
    '[file: file-1, image/png]\n[file: a.pdf, application/pdf]\n(image-url left out)',
  );
});

test('the model sees only what toModelOutput gives', async () => {
  const execute = () => ({ ok: true, card: '4242' });
  const toModelOutput = ({ output }) => ({ type: 'json', value: { ok: output.ok } });
  const { evidence } = await callWith(refund({ execute, toModelOutput }), [{ usd: 5 }]);
  expect(evidence[0].output).toEqual({ ok: true });
});

test("execute gets the session's context, and does not run if that fails its contextSchema", async () => {
  const execute = (_input, { context }) => context.user;
  const { runtime, evidence } = await callWith(
    refund({ execute, contextSchema: z.object({ user: z.string() }) }),
    [{ usd: 5 }],
  );
  expect(evidence[0]).toMatchObject({ outcome: 'failed', error: expect.stringContaining('contextSchema') });
  const run = await runtime.run('clerk', 'Go', { context: { user: 'u_1' } });
  expect((await runtime.evidence(run.id))[0].output).toBe('u_1');
});

test.each([
  [() => refund({ execute: undefined }), '"refund": it has no execute'],
  [() => refund({ description: () => 'Refund' }), '"refund": its description is a function'],
  [
    () => refund({ inputSchema: jsonSchema(Promise.resolve(json)) }),
    '"refund": its JSON Schema is a promise',
  ],
  [() => refund({ inputSchema: undefined, parameters: inputSchema }), '"refund": it has no inputSchema'],
  [() => fromAiSdk([tool({ inputSchema, execute() {} })]), 'tools by name'],
  [() => fromAiSdk(tool({ inputSchema, execute() {} })), 'tools by name'],
  [
    () => defineAgent({ name: 'a', model: 'ollama:a', tools: { refund: tool({ inputSchema }) } }),
    'fromAiSdk',
  ],
  [() => defineTool(tool({ inputSchema })), 'fromAiSdk'],
  [() => refund({}, { tier: 'medium' }), '"refund": tier must be'],
  [() => fromAiSdk({}, { refnud: { tier: 'mid' } }), '"refnud": it is declared'],
])('what cannot be run is refused by name (%#)', (convert, words) => {
  expect(convert).toThrow(words);
});
