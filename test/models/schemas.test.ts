// Schemas that a provider refuses, sent through its real package to a host that enforces its rules.
import { languageModel } from 'detent';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type HostName, type Said, startHost } from '../support/hosts.ts';
import { callWith, recording } from '../tools/support.ts';
import { apiKey, ask, failureOf } from './support.ts';

const text = { type: 'string' };
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });

/** Who refuses the schema as it is, the schema, what the model writes, and what the tool gets if that differs. */
const FORMS = [
  [/anthropic/, object({ $top: { type: 'integer' } }), { top: 5 }, { $top: 5 }],
  [/anthropic/, object({ at: object({ 'a[id]': text }) }), { at: { a_id: '7' } }, { at: { 'a[id]': '7' } }],
  [/anthropic|openai/, { anyOf: [object({ a: text }), object({ b: text })] }, { b: 'x' }],
  [/anthropic|openai/, object({ pair: { type: 'array', items: [text, text] } }), { pair: ['a', 'b'] }],
  [
    /anthropic/,
    object(
      { usd: { type: 'number', minimum: 0, exclusiveMinimum: true } },
      { $schema: 'http://json-schema.org/draft-04/schema#' },
    ),
    { usd: 1 },
  ],
  [/openai/, { type: 'object' }, {}],
  [/openai/, object({ list: { type: 'array' } }), { list: [1] }],
  [/openai/, object({ name: { ...text, pattern: String.raw`^\p{L}+$` } }), { name: 'Zoë' }],
  [/google/, object({ a: text }, { required: ['b'] }), { b: 1 }],
  [/google/, object({ a: { $ref: '#/$defs/a', description: 'A' } }, { $defs: { a: text } }), { a: 'x' }],
] as const;

describe.for<HostName>(['anthropic', 'google', 'openai, Responses', 'openai, chat'])('%s', (name) => {
  async function serve(replies: Said[]) {
    const host = await startHost(name, () => replies.shift() ?? { text: 'Done.' });
    onTestFinished(host.close);
    return { host, model: languageModel(host.specs[0], { baseUrl: host.baseUrl, apiKey }) };
  }

  test.for(FORMS.filter(([refusers]) => refusers.test(name)))(
    'refuses a schema that is sent as it is (%#)',
    async ([, inputSchema]) => {
      const { model } = await serve([]);
      const tools = [{ type: 'function', name: 'act', inputSchema }];
      expect(failureOf(await ask(model, { tools })).message).toContain('status 400');
    },
  );

  test('takes every such tool from an agent, and each is called with its real arguments', async () => {
    const made = FORMS.map(([, input], index) => recording({ name: `act${index}`, input }));
    const { host, model } = await serve(FORMS.map(([, , input], index) => ({ tool: `act${index}`, input })));
    const tools = made.map(({ tool }) => tool);
    const { run } = await callWith(tools[0], [], { model, tools });
    expect(host.refusals).toEqual([]);
    expect(made.map(({ ran }) => ran)).toEqual(FORMS.map(([, , written, got = written]) => [got]));
    expect(run.output).toBe('Done.');
  });
});
