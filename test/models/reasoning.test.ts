import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import { languageModel } from 'detent';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { ReplyPart } from '../../harness/models/call.ts';
import type { Reply } from '../support/endpoint.ts';
import { startHost } from '../support/hosts.ts';
import {
  apiKey,
  ask,
  finish,
  joined,
  lookup,
  question,
  recordDeltas,
  replyOf,
  serve,
  streaming,
} from './support.ts';
import { anthropicCall, anthropicStream, googleStream, responsesCall, responsesStream } from './wire.ts';

const thought = '\n  Check "order 7" — 注文 😀 \\n first.\t\n';
const signature = 'c2lnbmVk+/==';

function continued(parts: ReplyPart[]): LanguageModelV4Prompt {
  const call = { toolCallId: 'c1', toolName: 'lookup' };
  const content = parts.map((part) =>
    part.type === 'call'
      ? {
          type: 'tool-call' as const,
          ...call,
          input: JSON.parse(part.args),
          providerOptions: part.providerOptions,
        }
      : part,
  );
  const result = { type: 'tool-result', ...call, output: { type: 'text', value: 'shipped' } } as const;
  return [...question, { role: 'assistant', content }, { role: 'tool', content: [result] }];
}

/** The body of the request that follows this reply, once the reply has been stored and read back. */
async function nextRequest(spec: string, reply: Reply, path?: string) {
  const { model, requests } = await serve(spec, () => reply, path);
  const { parts } = replyOf(await ask(model));
  const stored = JSON.parse(JSON.stringify(parts));
  expect(stored).toStrictEqual(parts);
  replyOf(await ask(model, { prompt: continued(stored) }));
  return requests[1]?.body;
}

describe('reasoning goes back byte for byte', () => {
  test('anthropic: signed and redacted thinking', async () => {
    const signed = [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: thought },
      { type: 'signature_delta', signature },
    ];
    const redacted = { type: 'redacted_thinking', data: 'b3BhcXVl' };
    const reply = anthropicStream([signed, [redacted], anthropicCall('{}')], 'tool_use');
    const content = [{ type: 'thinking', thinking: thought, signature }, redacted, { type: 'tool_use' }];
    expect(await nextRequest('anthropic:claude-sonnet-4-5', reply)).toMatchObject({
      messages: [{}, { content }, {}],
    });
  });

  test.for(['deepseek:deepseek-v4-pro', 'compatible:m', 'ollama:qwen3'])(
    '%s: reasoning text',
    async (spec) => {
      const body = await nextRequest(spec, { reasoning: thought, calls: [{ tool: 'lookup', input: {} }] });
      expect(body).toMatchObject({ messages: [{}, { reasoning_content: thought }, {}] });
    },
  );

  test('google: thoughts, and signatures on text and calls', async () => {
    const parts = [
      { text: thought, thought: true },
      { text: 'Looking.', thoughtSignature: 'dGV4dA==' },
      { functionCall: { name: 'lookup', args: { id: 7 } }, thoughtSignature: signature },
    ];
    const body = await nextRequest('google:gemini-3.1-pro-preview', googleStream(parts, 'STOP'));
    expect(body).toMatchObject({ contents: [{}, { parts }, {}] });
  });

  test('openai: encrypted reasoning, with nothing stored at the provider', async () => {
    const item = { type: 'reasoning', id: 'rs_1' };
    const summary = { item_id: 'rs_1', output_index: 0, summary_index: 0 };
    const events = [
      { type: 'response.output_item.added', output_index: 0, item },
      { type: 'response.reasoning_summary_part.added', ...summary },
      { type: 'response.reasoning_summary_text.delta', ...summary, delta: thought },
      { type: 'response.reasoning_summary_part.done', ...summary },
      { type: 'response.output_item.done', output_index: 0, item: { ...item, encrypted_content: signature } },
      ...responsesCall('{}'),
    ];
    expect(
      await nextRequest('openai:gpt-5', responsesStream(events, 'completed'), '/responses'),
    ).toMatchObject({
      store: false,
      include: ['reasoning.encrypted_content'],
      input: [
        { role: 'user' },
        { type: 'reasoning', encrypted_content: signature, summary: [{ text: thought }] },
        { type: 'function_call', call_id: 'c1' },
        { type: 'function_call_output', call_id: 'c1' },
      ],
    });
  });
});

describe('a reply stored in format 1, which names no model,', () => {
  const history = (providerOptions?) => [
    { kind: 'user' as const, text: 'Where is order 7?' },
    {
      kind: 'exchange' as const,
      parts: [
        { type: 'reasoning' as const, text: thought, providerOptions },
        { type: 'call' as const, id: 'call_abcdefghijk', name: 'lookup', input: {} },
      ],
      results: [{ text: 'shipped' }],
    },
  ];

  test.for([
    ['loses signed thinking, whose binding is unknown', 'anthropic', { anthropic: { signature } }, false],
    ['keeps plain reasoning, which some providers demand', 'deepseek', undefined, true],
  ] as const)('%s', async ([, name, metadata, isKept]) => {
    const { baseUrl, specs, asked, refusals, close } = await startHost(name, () => ({ text: 'Shipped.' }));
    onTestFinished(close);
    replyOf(
      await ask(languageModel(specs[0], { baseUrl, apiKey }), {
        prompt: [],
        tools: [{ ...lookup, inputSchema: { type: 'object', properties: {} } }],
        history: history(metadata),
      }),
    );
    expect([refusals, asked[0].sent.includes('注文')]).toEqual([[], isKept]);
  });
});

describe('a <think> block', () => {
  async function read(pieces: string[]) {
    const { deltas, onDelta } = recordDeltas();
    const chunks = pieces.map((delta) => ({ type: 'text-delta', id: 't', delta }));
    const result = await ask(streaming([...chunks, finish()]), { onDelta });
    expect({ text: joined(result, 'text'), reasoning: joined(result, 'reasoning') }).toEqual(deltas);
    return { deltas, parts: replyOf(result).parts };
  }

  test('becomes a reasoning part before the answer', async () => {
    const { parts } = await read(['<thi', 'nk>a < b</th', 'ink>', '\nYes.']);
    expect(parts).toMatchObject([
      { type: 'reasoning', text: 'a < b' },
      { type: 'text', text: '\nYes.' },
    ]);
  });

  test('is the only thing taken out of the text, wherever the chunks break', async () => {
    const token = fc.constantFrom('<think>', '</think>', '<', '</', '<thi', 'nk>', ' ', '\n', 'a', '注');
    const texts = fc.tuple(fc.constantFrom('', '<think>', '\n<think>'), fc.array(token));
    const property = fc.asyncProperty(texts, fc.array(fc.nat(60)), async ([start, tokens], cuts) => {
      const whole = start + tokens.join('');
      const edges = [0, ...cuts.toSorted((a, b) => a - b)];
      const { deltas } = await read(edges.map((edge, index) => whole.slice(edge, edges[index + 1])));
      const [, before, reasoning = '', after = ''] =
        /^(\s*)<think>(.*?)(?:<\/think>(.*))?$/s.exec(whole) ?? [];
      expect(deltas).toEqual({ text: before === undefined ? whole : before + after, reasoning });
    });
    await fc.assert(property, { seed: 2, numRuns: 500 });
  });
});
