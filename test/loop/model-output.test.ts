import { defineTool } from 'detent';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, goal, lookup, note, plan, reflect } from './replies.ts';
import { ofType, startShop } from './support.ts';

const FIELDS = z.object({
  id: z.string().optional(),
  cents: z.number().optional(),
  urgent: z.boolean().optional(),
  owner: z.string().nullish(),
  tags: z.array(z.string()).optional(),
  address: z.object({ city: z.string() }).optional(),
});

describe.each([
  ['zod', FIELDS],
  ['JSON Schema', z.toJSONSchema(FIELDS)],
])('arguments for a %s tool', (_, input) => {
  /** Runs one reply, and gives what the tool received. */
  async function receive(reply) {
    const received = [];
    const execute = (args) => void received.push(args);
    const tools = [defineTool({ name: 'save', description: 'Save', input, tier: 'low', execute })];
    const shop = await startShop([reply, 'Over.'], { tools });
    const run = await shop.run();
    expect(run.output).toBe('Over.');
    return { received, told: shop.told(1), outcomes: await shop.outcomes(run) };
  }

  test.each([
    ['in a fence', '```json\n{"id":"a"}\n```', { id: 'a' }],
    ['with trailing prose', '{"id":"a"} That should do it.', { id: 'a' }],
    ['with trailing markup', '{"id":"a"}</tool_call>', { id: 'a' }],
    ['in single quotes', "{'id': 'a'}", { id: 'a' }],
    ['with True and None', '{"urgent": True, "owner": None}', { urgent: true, owner: null }],
    ['with unquoted keys', '{id: "a"}', { id: 'a' }],
    ['with a raw newline', '{"id":"a\nb"}', { id: 'a\nb' }],
    ['that are valid, whatever they quote', { id: "```{'a': True}```" }, { id: "```{'a': True}```" }],
    ['encoded twice', JSON.stringify('{"id":"a"}'), { id: 'a' }],
    [
      'with fields encoded twice',
      { tags: '["x"]', address: '{"city":"Oslo"}' },
      { tags: ['x'], address: { city: 'Oslo' } },
    ],
    ['with a number as text, and text as a number', { cents: '5000', id: 7 }, { cents: 5000, id: '7' }],
    ['with an id of digits', { id: '007' }, { id: '007' }],
    ['that are empty', '', {}],
    ['written twice', '{"id":"a"}{"id":"a"}', { id: 'a' }],
  ])('%s are read as meant', async (_how, written, meant) => {
    expect((await receive(call('save', written))).received).toEqual([meant]);
  });

  test.each([
    ['two different objects', call('save', '{"id":"a"}{"id":"b"}')],
    ['cut off at the output limit', { ...call('save', '{"id":"a","cents":50'), finish: 'length' }],
    ['cut off, though the finish reason denies it', call('save', '{"id":"a","cents":50')],
    ['cut off before they begin', { ...call('save', ''), finish: 'length' }],
    ['null', call('save', 'null')],
    ['a number', call('save', '7')],
    ['a list', call('save', '[{"id":"a"}]')],
  ])('that are %s go back to the model', async (_how, reply) => {
    const told = expect.stringMatching(/^\[e1\] invalid: Nothing ran\.\n.+/);
    expect(await receive(reply)).toEqual({ received: [], outcomes: ['invalid'], told });
  });
});

test('a <think> block before the text is not part of the answer', async () => {
  const shop = await startShop(['<think>They want a sum.</think>Four.']);
  expect((await shop.run()).output).toBe('Four.');
});

const WRITTEN = '{"name":"note","arguments":{"text":"a"}}';

describe.each([
  ['bare', WRITTEN],
  ['fenced', `\`\`\`json\n${WRITTEN}\n\`\`\``],
  ['in an array', `[${WRITTEN}]`],
  ['in tags', `<tool_call>${WRITTEN}</tool_call>`],
])('a call as text, %s,', (_, text) => {
  test("runs under protocol: 'json'", async () => {
    const shop = await startShop([text, 'Noted.'], { protocol: 'json', reflect: false });
    expect((await shop.run()).output).toBe('Noted.');
    expect(shop.ledger.lines()).toEqual(['note a']);
  });

  test('does not run otherwise, and the model is asked once for a real call', async () => {
    const shop = await startShop([text, text, 'I cannot call tools.']);
    expect((await shop.run()).guardReason).toBe('evaluation_failed');
    expect(shop.told(1)).toContain('Make a real tool call');
    expect(shop.ledger.lines()).toEqual([]);
  });
});

test('the model hears that its call was only text, also while a goal is open', async () => {
  const shop = await startShop([WRITTEN, plan([goal('g1', 'answered')], 'No.')]);
  await shop.run('Help me', { goals: ['Note it'] });
  expect(shop.told(1)).toContain('Make a real tool call');
});

test('a model that mended one call as text may mend a later one', async () => {
  const shop = await startShop([WRITTEN, lookup(), WRITTEN, note(), reflect('Noted.')]);
  expect(await shop.run()).toMatchObject({ outputKind: 'answer', output: 'Noted.' });
});

test.each(['native', 'json'])('prose that quotes a call is an answer (%s)', async (protocol) => {
  const prose = `You would write ${WRITTEN} to add a note.`;
  const shop = await startShop([prose], { protocol });
  expect(await shop.run()).toMatchObject({ output: prose, receipt: [] });
});

test('control tokens after a name are dropped, and an invented name gets the nearest ones', async () => {
  const names = ['lookup<|channel|>commentary', 'look up orders!', 'lookups'];
  const shop = await startShop([{ calls: names.map((tool) => ({ tool, input: { order: '7' } })) }, 'Paid.']);
  await shop.run();
  expect(shop.told(1)).toMatch(/Order 7 is paid[^]*no such tool[^]*nearest names: lookup/);
});

test.each([
  ['missing', null],
  ['equal, and reused later', 'call_0'],
])('calls whose ids are %s each have their own approval and result', async (_, id) => {
  const refunds = (...amounts) => ({ calls: amounts.map((usd) => ({ tool: 'refund', input: { usd }, id })) });
  const shop = await startShop([refunds(1, 2), refunds(3), reflect('Refunded.')]);
  let run = await shop.run();
  while (run.status === 'waiting') run = await shop.reply(run);
  expect(shop.ledger.lines()).toEqual(['refund 1', 'refund 2', 'refund 3']);
  expect(ofType(await shop.events(run), 'request.opened')).toHaveLength(3);
  const results = shop.requests[2].messages.filter(({ role }) => role === 'tool');
  expect(new Set(results.map((result) => result.tool_call_id)).size).toBe(3);
});

describe("protocol: 'json'", () => {
  const json = (...actions) => JSON.stringify(actions.length === 1 ? actions[0] : actions);
  const noting = { action: 'call', tool: 'note', args: { text: 'a' } };
  const reflecting = { action: 'reflect', conclusion: 'Noted', sideEffects: [], confidence: 1 };
  const answer = (text) => ({ action: 'answer', text });
  const start = (script, agent = {}) => startShop(script, { protocol: 'json', ...agent });

  test('lists the tools in the instructions, and takes every action of an array in order', async () => {
    const thinking = { action: 'think', reasoning: { goal: 'Add a note' } };
    const shop = await start([json(thinking, noting), json(reflecting, answer('Noted.'))]);
    const run = await shop.run();
    expect(run.output).toBe('Noted.');
    expect(shop.requests[0].tools).toEqual([]);
    expect(shop.requests[0].messages[0].content).toContain('- note: Add a note to the account');
    expect(shop.told(1)).toMatch(/Perspectives[^]*\[e1\]/);
    expect(ofType(await shop.events(run), 'think', 'call.ended', 'reflect')).toMatchObject([
      { goal: 'Add a note' },
      { tool: 'note' },
      { conclusion: 'Noted' },
    ]);
  });

  test('an answer beside a call is not delivered', async () => {
    const shop = await start([json(noting, answer('Too early.')), json(answer('Noted.'))], {
      reflect: false,
    });
    expect((await shop.run()).output).toBe('Noted.');
    expect(shop.told(1)).toContain('not delivered');
  });

  test('JSON that is cut off runs nothing', async () => {
    const shop = await start([json(noting, noting).slice(0, -4), json(answer('Sorry.'))]);
    expect(await shop.outcomes(await shop.run())).toEqual(['invalid']);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test("a tool's name as the action runs nothing, and the model is shown the form of a call", async () => {
    const shop = await start([json({ action: 'note', text: 'a' }), json(answer('Sorry.'))]);
    const run = await shop.run();
    expect(await shop.runtime.evidence(run.id)).toMatchObject([{ tool: 'note', outcome: 'invalid' }]);
    expect(shop.told(1)).toContain('{"action":"call"');
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('an answer can be an object for the output schema', async () => {
    const shop = await start([json(answer({ paid: true }))], { output: z.object({ paid: z.boolean() }) });
    expect((await shop.run()).object).toEqual({ paid: true });
  });
});
