import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRecordings } from '../corpus/recordings.ts';
import { tool } from '../plugins/hosting.ts';
import { calling, running } from '../plugins/runtime.ts';
import { findCorpus } from '../support/programs.ts';
import { scratch } from '../support/scratch.ts';
import { readRetrieval } from './corpus.ts';

const THINGS =
  'order invoice customer parcel coupon ticket product review warehouse supplier subscription gift';
const tools = THINGS.split(' ').flatMap((thing) =>
  ['get', 'list', 'create', 'update', 'cancel'].map((verb) =>
    tool(`${verb}_${thing}`, { description: `${verb} a ${thing}`, readOnly: true }),
  ),
);

/** Each turn, with the tool that it needs. */
const CONVERSATION = [
  ['Hi, can you get my order 7?', 'get_order'],
  ['Where is the parcel now?', 'get_parcel'],
  ['That is slow.'],
  ['Please cancel the order, then.', 'cancel_order'],
  ['Could I have a coupon for the trouble?', 'create_coupon'],
  ['Thanks!'],
  ['Also update my subscription to monthly.', 'update_subscription'],
  ['Which invoices do I have?', 'list_invoice'],
  ['Open a ticket about the last one.', 'create_ticket'],
  ['That is all, goodbye.'],
];

const listOf = (request) => request.tools.map(({ name }) => name);
const changesIn = (lists) =>
  lists.filter((list, at) => at > 0 && list.join() !== lists[at - 1].join()).length;

/** The tool list of every model call. `isRestarted` opens a new runtime for each turn. */
async function converse(turns, agent, isRestarted = false) {
  const path = isRestarted ? join(scratch(), 'detent.db') : undefined;
  const script = turns.flatMap(([, needed]) => (needed ? [calling(needed), 'Done.'] : ['Fine.']));
  const lists = [];
  const open = () =>
    running(({ turn, ...request }) => (lists.push(listOf(request)), script[turn]), agent, path);
  let { runtime } = await open();
  for (const [input, needed] of turns) {
    const first = lists.length;
    const run = await runtime.run('main', input, { sessionId: 's' });
    expect(run.status).toBe('completed');
    if (needed) expect(lists[first]).toContain(needed);
    if (!isRestarted) continue;
    await runtime.close();
    ({ runtime } = await open());
  }
  return lists;
}

test('with 60 tools, the list changes on at most 2 of 10 turns, and has the tool that each needs', async () => {
  expect(changesIn(await converse(CONVERSATION, { tools }))).toBeLessThanOrEqual(2);
});

test('with 20 tools, turns that need no missing tool leave the list as it is', async () => {
  const turns = [
    ['Get order 7', 'get_order'],
    ['Thanks'],
    ['Any invoices?', 'list_invoice'],
    ['Who is the customer?', 'get_customer'],
    ['Good'],
    ['Cancel the order', 'cancel_order'],
  ];
  expect(changesIn(await converse(turns, { tools: tools.slice(0, 20) }))).toBeLessThanOrEqual(1);
  expect(changesIn(await converse(turns.slice(0, 3), { tools: tools.slice(0, 20) }))).toBe(0);
});

test('a restart before every turn gives the same steady lists', async () => {
  const lists = await converse(CONVERSATION, { tools }, true);
  expect(lists).toEqual(await converse(CONVERSATION, { tools }));
  expect(changesIn(lists)).toBeLessThanOrEqual(2);
});

test('a session with no list on record keeps the tools that it used, and those of its last request', async () => {
  const path = join(scratch(), 'detent.db');
  const script = [calling('get_gift'), 'Done.', 'Shall I?', 'Done.'];
  const before = await running(script, { tools, limits: { exposedTools: 60 } }, path);
  await before.runtime.run('main', 'Hello', { sessionId: 's' });
  await before.runtime.run('main', 'A new supplier', { sessionId: 's' });
  await before.runtime.close();
  const { runtime, model } = await running(script, { tools }, path);
  await runtime.run('main', 'Yes', { sessionId: 's' });
  expect(listOf(model.requests[0])).toEqual(expect.arrayContaining(['get_gift', 'create_supplier']));
});

test('a weak match is not worth a change of the list, and can still be called', async () => {
  const { runtime, model } = await running(['Hi.', calling('cancel_gift'), 'Done.'], {
    tools: [tool('abort', { description: 'Cancel a payment plan', readOnly: true }), ...tools],
  });
  await runtime.run('main', 'Hello', { sessionId: 's' });
  const run = await runtime.run('main', 'Abort: cancel the payment plan', { sessionId: 's' });
  expect(listOf(model.requests[1])).toEqual(listOf(model.requests[0]));
  expect(await runtime.evidence(run.id)).toMatchObject([{ tool: 'cancel_gift', outcome: 'succeeded' }]);
});

test('among many tools, the list stays within twice the limit', async () => {
  const turns = THINGS.split(' ').map((thing) => [`About the ${thing}`]);
  const lists = await converse(turns, { tools, limits: { exposedTools: 5 } });
  const own = lists.map((list) => list.filter((name) => tools.some((each) => each.name === name)));
  expect(Math.max(...own.map(({ length }) => length))).toBe(10);
  expect(own.at(-1)).toContain('get_gift');
});

test('places that no match takes are filled', async () => {
  const [list] = await converse([['A gift, please']], { tools });
  expect(list.filter((name) => tools.some((each) => each.name === name))).toHaveLength(16);
});

test('a search that finds nothing lists the names, and a name finds its tool', async () => {
  const script = [
    calling('find_tools', { query: 'zebra' }),
    calling('find_tools', { query: 'about' }),
    calling('about'),
    'Done.',
  ];
  const all = [...tools, tool('about', { description: '', readOnly: true })];
  const { runtime, model } = await running(script, { tools: all });
  const run = await runtime.run('main', 'Hello');
  const miss = model.requests[1].prompt.at(-1).content[0].output.value;
  expect(all.filter(({ name }) => !miss.includes(name))).toEqual([]);
  expect(await runtime.evidence(run.id)).toMatchObject([{ tool: 'about', outcome: 'succeeded' }]);
});

const [recorded, retrieval] = [findCorpus('trajectories'), findCorpus('tool-retrieval')];

test.skipIf(!recorded || !retrieval)(
  'recorded conversations keep a steady list that has their tools',
  async () => {
    const { tools: airline, conversations } = readRecordings(recorded);
    const others = readRetrieval(retrieval)
      .tools.filter((_, index) => index % 20 === 0)
      .slice(0, 46);
    const own = airline.map(({ name, description, parameters }) =>
      tool(name, { description, input: parameters }),
    );
    let lists = [];
    const { runtime } = await running((request) => (lists.push(listOf(request)), 'Fine.'), {
      tools: [...others, ...own],
    });
    const hits = [];
    for (const { id, inputs, replies } of conversations) {
      lists = [];
      for (const input of inputs.slice(0, 10)) await runtime.run('main', input, { sessionId: id });
      expect(changesIn(lists)).toBeLessThanOrEqual(2);
      // A reply with no call ends a turn.
      let turn = 0;
      for (const { tool_calls: calls } of replies) {
        if (!calls?.length) turn++;
        else if (lists[turn]) hits.push(...calls.map((call) => lists[turn].includes(call.function.name)));
      }
    }
    expect(hits.filter(Boolean).length / hits.length).toBeGreaterThanOrEqual(0.95);
  },
);
