import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import { defineAgent } from 'detent';
import { scriptedModel } from 'detent/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import * as z3 from 'zod/v3';
import { callWith, recording } from './support.ts';

const cents = (usd) => usd * 100;
const isEven = (n) => n % 2 === 0;

describe.each([
  [
    'zod',
    z.object({
      usd: z.number().refine(isEven).transform(cents),
      tries: z.number().default(3),
      at: z.date(),
      id: z.bigint(),
    }),
  ],
  [
    'zod/mini',
    mini.object({
      usd: mini.pipe(mini.number().check(mini.refine(isEven)), mini.transform(cents)),
      tries: mini._default(mini.number(), 3),
      at: mini.date(),
      id: mini.bigint(),
    }),
  ],
  [
    'ArkType',
    type({ usd: type('number').narrow(isEven).pipe(cents), tries: 'number = 3', at: 'Date', id: 'bigint' }),
  ],
  [
    'Valibot',
    toStandardJsonSchema(
      v.object({
        usd: v.pipe(v.number(), v.check(isEven), v.transform(cents)),
        tries: v.optional(v.number(), 3),
        at: v.date(),
        id: v.bigint(),
      }),
    ),
  ],
])('a schema of %s', (_, input) => {
  const valid = { usd: 4, at: '2025-03-01', id: 7 };

  test("is shown, validates and transforms as a tool's input", async () => {
    const { tool, ran } = recording({ input, tier: 'high' });
    const { model, evidence, approve } = await callWith(tool, [
      { ...valid, usd: 5 },
      { ...valid, usd: '4' },
    ]);
    expect(model.requests[0].tools.find(({ name }) => name === 'act').inputSchema.properties).toMatchObject({
      usd: { type: 'number' },
      at: { type: 'string', format: 'date-time' },
      id: { type: 'integer' },
    });
    expect(evidence[0].outcome).toBe('invalid');
    expect(JSON.stringify(evidence[0])).toContain('usd: ');
    await expect(approve({ ...valid, trys: 1 })).rejects.toThrow('trys');
    await approve();
    expect(ran).toEqual([{ usd: 400, tries: 3, at: new Date('2025-03-01'), id: 7n }]);
  });

  test("is shown and validates as an agent's output", async () => {
    const model = scriptedModel([JSON.stringify({ ...valid, usd: 5 }), JSON.stringify(valid)]);
    const { run } = await callWith(recording().tool, [], { model, output: input });
    expect(model.requests[0].prompt[0].content).toContain('"tries"');
    expect(JSON.stringify(model.requests[1].prompt.at(-1))).toContain('usd: ');
    expect(run.object).toEqual({ usd: 400, tries: 3, at: '2025-03-01T00:00:00.000Z', id: 7 });
  });

  test("can be read back from an agent, and parses as zod's does", () => {
    const { output } = defineAgent({ name: 'clerk', model: 'openai:gpt-5', output: input });
    const native = { ...valid, at: new Date(valid.at), id: 7n };
    expect(output.parse(native)).toMatchObject({ usd: 400, tries: 3 });
    expect(output.safeParse({ ...native, usd: 5 }).error.issues).toMatchObject([{ path: ['usd'] }]);
  });
});

test('a computed default is drawn once, and is not shown', async () => {
  const input = toStandardJsonSchema(v.object({ key: v.optional(v.string(), () => crypto.randomUUID()) }));
  const { tool, ran } = recording({ input, tier: 'high' });
  const { run, model, approve } = await callWith(tool, [{}]);
  await approve();
  expect(ran).toEqual([{ key: expect.any(String) }]);
  expect(ran).toEqual([run.requests[0].input]);
  expect(JSON.stringify(model.requests[0].tools.find(({ name }) => name === 'act'))).not.toContain('default');
});

test.each([
  [v.object({}), 'valibot schema cannot give JSON Schema.*toStandardJsonSchema'],
  [z3.object({}), 'zod schema cannot give JSON Schema.*zod 4'],
])(
  'a schema that cannot give JSON Schema is refused, with its owner and the remedy (%#)',
  async (schema, words) => {
    await expect(callWith(recording({ input: schema }).tool, [])).rejects.toThrow(
      new RegExp(`Tool "act".*${words}`),
    );
    await expect(callWith(recording().tool, [], { output: schema })).rejects.toThrow(
      new RegExp(`Agent "clerk".*${words}`),
    );
  },
);

test("each library's schema types its tool's input", { timeout: 120_000 }, () => {
  const tsc = join(import.meta.dirname, '../../node_modules/.bin/tsc');
  const { stdout, status } = spawnSync(tsc, ['-p', join(import.meta.dirname, 'types')], { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});
