// Events from outside, timers, and what a person can do to a workflow's run.
import { defineWorkflow } from 'detent/workflow';
import { expect, test } from 'vitest';
import { assign, createMachine, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import { agentWith } from '../kernel/support.ts';
import { eachStore, newSqliteStore } from '../support/stores.ts';
import { DAY_MS, final, open } from './support.ts';

const note = (text?: string) => assign({ notes: ({ context, event }) => [...context.notes, text ?? event] });
const notes = { context: { notes: [] }, output: ({ context }) => context.notes };

const machine = createMachine({
  ...notes,
  initial: 'ordered',
  states: {
    ordered: { on: { paid: { target: 'paid', actions: note() } }, after: { [DAY_MS]: 'lapsed' } },
    paid: { on: { scanned: { actions: note() }, arrived: 'resting' } },
    resting: { after: { 1000: 'over' } },
    lapsed: { on: { close: 'over' } },
    over: final,
  },
});
const parcel = defineWorkflow({ name: 'parcel', machine });

async function waitingRun(options = {}, store = newSqliteStore()) {
  const runtime = await open(store, { workflows: [parcel], ...options });
  return { runtime, ...(await runtime.run('parcel')) };
}

const refusal = (code: string, words: string) => ({ code, message: expect.stringContaining(words) });

eachStore('an event', (newStore) => {
  test('takes effect once, whether it comes early, twice or late', async () => {
    const { runtime, id, blockedOn } = await waitingRun({}, newStore());
    expect(blockedOn).toEqual({ reason: 'event', detail: 'paid', until: '2030-01-02T00:00:00.000Z' });
    await expect(runtime.send(id, { type: 'scanned' })).rejects.toMatchObject(
      refusal('conflict', 'state "ordered"'),
    );
    for (const n of [1, 2, 1])
      await runtime.send(id, { type: 'scanned', n }, { id: `scan-${n}`, defer: true });
    await runtime.send(id, { type: 'arrived' }, { defer: true });
    expect(await runtime.send(id, { type: 'paid' })).toMatchObject({
      state: 'resting',
      blockedOn: { reason: 'timer' },
    });
    runtime.clock.now += 1000;
    expect((await runtime.wait(id, { until: 'ended' })).object).toEqual([
      { type: 'paid' },
      { type: 'scanned', n: 1 },
      { type: 'scanned', n: 2 },
    ]);
    await runtime.send(id, { type: 'scanned', n: 1 }, { id: 'scan-1' });
    await expect(runtime.send(id, { type: 'scanned' }, { defer: true })).rejects.toMatchObject(
      refusal('conflict', 'has ended'),
    );
  });

  test('reaches a run that another worker holds', async () => {
    const result = Promise.withResolvers();
    const busy = setup({ actors: { work: fromPromise(() => result.promise) } }).createMachine({
      ...notes,
      initial: 'busy',
      states: {
        busy: { invoke: { src: 'work', onDone: 'over' }, on: { ping: { actions: note('ping') }, stop: {} } },
        over: final,
      },
    });
    const [store, workflows] = [newStore(), [defineWorkflow({ name: 'busy', machine: busy })]];
    const worker = await open(store, { workflows });
    const client = await open(store, { workflows, concurrency: 0 }, worker.clock);
    const { id } = await worker.start('busy');
    const ticking = setInterval(() => (worker.clock.now += 50), 10);
    await Promise.all(['a', 'b', 'a'].map((key) => client.send(id, { type: 'ping' }, { id: key })));
    await expect(client.send(id, { type: 'stop' })).rejects.toMatchObject({ code: 'conflict' });
    clearInterval(ticking);
    result.resolve();
    expect((await worker.wait(id)).object).toEqual(['ping', 'ping']);
  });
});

test('an event that comes after a deadline loses to it, though no worker was there to fire it', async () => {
  const store = newSqliteStore();
  const { runtime, id } = await waitingRun({}, store);
  await runtime.close();
  const client = await open(store, { workflows: [parcel], concurrency: 0 }, runtime.clock);
  client.clock.now += 2 * DAY_MS;
  await expect(client.send(id, { type: 'paid' })).rejects.toMatchObject(
    refusal('conflict', 'state "lapsed"'),
  );
  expect((await client.send(id, { type: 'close' })).status).toBe('completed');
});

test('overdue timers fire in order of their time, and a timer set then counts from now', async () => {
  const region = (ms: number) => ({
    initial: 'first',
    states: {
      first: { after: { [ms]: { target: 'second', actions: note(`${ms}`) } } },
      second: { after: { 100: 'over' } },
      over: final,
    },
  });
  const timers = createMachine({
    ...notes,
    type: 'parallel',
    states: { a: region(3000), b: region(1000), c: region(2000) },
  });
  const runtime = await open(newSqliteStore(), {
    workflows: [defineWorkflow({ name: 'timers', machine: timers })],
  });
  const { id } = await runtime.run('timers');
  runtime.clock.now += DAY_MS;
  await expect
    .poll(() => runtime.get(id))
    .toMatchObject({
      state: { a: 'second', b: 'second', c: 'second' },
      blockedOn: { reason: 'timer', until: '2030-01-02T00:00:00.100Z' },
    });
  runtime.clock.now += 100;
  expect((await runtime.wait(id, { until: 'ended' })).object).toEqual(['1000', '2000', '3000']);
});

test('a pause holds timers and events until the resume', async () => {
  const { runtime, id } = await waitingRun();
  expect((await runtime.pause(id)).status).toBe('paused');
  await expect(runtime.send(id, { type: 'paid' })).rejects.toMatchObject(refusal('conflict', 'paused'));
  await runtime.send(id, { type: 'paid' }, { defer: true });
  runtime.clock.now += 2 * DAY_MS;
  expect(await runtime.get(id)).toMatchObject({ status: 'paused', state: 'ordered' });
  // The event came before the deadline.
  expect(await runtime.resume(id)).toMatchObject({ status: 'waiting', state: 'paid' });
});

test("a session's runs take turns, and each has its own machine and deferred events", async () => {
  const { runtime, id, sessionId } = await waitingRun();
  const next = await runtime.start('parcel', undefined, { sessionId });
  await runtime.send(id, { type: 'arrived' }, { defer: true });
  expect((await runtime.send(next.id, { type: 'paid' }, { defer: true })).status).toBe('queued');
  await runtime.cancel(id);
  expect(await runtime.get(next.id)).toMatchObject({ status: 'waiting', state: 'paid' });
});

test.each([
  [{ type: 'xstate.after.86400000.(machine).ordered' }, 'invalid_input', "XState's own"],
  [{ type: '*' }, 'invalid_input', "XState's own"],
  [{ type: 'teleported' }, 'conflict', 'no state'],
  ['paid', 'invalid_input', 'Invalid event'],
  [{ type: 'paid', tags: new Set() }, 'invalid_input', 'event.tags'],
  [{ type: 'paid', text: 'x'.repeat(2 ** 20) }, 'too_large', 'limits.inputBytes'],
])(
  'an event that is forged, unknown or oversized is refused, even with defer: %#',
  async (event, code, words) => {
    const { runtime, id, updatedAt } = await waitingRun();
    runtime.clock.now += 1;
    await expect(runtime.send(id, event, { defer: true })).rejects.toMatchObject(refusal(code, words));
    expect(await runtime.get(id)).toMatchObject({ state: 'ordered', updatedAt });
  },
);

test.each([
  [{ inboxMessages: 2 }, 'limits.inboxMessages'],
  [{ workflowBytes: 2500 }, 'limits.workflowBytes'],
])('deferred events are bounded by %o', async (limits, name) => {
  const { runtime, id } = await waitingRun({ limits });
  const defer = () => runtime.send(id, { type: 'scanned', text: 'x'.repeat(1000) }, { defer: true });
  await Promise.all([defer(), defer()]);
  await expect(defer()).rejects.toMatchObject(refusal('too_large', name));
});

test('schemas check the input and the events, and turn text into dates', async () => {
  const dated = defineWorkflow({
    name: 'parcel',
    machine: machine.provide({}),
    input: z.object({ at: z.date().default(() => new Date()) }),
    events: {
      paid: z.strictObject({ at: z.date().transform((at) => at.getUTCFullYear()) }),
      arrived: z.object({ type: z.literal('arrived') }),
    },
  });
  const runtime = await open(newSqliteStore(), { workflows: [dated] });
  await expect(runtime.start('parcel', { at: 'noon' })).rejects.toMatchObject(refusal('invalid_input', 'at'));
  const { id } = await runtime.run('parcel', {}, { id: 'once' });
  expect((await runtime.start('parcel', {}, { id: 'once' })).id).toBe(id);
  await expect(runtime.send(id, { type: 'paid' })).rejects.toMatchObject(refusal('invalid_input', 'at'));
  await expect(runtime.send(id, { type: 'scanned' })).rejects.toMatchObject(
    refusal('invalid_input', 'paid, arrived'),
  );
  await runtime.send(id, { type: 'paid', at: '2031-05-05T00:00:00Z' });
  await runtime.send(id, { type: 'arrived' });
  runtime.clock.now += 1000;
  expect((await runtime.wait(id, { until: 'ended' })).object).toEqual([{ type: 'paid', at: 2031 }]);
  expect(runtime.workflows()).toMatchObject([
    { name: 'parcel', events: [{ type: 'paid' }, { type: 'arrived' }] },
  ]);
});

test('an agent takes no event, and a workflow no steer or goals', async () => {
  const { runtime, id } = await waitingRun({ agents: [agentWith(['Hello.'])] });
  const chat = await runtime.run('clerk', 'Hello');
  await expect(runtime.send(chat.id, { type: 'paid' })).rejects.toMatchObject(
    refusal('invalid_input', 'steer'),
  );
  await expect(runtime.steer(id, { message: 'Hurry' })).rejects.toMatchObject(
    refusal('invalid_input', 'send'),
  );
  await expect(runtime.start('parcel', {}, { goals: ['Ship'] })).rejects.toMatchObject(
    refusal('invalid_input', 'goals'),
  );
});

test('a schedule can name a workflow', async () => {
  const echo = createMachine({
    context: ({ input }) => input,
    initial: 'over',
    states: { over: final },
    output: ({ context }) => context,
  });
  const runtime = await open(newSqliteStore(), {
    workflows: [defineWorkflow({ name: 'echo', machine: echo })],
    schedules: [{ name: 'hourly', cron: '0 * * * *', agent: 'echo', input: { region: 'eu' } }],
  });
  runtime.clock.now += 3_600_000;
  await expect.poll(async () => (await runtime.list()).items).toMatchObject([{ object: { region: 'eu' } }]);
});

test("diagnostics give the user's chart and its path, and an inspector sees none of its data", async () => {
  const seen = [];
  const { runtime, id } = await waitingRun({
    inspect: ({ event, snapshot }) => seen.push(JSON.stringify([event, snapshot?.context])),
  });
  await runtime.send(id, { type: 'paid', card: 'a secret' });
  expect(seen.join()).toContain('stepped');
  expect(seen.join()).not.toContain('a secret');

  const chart = runtime.diagnostics.machines().find(({ source }) => source?.workflow === 'parcel');
  expect(chart.transitions).toContainEqual({ source: 'ordered', target: 'lapsed', event: `after ${DAY_MS}` });
  const moves = (await Array.fromAsync(runtime.diagnostics.trace(id))).flatMap(({ event, moves }) =>
    moves.map((move) => ({ event, ...move })),
  );
  expect(moves.filter(({ machine }) => machine === 'user')).toMatchObject([
    { event: 'xstate.init', actor: 'machine', state: 'ordered' },
    { event: 'paid', state: 'paid', edges: [{ source: 'ordered', target: 'paid' }] },
  ]);
  expect(moves).toContainEqual(
    expect.objectContaining({ event: 'rested', actor: 'loop', machine: 'workflow', state: 'active.waiting' }),
  );
});
