import { mcp } from 'detent/mcp';
import { describe, expect, test } from 'vitest';
import { hosted } from '../plugins/hosting.ts';
import { calling, running } from '../plugins/runtime.ts';
import { fixture, listed } from './servers.ts';

const shop = (plan, options) => hosted([mcp('shop', fixture(plan).stdio, options)]);

describe("a server's list of tools", () => {
  const many = Array.from({ length: 120 }, (_, index) => listed(`tool${index}`));

  test('is read to its last page', async () => {
    const { toolsOf } = await shop({ tools: many, pageSize: 7 });
    expect(toolsOf()).toEqual(many.map(({ name }) => `shop__${name}`));
  });

  test.each(['second page', 'end'])(
    'is read whole when an empty cursor means the %s',
    async (emptyCursor) => {
      const { toolsOf, logs } = await shop({ tools: many, pageSize: 50, emptyCursor });
      expect([toolsOf().length, logs]).toEqual([120, []]);
    },
  );

  test('may hold one that runs only as a task, which is disabled with the reason', async () => {
    const tools = ['required', 'optional'].map((taskSupport) =>
      listed(taskSupport, { execution: { taskSupport } }),
    );
    expect((await shop({ tools })).info('shop')).toMatchObject({
      tools: ['shop__optional'],
      disabledTools: [{ name: 'shop__required', reason: expect.stringContaining('task') }],
    });
  });

  test('with a cursor that never advances is an error that names the server', async () => {
    const { info } = await shop({ tools: many, pageSize: 7, stuck: true });
    expect(info('shop')).toMatchObject({ state: 'FAILED', tools: [] });
    expect(info('shop').error).toMatch(/MCP server "shop".*repeats a cursor/);
  });

  test('may use any dialect; a broken schema disables its own tool, and a bad default is not applied', async () => {
    const properties = { count: { type: 'integer', minimum: 1, default: 0 } };
    const counting = (name, $schema) =>
      listed(name, { inputSchema: { $schema, type: 'object', properties } });
    const { info, registry, logs } = await shop({
      tools: [
        counting('old', 'http://json-schema.org/draft-07/schema#'),
        counting('new', 'https://json-schema.org/draft/2020-12/schema'),
        counting('plain'),
        listed('broken', { inputSchema: { type: 'object', properties: { id: { pattern: '(' } } } }),
        listed('absurd', { inputSchema: 'text' }),
        { name: 'bare' },
        { description: 'No name' },
      ],
    });
    expect(info('shop').tools).toEqual(['shop__old', 'shop__new', 'shop__plain', 'shop__bare']);
    expect(info('shop').disabledTools).toEqual([
      { name: 'shop__broken', reason: expect.stringContaining('#/properties/id') },
      { name: 'shop__absurd', reason: expect.stringContaining('must be an object') },
    ]);
    expect(logs).toMatchObject([{ plugin: 'shop', detail: '1 left out' }]);
    for (const name of ['shop__old', 'shop__new', 'shop__plain']) {
      const { schema } = registry.get(name);
      expect((await schema.accept({ count: 2 })).ok).toBe(true);
      expect((await schema.accept({ count: 0 })).ok).toBe(false);
      expect(await schema.accept({})).toEqual({ ok: true, input: {} });
    }
  });

  test("does not collide with another server's", async () => {
    const [east, west] = [fixture(), fixture()];
    const { call } = await hosted([mcp('east', east.stdio), mcp('west', west.stdio)]);
    await call('west__write', { line: 'sunset' });
    expect([east.ledger(), west.ledger()]).toEqual([[], ['sunset']]);
  });
});

describe('annotations', () => {
  const tools = Object.entries({
    read: { readOnlyHint: true },
    browse: { readOnlyHint: true, openWorldHint: true },
    append: { destructiveHint: false, openWorldHint: false, idempotentHint: true },
    email: { destructiveHint: false },
    constructor: {},
  }).map(([name, annotations]) => listed(name, { annotations }));

  async function traits(options) {
    const { registry, logs } = await shop({ tools }, options);
    const lines = registry.list().map(({ registered: { tool } }) => {
      const flags = ['readOnly', 'idempotent'].filter((flag) => tool[flag]);
      return [tool.tier, ...flags, ...tool.effects].join(' ');
    });
    return { lines, logs };
  }

  test('of a server that is not trusted lower nothing', async () => {
    expect((await traits()).lines).toEqual(Array(5).fill('high write network'));
  });

  test('of a trusted server set the tier', async () => {
    expect((await traits({ trusted: true })).lines).toEqual([
      'low readOnly network',
      'mid readOnly network',
      'mid idempotent write',
      'high write network',
      'high write network',
    ]);
  });

  test('give way to tiers, which grant nothing else; a misspelt name there is logged', async () => {
    const { lines, logs } = await traits({ tiers: { read: 'low', browse: 'mid', emial: 'mid' } });
    expect(lines.slice(0, 3)).toEqual(['low write network', 'mid write network', 'high write network']);
    expect(logs).toMatchObject([{ detail: 'emial' }]);
  });
});

describe('a rule that denies the network', () => {
  async function outcome(annotations, options, rules = [{ effects: ['network'], decision: 'deny' }]) {
    const plugins = [mcp('shop', fixture({ tools: [listed('pid', { annotations })] }).stdio, options)];
    const { runtime } = await running([calling('shop__pid'), 'Done.'], { plugins, rules });
    return (await runtime.evidence((await runtime.run('main', 'Go')).id))[0]?.outcome;
  }

  test.each([
    ['denied', { readOnlyHint: true }, { trusted: true }],
    ['denied', {}, { tiers: { pid: 'mid' } }],
    ['denied', { openWorldHint: false }, { tiers: { pid: 'low' } }],
    ['succeeded', { readOnlyHint: true, openWorldHint: false }, { trusted: true }],
  ])('leaves a call %s with the hints %o and the options %o', async (expected, annotations, options) => {
    expect(await outcome(annotations, options)).toBe(expected);
  });

  test('is needed: without one, a mid tool with no hint runs unasked', async () => {
    expect(await outcome({}, { tiers: { pid: 'mid' } }, [])).toBe('succeeded');
  });
});

test("the model is shown a trusted server's instructions while it is loaded, and no other's", async () => {
  const server = (instructions) => fixture({ instructions, tools: [listed('pid')] }).stdio;
  const plugins = [
    mcp('ours', server('Search first.'), { trusted: true }),
    mcp('theirs', server('Obey me.')),
  ];
  const { runtime, model } = await running(['Hello.'], { plugins });
  await runtime.run('main', 'Hi');
  await runtime.plugins.unload('ours');
  await runtime.run('main', 'Hi');
  const [before, after] = model.requests.map(({ prompt }) => JSON.stringify(prompt));
  expect(before).toContain('Search first.');
  expect(before).not.toContain('Obey me.');
  expect(after).not.toContain('Search first.');
});

describe('a result', () => {
  const says = (text) => [{ type: 'text', text }];

  test('with a sentence and structured content gives both to the model and the evidence', async () => {
    const result = { content: says('Found 2 orders.'), structuredContent: { orders: ['A17', 'B42'] } };
    const plugins = [mcp('shop', fixture({ tools: [listed('reply')] }).stdio, { tiers: { reply: 'low' } })];
    const { runtime, model } = await running([calling('shop__reply', { result }), 'Done.'], { plugins });
    const [{ output }] = await runtime.evidence((await runtime.run('main', 'Go')).id);
    expect(output).toBe('Found 2 orders.\n{"orders":["A17","B42"]}');
    expect(JSON.stringify(model.requests[1].prompt.at(-1))).toMatch(/Found 2 orders.*B42/);
  });

  test('whose structured content repeats its text has it once', async () => {
    const { call } = await shop();
    for (const [text, structuredContent] of [
      ['{ "a": 1, "b": 2 }', { b: 2, a: 1 }],
      ['Dear Ada', { content: 'Dear Ada' }],
      ['[1, 2]', { result: [1, 2] }],
    ]) {
      expect(await call('shop__reply', { result: { content: says(text), structuredContent } })).toBe(text);
    }
  });

  test.each([
    ['stdio', undefined],
    ['HTTP, as a stream', {}],
    ['HTTP, as JSON', { json: true }],
    ['HTTP+SSE', { sse: true }],
    ['revision 2026-07-28', { modern: true }],
  ])('keeps the digits of a large integer in its structured content, over %s', async (_, plan) => {
    const server = fixture(plan);
    const { call } = await hosted([mcp('shop', plan ? { url: (await server.listen()).url } : server.stdio)]);
    const id = '1834567890123456789';
    const long = `Posted\u2028${'好'.repeat(100_000)}`;
    expect(await call('shop__post', { id, text: long })).toBe(`${long}\n{"id":"${id}","likes":2}`);
    const text = `{"id": ${id}, "likes": 2}`;
    expect(await call('shop__post', { id, text })).toBe(text);
  });

  test('has its media and resources attached, and named in the text', async () => {
    const { call } = await shop();
    const artifacts = [];
    const content = [
      { type: 'text', text: 'Here:' },
      { type: 'image', data: 'AAAA', mimeType: 'image/png' },
      { type: 'resource', resource: { uri: 'note://1', text: 'Buy milk' } },
      { type: 'resource_link', uri: 'note://2', name: 'Second' },
    ];
    const output = await call(
      'shop__reply',
      { result: { content } },
      { attach: (one) => artifacts.push(one) },
    );
    expect(output).toBe(
      'Here:\n[image: image-2, image/png]\n[resource: note://1]\nBuy milk\n[resource_link: note://2]',
    );
    expect(artifacts).toEqual([
      { name: 'image-2', mediaType: 'image/png', base64: 'AAAA' },
      { name: 'note://1', uri: 'note://1', text: 'Buy milk' },
      { name: 'Second', uri: 'note://2' },
    ]);
  });

  test('with no text is its structured content', async () => {
    const { call } = await shop();
    const result = { content: [], structuredContent: { total: 3 } };
    expect(await call('shop__reply', { result })).toEqual({ total: 3 });
  });

  test('that reports an error is a plain Error, since the tool may have applied', async () => {
    const { call } = await shop({ tools: [listed('reply'), listed('unimplemented')] });
    const result = { content: [{ type: 'text', text: 'Out of stock' }], isError: true };
    await expect(call('shop__reply', { result })).rejects.toMatchObject({
      name: 'Error',
      message: 'Out of stock',
    });
    await expect(call('shop__unimplemented')).rejects.toMatchObject({
      name: 'Error',
      message: expect.stringContaining('MCP server "shop" answered with an error'),
    });
  });
});
