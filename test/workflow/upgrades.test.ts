// A run that outlives the machine it began under.
import { defineWorkflow, fromTool } from 'detent/workflow';
import { expect, test } from 'vitest';
import { createMachine, fromPromise, setup } from 'xstate';
import { tool } from '../kernel/support.ts';
import { newSqliteStore } from '../support/stores.ts';
import { Clock, DAY_MS, final, open } from './support.ts';

const actors = {
  pay: fromTool(tool('pay', () => 'paid', { tier: 'high' })),
  mail: fromPromise(async () => {}),
};

/** Starts a run in the first of `states`. `deploy` then replaces the process with one that has others. */
async function begin(states: object, more = {}) {
  const [store, clock] = [newSqliteStore(), new Clock()];
  let runtime;
  async function deploy(next: object, { extraActors, concurrency, ...options } = {}) {
    await runtime?.close();
    const machine = setup({ actors: { ...actors, ...extraActors } }).createMachine({
      context: { usd: 5, at: new Date(0) },
      initial: Object.keys(next)[0],
      states: { ...next, over: final },
      output: ({ context }) => context,
    });
    return (runtime = await open(
      store,
      { workflows: [defineWorkflow({ name: 'job', machine, ...options })], concurrency },
      clock,
    ));
  }
  const run = await (await deploy(states, { version: 1, ...more })).run('job');
  return { ...run, deploy, clock };
}

const to = (value: string) => ({ version: 2, migrate: ({ context }) => ({ value, context }) });

test('a run goes on while its states exist, and migrate is not asked', async () => {
  const { id, deploy } = await begin({ open: { on: { close: 'over' } } });
  const runtime = await deploy(
    { open: { on: { close: 'mailing' } }, mailing: { invoke: { src: 'mail', onDone: 'over' } } },
    to('nowhere'),
  );
  await runtime.send(id, { type: 'close' });
  expect(await runtime.wait(id)).toMatchObject({ status: 'completed', receipt: [{ tool: 'mail' }] });
});

test('a timer keeps its deadline when its delay changes, and one that a state gains starts at the next step', async () => {
  const { id, deploy, clock } = await begin({
    open: { initial: 'a', states: { a: {} }, after: { [2 * DAY_MS]: 'over' } },
  });
  const states = { a: { after: { 1000: 'b' } }, b: {} };
  const runtime = await deploy({ open: { initial: 'a', states, after: { [9 * DAY_MS]: 'over' } } });
  await runtime.pause(id);
  await runtime.resume(id);
  clock.now += 1000;
  await expect
    .poll(() => runtime.get(id))
    .toMatchObject({ state: { open: 'b' }, blockedOn: { until: '2030-01-03T00:00:00.000Z' } });
  clock.now += 2 * DAY_MS;
  expect((await runtime.wait(id, { until: 'ended' })).status).toBe('completed');
});

test('a run whose state is gone is kept as incompatible, and finishes once there is a migrate', async () => {
  const { id, sessionId, deploy, clock } = await begin({
    old: { after: { [DAY_MS]: 'next' } },
    next: { on: { close: 'over' } },
  });
  const renamed = { fresh: { after: { [DAY_MS]: 'next' } }, next: { on: { close: 'over' } } };
  let runtime = await deploy(renamed, { version: 2 });
  const blockedOn = { reason: 'incompatible', detail: 'The machine has no state "old".' };
  expect(await runtime.get(id)).toMatchObject({ status: 'waiting', blockedOn });
  await expect(runtime.send(id, { type: 'close' })).rejects.toMatchObject({ code: 'conflict' });
  await runtime.send(id, { type: 'close' }, { defer: true });
  await expect(runtime.sessions.delete(sessionId)).rejects.toThrow(/incompatible/);
  clock.now += 2 * DAY_MS;
  await expect.poll(() => runtime.logs).toEqual([expect.stringContaining('incompatible')]);

  runtime = await deploy(renamed, {
    version: 3,
    migrate: ({ value, context }, from) => ({
      value: 'fresh',
      context: { cents: context.usd * 100, year: context.at.getUTCFullYear(), value, from },
    }),
  });
  expect((await runtime.wait(id, { until: 'ended' })).object).toEqual({
    cents: 500,
    year: 1970,
    value: 'old',
    from: 1,
  });
});

test('an incompatible run can be cancelled, or deleted with force', async () => {
  for (const end of ['cancel', 'delete']) {
    const { id, sessionId, deploy } = await begin({ old: { invoke: { src: 'pay' } } });
    const runtime = await deploy({ fresh: {} });
    await (end === 'cancel' ? runtime.cancel(id) : runtime.sessions.delete(sessionId, { force: true }));
    expect((await runtime.list()).items.map(({ status }) => status)).toEqual(
      end === 'cancel' ? ['cancelled'] : [],
    );
  }
});

test("a cancel of an incompatible run reaches its suspended call's onCancel", async () => {
  const cancelled = [];
  const traits = { tier: 'mid', onCancel: () => cancelled.push('build') };
  const extraActors = { build: fromTool(tool('build', (_, { suspend }) => suspend(), traits)) };
  const { id, deploy } = await begin({ old: { invoke: { src: 'build' } } }, { extraActors });
  const runtime = await deploy({ fresh: {} }, { extraActors });
  expect([(await runtime.cancel(id)).status, cancelled]).toEqual(['cancelled', ['build']]);
});

test('a run whose machine has ended fits any later machine, while its calls stop', async () => {
  const cancelled = [];
  const traits = { tier: 'mid', onCancel: () => cancelled.push('build') };
  const extraActors = { build: fromTool(tool('build', (_, { suspend }) => suspend(), traits)) };
  const states = { old: { invoke: { src: 'build' }, on: { leave: 'over' } } };
  const { id, deploy } = await begin(states, { extraActors });
  const client = await deploy(states, { extraActors, concurrency: 0 });
  expect((await client.send(id, { type: 'leave' })).status).toBe('running');
  const runtime = await deploy({ fresh: {} }, { extraActors });
  expect([(await runtime.wait(id)).status, cancelled]).toEqual(['completed', ['build']]);
});

test('a call stays the same call when migrate renames its state', async () => {
  const { id, requests, deploy } = await begin({ old: { invoke: { src: 'pay', onDone: 'over' } } });
  const runtime = await deploy({ fresh: { invoke: { src: 'pay', onDone: 'over' } } }, to('fresh'));
  await runtime.respond(id, requests[0].id, { type: 'approve' });
  expect(await runtime.wait(id)).toMatchObject({
    status: 'completed',
    receipt: [{ callId: requests[0].callId, outcome: 'succeeded' }],
  });
});

test.each([
  ['mailing', ['pay cancelled', 'mail succeeded']],
  ['over', ['pay cancelled']],
])(
  'migrate to %s cancels the calls of the old state, and begins the new one unprompted',
  async (value, lines) => {
    const { id, deploy } = await begin({ old: { invoke: { src: 'pay', onDone: 'over' } } });
    const runtime = await deploy({ mailing: { invoke: { src: 'mail', onDone: 'over' } } }, to(value));
    const { status, receipt } = await runtime.wait(id, { until: 'ended' });
    expect([status, ...receipt.map(({ tool, outcome }) => `${tool} ${outcome}`)]).toEqual([
      'completed',
      ...lines,
    ]);
  },
);

const child = (state: string) => ({
  extraActors: { child: createMachine({ initial: state, states: { [state]: {} } }) },
});

test.each([
  ['no actor "child"', { old: {} }, {}],
  [
    'child machine "child" has no state "a"',
    { old: { invoke: { src: 'child' } } },
    { ...child('b'), ...to('old') },
  ],
  ['After migrate: The machine has no state "nowhere"', { fresh: {} }, to('nowhere')],
  ['The machine has no state "old"', { fresh: {} }, { ...to('fresh'), version: 0 }],
  ['migrate failed: It must return', { fresh: {} }, { migrate() {} }],
])('blockedOn says why: %s', async (words, states, options) => {
  const { id, deploy } = await begin({ old: { invoke: { src: 'child' } } }, child('a'));
  const { blockedOn } = await (await deploy(states, options)).get(id);
  expect(blockedOn).toEqual({ reason: 'incompatible', detail: expect.stringContaining(words) });
});
