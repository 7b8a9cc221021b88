import { expect, test } from 'vitest';
import { z } from 'zod';
import { callWith, recording } from './support.ts';

const text = { type: 'string' };
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });

async function offered(input, inputs = []) {
  const { tool, ran } = recording({ input });
  const { model, evidence } = await callWith(tool, inputs);
  return { schema: model.requests[0].tools.find(({ name }) => name === 'act').inputSchema, ran, evidence };
}

test('a property name that Anthropic refuses has an alias, and the tool gets the real name', async () => {
  const long = 'x'.repeat(70);
  const input = z.object({
    $top: z.number(),
    top: z.string(),
    城市: z.string(),
    [long]: z.string(),
    lines: z.array(z.object({ 'filter[id]': z.string() })),
    data: z.record(z.string(), z.string()),
  });
  const same = { top: 'a', data: { filter_id: 'kept' } };
  const written = { ...same, top_2: '5', field: 'b', [long.slice(0, 58)]: 'c', lines: [{ filter_id: '7' }] };
  const { schema, ran } = await offered(input, [written]);
  expect(Object.keys(schema.properties).sort()).toEqual(Object.keys(written).sort());
  expect(schema.required).toEqual(Object.keys(schema.properties));
  expect(schema.properties.top_2.description).toContain('$top');
  expect(schema.properties.lines.items.required).toEqual(['filter_id']);
  expect(ran).toEqual([{ ...same, $top: 5, 城市: 'b', [long]: 'c', lines: [{ 'filter[id]': '7' }] }]);
});

test('an alias holds behind a reference and in a union, and a person sees the real name', async () => {
  const input = {
    anyOf: [object({ $top: text, $skip: { $ref: '#/anyOf/0/properties/$top' } }), { $ref: '#/$defs/page' }],
    $defs: { page: object({ '@next': text }, { required: ['@next'] }) },
  };
  const { run, model } = await callWith(recording({ input, tier: 'high' }).tool, [{ skip: 'a', next: 'b' }]);
  expect(run.requests[0].input).toEqual({ $skip: 'a', '@next': 'b' });
  const { properties } = model.requests[0].tools.find(({ name }) => name === 'act').inputSchema;
  expect(properties.skip.anyOf).toEqual([{ $ref: '#/$defs/arguments/anyOf/0/properties/top' }]);
});

test.each([
  ['a lookahead', { ...text, pattern: '^(?!x)' }, { ...text, description: 'Must match ^(?!x)' }],
  ['a Unicode class', { ...text, format: 'email', pattern: String.raw`\p{L}` }, { ...text, format: 'email' }],
  ["draft 4's exclusive bound", { minimum: 0, exclusiveMinimum: true }, { exclusiveMinimum: 0 }],
  ['values of the wrong type', { ...text, description: null, examples: 'a', maxLength: '5' }, text],
  [
    'keywords of its own',
    { ...text, $id: 'field', enumTitles: ['A'], example: 'a' },
    { ...text, examples: ['a'] },
  ],
  ['propertyNames that is no string', { type: 'object', propertyNames: true }, { type: 'object' }],
  [
    'an undeclared required name',
    object({}, { required: ['a', 'a'] }),
    object({ a: {} }, { required: ['a'] }),
  ],
  ['true for a schema', true, {}],
])('a field with %s is sent in a form that providers take', async (_, field, sent) => {
  expect((await offered(object({ field }))).schema.properties.field).toEqual(sent);
});

test('what is not sent is still validated', async () => {
  const input = object({ name: { ...text, pattern: '^(?!x)' } });
  const { schema, evidence } = await offered(input, [{ name: 'xa' }, { name: 'ax' }]);
  expect(schema.properties.name).not.toHaveProperty('pattern');
  expect(evidence.map(({ outcome }) => outcome)).toEqual(['invalid', 'succeeded']);
});

test('no loop of references is required all the way round', async () => {
  const filter = { $ref: '#/$defs/filter' };
  const not = object(
    { op: text, of: filter, all: { type: 'array', items: filter } },
    { required: ['op', 'of', 'all'] },
  );
  const { schema } = await offered(
    object({ filter }, { required: ['filter'], $defs: { filter: { anyOf: [text, not] } } }),
  );
  expect(schema.required).toEqual(['filter']);
  expect(schema.$defs.filter.anyOf[1].required).toEqual(['op', 'all']);
});
