import { expect, test } from 'vitest';
import { z } from 'zod';
import { callWith, recording } from './support.ts';

const fields = { usd: z.number(), notify: z.boolean().default(true) };
const jsonSchema = {
  type: 'object',
  properties: { usd: { type: 'number' }, notify: { type: 'boolean', default: true } },
};

test.each([
  ['z.object', z.object(fields)],
  ['z.looseObject', z.looseObject(fields)],
  ['a transformed object', z.object(fields).transform((input) => input)],
  ['JSON Schema', jsonSchema],
])('an edit with a misspelt key is refused under %s, and can be sent again', async (_, input) => {
  const { tool, ran } = recording({ input, tier: 'high' });
  const { approve } = await callWith(tool, [{ usd: 5 }]);
  await expect(approve({ usd: 5, notfy: false })).rejects.toThrow(/notfy.*notify/);
  await approve({ usd: 5, notify: false });
  expect(ran).toEqual([{ usd: 5, notify: false }]);
});

test('an unknown key is named wherever it is nested', async () => {
  const line = z.union([z.object(fields), z.object({ sku: z.string() })]);
  const { tool } = recording({ input: z.object({ lines: z.array(line).optional() }), tier: 'high' });
  const { approve } = await callWith(tool, [{}]);
  await expect(approve({ lines: [{ usd: 1 }, { usd: 5, silent: true }] })).rejects.toThrow('lines.1.silent');
});

test('an edit may keep what the model added, and add keys to a record', async () => {
  const input = { type: 'object', properties: { ...jsonSchema.properties, tags: { type: 'object' } } };
  const { tool, ran } = recording({ input, tier: 'high' });
  const { approve } = await callWith(tool, [{ usd: 5, memo: 'Late' }]);
  await approve({ usd: 4, memo: 'Late', tags: { team: 'a' } });
  expect(ran).toEqual([{ usd: 4, memo: 'Late', tags: { team: 'a' }, notify: true }]);
});
