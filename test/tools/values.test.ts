import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcp } from 'detent/mcp';
import { scriptedModel } from 'detent/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scratch } from '../support/scratch.ts';
import { callWith, recording } from './support.ts';

const ID = '1834567890123456789';
const withId = (type) => ({ type: 'object', properties: { id: { type } }, required: ['id'] });

describe('a date', () => {
  const input = z.object({ when: z.date(), more: z.array(z.date().nullable()).default([]) });

  test('reaches the tool as a Date, also after an approval', async () => {
    const { tool, ran } = recording({ input, tier: 'high' });
    const { approve } = await callWith(tool, [
      { when: '2025-03-01T10:00:00+01:00', more: ['2025-04-02', null] },
    ]);
    await approve();
    expect(ran).toEqual([{ when: new Date('2025-03-01T09:00:00Z'), more: [new Date('2025-04-02'), null] }]);
  });

  test.each(['2025-02-30', '2025-03-01T10:00:00', 'March 1'])(
    'written as %s goes back to the model',
    async (when) => {
      const { evidence } = await callWith(recording({ input }).tool, [{ when }]);
      expect(evidence[0].outcome).toBe('invalid');
      expect(JSON.stringify(evidence[0])).toContain('when: Expected an ISO date');
    },
  );

  test('stays text for a schema that converts it itself', async () => {
    const when = z.preprocess((text) => new Date(text.split('/').reverse().join('-')), z.date());
    const { tool, ran } = recording({ input: z.object({ when }) });
    await callWith(tool, [{ when: '01/03/2025' }]);
    expect(ran).toEqual([{ when: new Date('2025-03-01') }]);
  });

  test("can be part of an agent's output", async () => {
    const model = scriptedModel(['{"due":"2025-03-01"}']);
    const { run } = await callWith(recording().tool, [], { model, output: z.object({ due: z.date() }) });
    expect(run.object).toEqual({ due: '2025-03-01T00:00:00.000Z' });
  });
});

describe('a large integer', () => {
  test.each([
    ["JSON Schema's integer", withId('integer'), BigInt(ID)],
    ["JSON Schema's string", withId('string'), ID],
    ['z.bigint', z.object({ id: z.bigint() }), BigInt(ID)],
    ['z.int64', z.object({ id: z.int64().optional() }), BigInt(ID)],
    ['z.string', z.object({ id: z.string() }), ID],
  ])('reaches the tool exactly under %s, whether or not it is quoted', async (_, input, id) => {
    const { tool, ran } = recording({ input });
    await callWith(tool, [`{"id":${ID}}`, `{"id":"${ID}"}`]);
    expect(ran).toEqual([{ id }, { id }]);
  });

  test('is exact under the json protocol', async () => {
    const { tool, ran } = recording({ input: withId('integer') });
    const model = scriptedModel([`{"action":"call","tool":"act","args":{"id":-${ID}}}`, 'Done.']);
    await callWith(tool, [], { model, protocol: 'json' });
    expect(ran).toEqual([{ id: -BigInt(ID) }]);
  });

  test('is not needed for z.bigint, which the model is shown as an integer', async () => {
    const { tool, ran } = recording({ input: z.object({ id: z.bigint() }) });
    const { model } = await callWith(tool, [{ id: 7 }]);
    expect(model.requests[0].tools.find(({ name }) => name === 'act').inputSchema.properties).toEqual({
      id: { type: 'integer' },
    });
    expect(ran).toEqual([{ id: 7n }]);
  });

  test.each([z.object({ id: z.coerce.number() }), z.object({ id: z.int() }), withId('number')])(
    'is refused by a field that would round it (%#)',
    async (input) => {
      const { tool, ran } = recording({ input });
      const { evidence } = await callWith(tool, [`{"id":"${ID}"}`]);
      expect(ran).toEqual([]);
      expect(JSON.stringify(evidence[0])).toContain('id: It is too large');
    },
  );

  test("in an answer goes back to the model if the agent's output would round it", async () => {
    const model = scriptedModel([`{"ids":["${ID}"]}`, '{"ids":["7"]}']);
    const output = z.object({ ids: z.array(z.coerce.number()) });
    const { run } = await callWith(recording().tool, [], { model, output });
    expect(JSON.stringify(model.requests[1].prompt.at(-1))).toContain('It is too large');
    expect(run.object).toEqual({ ids: [7] });
  });

  test('that was rounded before it arrived is refused, from a model or in an edit', async () => {
    const { tool, ran } = recording({ input: withId('integer'), tier: 'high' });
    const { evidence, approve } = await callWith(tool, [{ id: Number(ID) }, { id: 1e18 }]);
    expect(evidence[0].outcome).toBe('invalid');
    await expect(approve({ id: Number(ID) })).rejects.toThrow('may have been rounded');
    await approve({ id: ID });
    expect(ran).toEqual([{ id: BigInt(ID) }]);
  });

  test('goes to an MCP server as a number with the same digits', async () => {
    const received = join(scratch(), 'received');
    const server = `
      const tools = [{ name: 'get', inputSchema: ${JSON.stringify(withId('integer'))}, annotations: { readOnlyHint: true, openWorldHint: false } }];
      require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
        const { id, method, params } = JSON.parse(line);
        if (method === 'tools/call') require('node:fs').writeFileSync(process.argv[1], line);
        const result = {
          initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
          'tools/list': { tools },
          'tools/call': { content: [] },
        }[method];
        const reply = result ? { result } : { error: { code: -32601, message: 'No such method' } };
        if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
      });`;
    const plugins = [
      mcp('posts', { command: process.execPath, args: ['-e', server, received] }, { trusted: true }),
    ];
    await callWith({ name: 'posts__get' }, [`{"id":${ID}}`], { tools: [], plugins });
    expect(readFileSync(received, 'utf8')).toContain(`"arguments":{"id":${ID}}`);
  });
});

test.each([
  ['a Map', new Map([['a', new Set([1])]]), { a: [1] }],
  ['a Map whose keys are not text', new Map([[1, 'one']]), [[1, 'one']]],
  [
    'an Error',
    new TypeError('No', { cause: new Error('Why') }),
    { name: 'TypeError', message: 'No', cause: { name: 'Error', message: 'Why' } },
  ],
  [
    "an Error's own fields",
    Object.assign(new Error('No'), { code: 7 }),
    { name: 'Error', message: 'No', code: 7 },
  ],
  ['Headers', new Headers({ etag: 'a' }), [['etag', 'a']]],
  ["a Map's values", new Map([['a', 1]]).values(), [1]],
  ['matches', 'a1'.matchAll(/\d/g), [['1']]],
  ['an ArrayBuffer', Uint8Array.of(1, 2).buffer, [1, 2]],
  ['bigints', [7n, BigInt(ID)], [7, ID]],
  ['raw JSON', JSON.rawJSON(ID), ID],
])('a result keeps the content of %s nested in it', async (_, value, stored) => {
  const { evidence } = await callWith(recording({ execute: () => ({ items: [value] }) }).tool, [{}]);
  expect(evidence[0].output).toEqual({ items: [stored] });
});

test('a result with a cycle through a Map is kept as text', async () => {
  const map = new Map([['name', 'Ann']]);
  map.set('self', map);
  const { evidence } = await callWith(recording({ execute: () => ({ map }) }).tool, [{}]);
  expect(evidence[0]).toMatchObject({ outcome: 'succeeded', output: expect.stringContaining('Ann') });
});
