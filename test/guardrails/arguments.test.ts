import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { canonical, isDeeperThan } from '../../guardrails/json.ts';
import { parseArguments } from '../../guardrails/normalize/arguments.ts';
import { coerce } from '../../guardrails/normalize/coerce.ts';
import { nearestNames, resolveName } from '../../guardrails/normalize/names.ts';
import { fenced, jsonObject, noise, seeded } from './arbitraries.ts';

const limits = { argumentBytes: 2 ** 20, argumentDepth: 64 };
const parse = (raw: unknown) => parseArguments(raw, limits);
const refusal = (words: string) => ({ ok: false, problem: expect.stringContaining(words) });

describe('arguments', () => {
  test.each([
    ['a fence', fenced('{"a":1}'), { a: 1 }],
    ['words before a fence', `Here you go:\n${fenced('{"a":1}')}`, { a: 1 }],
    ['trailing prose', '{"a":1}\nNote: I used {a} as you asked.', { a: 1 }],
    ['trailing markup', '{"a":1}</tool_call><|im_end|>', { a: 1 }],
    ['a spare brace', '{"a":1}}', { a: 1 }],
    ['Python', String.raw`{'a': True, 'b': None, 'c': 'it\'s "x"'}`, { a: true, b: null, c: `it's "x"` }],
    ['unquoted keys', '{a: 1, größe: [2,],}', { a: 1, größe: [2] }],
    ['raw newlines', '{"a":"x\n\ty"}', { a: 'x\n\ty' }],
    ['comments', '{"a":"//x", // why\n /* and */ "b":2}', { a: '//x', b: 2 }],
    ['a pattern with single backslashes', String.raw`{"a":"\d+\.js"}`, { a: String.raw`\d+\.js` }],
    ['a second encoding', JSON.stringify('{"a":"007"}'), { a: '007' }],
    ['the same object twice', '{"a":1,"b":2} {"b":2,"a":1}', { a: 1, b: 2 }],
    ['nothing', '', {}],
    ['an empty string', '""', {}],
    ['no value', undefined, {}],
    ['a parsed value', { a: [1] }, { a: [1] }],
    ['a long id in a string', '{"a":"12345678901234567890"}', { a: '12345678901234567890' }],
  ])('reads %s as meant', (_, raw, value) => {
    expect(parse(raw)).toEqual({ ok: true, value });
  });

  test.each([
    ['{"a":1}{"a":2}', 'two different objects'],
    ['{"a":1}{"a":', 'cut off'],
    ['{"path":"/srv/app/ca', 'cut off'],
    [fenced('{"a":[1,2'), 'cannot be read'],
    ['{"a":1}, "dryRun":true}', 'closes before'],
    ['{"code":"x = {"}"; run()"}', 'closes before'],
    [String.raw`{"path":"C:\new\dir"}`, 'backslash'],
    [String.raw`{'a':'\x41'}`, 'backslash'],
    ['{"id":007}', 'as a string'],
    ['{"id":9007199254740993}', 'too large'],
    ['{"id":9223372036854775808}', 'too large'],
    ['{"n":1e999}', 'too large'],
    ['null', 'not null'],
    [null, 'not null'],
    ['7', 'not a number'],
    ['[{"a":1}]', 'not a list'],
    [{ n: Number.NaN }, 'n is NaN'],
  ])('sends %j back to the model', (raw, words) => {
    expect(parse(raw)).toEqual(refusal(words));
  });

  test('names the limit that was passed, counting bytes and levels', () => {
    const nested = (levels: number) => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;
    const cycle: Record<string, unknown> = {};
    cycle.self = cycle;
    expect(parse(nested(64)).ok).toBe(true);
    for (const raw of [nested(65), nested(100_000), cycle]) expect(parse(raw)).toEqual(refusal('64 levels'));
    expect(parse('{a:'.repeat(100_000))).toEqual(refusal('levels'));
    expect(parse({ a: '字'.repeat(400_000) })).toEqual(refusal('1048576 bytes'));
    expect(isDeeperThan(JSON.parse(nested(100_000)), 100_000)).toBe(false);
  });

  test.each(['{"__proto__":{"admin":true},"n":"1"}', "{__proto__:{admin:True},n:'1'}"])(
    'keeps __proto__ an ordinary key in %s',
    (raw) => {
      const value = coerce(parse(raw).value, { properties: { n: { type: 'number' } } });
      expect(value.admin).toBeUndefined();
      expect(canonical(value)).toBe('{"__proto__":{"admin":true},"n":1}');
    },
  );

  test('never throws', async () => {
    const anything = fc.anything({ withBigInt: true, withMap: true, withNullPrototype: true });
    await fc.assert(
      fc.property(fc.oneof(noise, anything), (raw) => {
        const parsed = parse(raw);
        expect(parsed.ok ? parsed.value : parsed.problem).toBeTypeOf(parsed.ok ? 'object' : 'string');
      }),
      seeded(3000),
    );
  });

  test('never changes valid arguments, however they are wrapped', async () => {
    await fc.assert(
      fc.property(jsonObject, (value) => {
        const text = JSON.stringify(value);
        const pretty = JSON.stringify(value, null, 2);
        for (const raw of [
          value,
          text,
          fenced(pretty),
          `${text} Done.`,
          text + pretty,
          JSON.stringify(text),
        ]) {
          expect(parse(raw)).toEqual({ ok: true, value });
        }
      }),
      seeded(500),
    );
  });

  test('never accepts a proper prefix of an object', async () => {
    await fc.assert(
      fc.property(jsonObject, (value) => {
        const text = JSON.stringify(value);
        for (let length = 1; length < text.length; length += 1) {
          const prefix = text.slice(0, length);
          const forms = [prefix, fenced(prefix), JSON.stringify(prefix), text + prefix];
          expect(forms.filter((raw) => parse(raw).ok)).toEqual([]);
        }
      }),
      seeded(50),
    );
  });
});

describe('coercion', () => {
  const numbers = { type: 'array', items: { type: 'number' } };
  const read = (value: unknown, schema: object) =>
    coerce({ v: value }, { properties: { v: schema }, $defs: { numbers } }).v;

  test.each([
    ['5000', { type: 'integer' }, 5000],
    [7, { type: 'string' }, '7'],
    ['False', { type: 'boolean' }, false],
    ['2', { enum: [1, 2] }, 2],
    ['["1", 2]', { $ref: '#/$defs/numbers' }, [1, 2]],
    [
      '{"n":"3"}',
      { anyOf: [{ type: 'null' }, { type: 'object', properties: { n: { type: 'number' } } }] },
      { n: 3 },
    ],
    [['1', 2], { prefixItems: [{ type: 'number' }, { type: 'string' }] }, [1, '2']],
    [null, { type: 'string' }, undefined],
  ])('reads %j by %j', (value, schema, meant) => {
    expect(read(value, schema)).toEqual(meant);
  });

  test.each([
    ['007', { type: 'number' }],
    ['7', { type: ['string', 'number'] }],
    ['', { type: 'number' }],
    ['1,000', { type: 'number' }],
    ['1.5', { type: 'integer' }],
    ['9007199254740993', { type: 'integer' }],
    [1.1, { type: 'string' }],
    ['[1, 2', numbers],
    [null, { type: ['string', 'null'] }],
  ])('leaves %j alone under %j', (value, schema) => {
    expect(read(value, schema)).toEqual(value);
  });
});

describe('names', () => {
  const names = ['get_order', 'cancel_order', 'functions.list', 'list', 'send_email'];
  const resolve = (written: string) => resolveName(written, (name) => names.includes(name));

  test.each(['get_order<|channel|>commentary', ' get_order\n', 'functions.get_order:0'])(
    'resolves %j',
    (written) => {
      expect(resolve(written)).toBe('get_order');
    },
  );

  test('prefers the name as written, and never guesses', () => {
    expect(resolve('functions.list')).toBe('functions.list');
    expect(resolve('get_orders')).toBeUndefined();
  });

  test('suggests the nearest names, and none when nothing is near', () => {
    expect(nearestNames('orderCancel', names)[0]).toBe('cancel_order');
    expect(nearestNames('xyzzy', names)).toEqual([]);
  });
});
