import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@cfworker/json-schema';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { planCard } from '../guardrails/goals.ts';
import { reflectCard, thinkCard } from '../guardrails/reflect.ts';
import { compileSchema } from '../harness/schemas/schema.ts';
import { findCorpus } from './support/programs.ts';

const object = (properties: object, more = {}) => ({ type: 'object', properties, ...more });

describe.each([
  [
    'zod',
    z.strictObject({
      id: z.string(),
      lines: z.array(z.object({ usd: z.number() })),
      note: z.string().optional(),
      tries: z.number().default(3),
    }),
  ],
  [
    'JSON Schema',
    object(
      {
        id: { type: 'string' },
        lines: { type: 'array', items: object({ usd: { type: 'number' } }) },
        note: { type: 'string' },
        tries: { type: 'number', default: 3 },
      },
      {
        required: ['id', 'lines'],
        additionalProperties: false,
        $schema: 'http://json-schema.org/draft-07/schema#',
      },
    ),
  ],
])('%s', (_, definition) => {
  const schema = compileSchema(definition);

  test('shows a provider an object with no dialect', () => {
    expect(schema.json).toMatchObject(object({ tries: { default: 3 } }, { required: ['id', 'lines'] }));
    expect(schema.json).not.toHaveProperty('$schema');
  });

  test('repairs what has one reading, and applies defaults', async () => {
    expect(await schema.accept({ id: 7, lines: '[{"usd":"5000"}]', note: null, tries: null })).toEqual({
      ok: true,
      input: { id: '7', lines: [{ usd: 5000 }], tries: 3 },
    });
  });

  test.each([
    [{ lines: [] }, /\bid\b/],
    [{ id: null, lines: [] }, /^id: /],
    [{ id: 'a', lines: [{ usd: 'five' }] }, /^lines\.0\.usd: [^;]*$/],
    [{ id: 'a', lines: [], extra: 1 }, /extra/],
  ])('names the faulty field of %j', async (value, problem) => {
    expect(await schema.accept(value)).toEqual({ ok: false, problem: expect.stringMatching(problem) });
  });

  test('keeps a problem short', async () => {
    const { problem } = await schema.accept({ id: 'a', lines: Array.from({ length: 5000 }, () => 1) });
    expect(problem.length).toBeLessThan(600);
  });

  test('gives the tool a copy', async () => {
    const frozen = { id: '007', lines: [{ usd: 1 }], tries: 3 };
    (await schema.parse({ input: frozen })).lines[0].usd = 900;
    expect(frozen.lines).toEqual([{ usd: 1 }]);
  });
});

describe('zod', () => {
  const fresh = () => z.string().default(() => crypto.randomUUID());
  const cents = z.number().transform((usd) => usd * 100);

  test.each([
    ['alone', z.object({ key: fresh(), usd: z.number() }), 5],
    ['beside a transform', z.object({ key: fresh(), usd: cents }), 500],
    ['under a transform', z.object({ key: fresh().transform((key) => `k-${key}`), usd: cents }), 500],
    [
      'that is renamed',
      z.object({ key: fresh(), usd: cents }).transform(({ key, usd }) => ({ id: key, usd })),
      500,
    ],
  ])('a fresh default %s is drawn once, and transforms run once', async (_, definition, usd) => {
    const schema = compileSchema(definition);
    const { input, ...frozen } = await schema.accept({ usd: 5 });
    const output = await schema.parse({ input, ...frozen });
    expect(input).toEqual({ usd: 5, key: expect.any(String) });
    expect(output.usd).toBe(usd);
    expect(output.id ?? output.key).toContain(input.key);
  });

  test('a computed default is not shown, so the schema is the same in every process', () => {
    const { json } = compileSchema(
      z.object({
        key: fresh().describe('A key').optional(),
        other: z.string().prefault(() => crypto.randomUUID()),
        at: z.number().default(Date.now),
      }),
    );
    expect(JSON.stringify(json)).not.toMatch(/[dp]r?efault/);
  });

  test('a date is frozen as text and reaches the tool as a Date', async () => {
    const schema = compileSchema(z.object({ at: z.coerce.date() }));
    const frozen = await schema.accept({ at: '2025-03-01' });
    expect(frozen.input).toEqual({ at: '2025-03-01T00:00:00.000Z' });
    expect(await schema.parse(frozen)).toEqual({ at: new Date('2025-03-01') });
  });

  test('a union is repaired by the variant that its tag names', async () => {
    const variant = (kind: string, value: z.ZodType) => z.object({ kind: z.literal(kind), value });
    const schema = compileSchema(
      z.discriminatedUnion('kind', [variant('n', z.number()), variant('s', z.string())]),
    );
    expect(schema.json.type).toBe('object');
    expect((await schema.accept({ kind: 'n', value: '5' })).input).toEqual({ kind: 'n', value: 5 });
  });

  test('async checks run, and one that throws is a problem', async () => {
    const schema = compileSchema(
      z.object({ url: z.string().refine(async (url) => new URL(url).port === '') }),
    );
    expect((await schema.accept({ url: 'https://a.test' })).ok).toBe(true);
    expect((await schema.accept({ url: 'nonsense' })).problem).toContain('Invalid URL');
  });

  test('the cards can be shown to a model', () => {
    expect([thinkCard, reflectCard, planCard].map((card) => compileSchema(card).json.required)).toEqual([
      ['goal'],
      ['conclusion', 'sideEffects', 'confidence'],
      ['goals'],
    ]);
  });
});

describe('JSON Schema', () => {
  test.each([
    [z.string(), 'must describe an object'],
    [{ anyOf: [{ type: 'array' }, { type: 'string' }] }, 'must describe an object'],
    [object({ a: { type: 'dict' } }), '#/properties/a: "dict"'],
    [object({ a: 'string' }), '#/properties/a'],
    [object({ a: { pattern: '(' } }), 'regular expression'],
    [object({ a: { $ref: '#/$defs/gone' } }), '#/$defs/gone'],
    [object({}, { required: 'a' }), 'required must be a list'],
  ])('a broken schema is refused with the reason (%#)', (definition, reason) => {
    expect(() => compileSchema(definition)).toThrow(reason);
  });

  test.each([
    [{ $schema: 'http://json-schema.org/draft-07/schema#' }, { items: [{ type: 'boolean' }] }],
    [{ $schema: 'https://json-schema.org/draft/2020-12/schema' }, { prefixItems: [{ type: 'boolean' }] }],
    [{ $defs: { flag: { type: 'boolean' } } }, { items: { $ref: '#/$defs/flag' } }],
  ])('validates under %j', async (root, list) => {
    const schema = compileSchema(Object.freeze(object({ list }, root)));
    expect((await schema.accept({ list: [true] })).ok).toBe(true);
    expect((await schema.accept({ list: [5] })).ok).toBe(false);
  });

  test('a pattern with needless escapes still checks', async () => {
    const schema = compileSchema(object({ a: { pattern: String.raw`^[\w-.]+\@x$` } }));
    expect((await schema.accept({ a: 'a-b.c@x' })).ok).toBe(true);
    expect((await schema.accept({ a: 'a b@x' })).ok).toBe(false);
  });

  test('a default that fails its own schema is not applied, and the others are', async () => {
    const schema = compileSchema(
      object({ bad: { type: 'string', default: null }, inner: object({ n: { default: 1 } }) }),
    );
    expect((await schema.accept({ inner: {} })).input).toEqual({ inner: { n: 1 } });
  });

  const corpus = findCorpus('tool-retrieval');

  function sample({ type, enum: constants, properties = {}, required = [] }) {
    if (constants) return constants[0];
    if (type === 'object')
      return Object.fromEntries(required.map((key) => [key, sample(properties[key] ?? {})]));
    return { number: 1.5, integer: 1, boolean: true, array: [] }[type] ?? 'text';
  }

  test.skipIf(!corpus)(
    'every public schema compiles, keeps valid input and adds only valid defaults',
    async () => {
      const lines = readFileSync(join(corpus, 'tools.jsonl'), 'utf8').trim().split('\n');
      let accepted = 0;
      for (const { name, inputSchema } of lines.map((line) => JSON.parse(line))) {
        const value = sample(inputSchema);
        const { input } = await compileSchema(inputSchema).accept(value);
        const validator = new Validator(inputSchema);
        // A few schemas contradict themselves, with an enum of another type than they declare.
        if (!validator.validate(value).valid) continue;
        expect(input, name).toMatchObject(value);
        expect(validator.validate(input).valid, name).toBe(true);
        accepted += 1;
      }
      expect(accepted / lines.length).toBeGreaterThan(0.95);
    },
  );
});
