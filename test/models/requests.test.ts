import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { serve } from './support.ts';

async function start(spec: string, replies, input: Parameters<typeof defineTool>[0]['input'] = z.object({})) {
  const { model, requests } = await serve(spec, () => replies.shift() ?? 'Done.');
  const tool = defineTool({ name: 'act', description: 'Act', input, readOnly: true, execute: () => 'ok' });
  const agents = [defineAgent({ name: 'main', model, tools: [tool] })];
  const runtime = await createRuntime({ agents, store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());
  return { runtime, requests };
}

async function shown(input) {
  const { runtime, requests } = await start('compatible:m', [], input);
  await runtime.run('main', 'Go');
  return requests[0]?.tools[0]?.function.parameters;
}

const text = { type: 'string' };

describe('a schema is sent in a form that providers take:', () => {
  const union = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('open'), id: z.string() }),
    z.object({ kind: z.literal('close'), id: z.string(), why: z.string() }),
  ]);

  test('a union at the top is one object', async () => {
    const schema = await shown(union);
    expect(schema).not.toHaveProperty('oneOf');
    expect(schema).toMatchObject({
      type: 'object',
      properties: { kind: { anyOf: [{ const: 'open' }, { const: 'close' }] }, id: text, why: text },
      required: ['kind', 'id'],
    });
  });

  test('and calls are still judged by the union', async () => {
    const calls = ['open', 'close'].map((kind) => ({ tool: 'act', input: { kind, id: '7' } }));
    const { runtime } = await start('compatible:m', [{ calls }], union);
    const evidence = await runtime.evidence((await runtime.run('main', 'Go')).id);
    expect(
      Object.fromEntries(evidence.map(({ input, outcome }) => [JSON.stringify(input), outcome])),
    ).toEqual({
      '{"kind":"open","id":"7"}': 'succeeded',
      '{"kind":"close","id":"7"}': 'invalid',
    });
  });

  test('a reference into a branch still leads there', async () => {
    const second = { properties: { b: { $ref: '#/anyOf/0/properties/a' } } };
    expect(await shown({ anyOf: [{ properties: { a: text } }, second] })).toMatchObject({
      properties: { b: { $ref: '#/$defs/arguments/anyOf/0/properties/a' } },
      $defs: { arguments: { anyOf: [{ properties: { a: text } }, {}] } },
    });
  });

  test('a named object shows its fields', async () => {
    const schema = await shown(z.object({ id: z.string() }).meta({ id: 'Order' }));
    expect(schema).not.toHaveProperty('$ref');
    expect(schema).toMatchObject({ properties: { id: text }, required: ['id'] });
  });

  test('an object has properties', async () => {
    expect(await shown({ type: 'object' })).toEqual({ type: 'object', properties: {} });
  });

  test('every list has one schema for its items, and data is left alone', async () => {
    const data = { type: 'array' };
    const schema = await shown({
      $schema: 'http://json-schema.org/draft-07/schema#',
      properties: {
        default: { anyOf: [{ type: ['array', 'null'] }], default: data },
        pair: { type: 'array', items: [text, { $ref: '#/properties/pair/items/0' }], additionalItems: false },
      },
    });
    expect(schema?.properties).toEqual({
      default: { anyOf: [{ type: ['array', 'null'], items: {} }], default: data },
      pair: {
        type: 'array',
        prefixItems: [text, { $ref: '#/properties/pair/prefixItems/0' }],
        items: {},
        maxItems: 2,
      },
    });
  });
});

test('half a surrogate pair that the model wrote is not sent back', async () => {
  const calls = [{ tool: 'act', input: { 'key\ud83d': ['\ud83d'] } }];
  const { runtime, requests } = await start('compatible:m', [{ text: '\ud83d', reasoning: '\ud83d', calls }]);
  await runtime.run('main', 'Go');
  expect(JSON.stringify(requests[1]?.messages)).not.toContain('ud83d');
});

test.for([
  ['compatible:mistralai/Devstral-Small-2', 'system user assistant tool assistant user'],
  ['ollama:gemma3', 'system user assistant tool assistant user'],
  ['compatible:qwen3', 'system user user assistant tool user user'],
] as const)('after a goal and a question, %s gets the roles %s', async ([spec, roles]) => {
  const { runtime, requests } = await start(spec, [
    { calls: [{ tool: 'ask_user', input: { question: 'Which?' } }] },
  ]);
  const { sessionId } = await runtime.run('main', 'Refund it', { goals: ['Name the sum'] });
  await runtime.run('main', 'Order 7', { sessionId });
  const messages = requests[1]?.messages ?? [];
  expect(messages.map(({ role }) => role).join(' ')).toBe(roles);
  expect(messages.map(({ content }) => content).join()).toMatch(/Refund it.*Name the sum.*Order 7/s);
});
