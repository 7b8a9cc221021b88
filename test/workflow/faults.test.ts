// A mistake is refused when the workflow is defined, or fails its own run and names the state.
import { defineWorkflow, fromTool } from 'detent/workflow';
import { expect, test } from 'vitest';
import {
  and,
  assign,
  createMachine,
  enqueueActions,
  fromCallback,
  fromEventObservable,
  fromObservable,
  fromPromise,
  not,
  raise,
  sendTo,
  setup,
  spawnChild,
} from 'xstate';
import { tool } from '../kernel/support.ts';
import { newSqliteStore } from '../support/stores.ts';
import { final, open } from './support.ts';

const promise = fromPromise(async () => {});
const callback = fromCallback(() => {});
const withState = (busy: object, implementations = {}) =>
  setup(implementations).createMachine({
    context: { count: 0 },
    initial: 'idle',
    states: { idle: { on: { go: 'busy', stop: 'over' } }, busy, over: final },
  });
const using = (actors: object) => withState({}, { actors });

test.each([
  [/"ticker" is a fromCallback.*runtime\.send/, { machine: using({ ticker: callback }) }],
  [/"prices" is an observable/, { machine: using({ prices: fromObservable(() => {}) }) }],
  [/"clicks" is an observable/, { machine: using({ clicks: fromEventObservable(() => {}) }) }],
  [/"busy" is a fromCallback/, { machine: withState({ invoke: { src: callback } }) }],
  [/"ticker" is a fromCallback/, { machine: withState({ entry: spawnChild(callback, { id: 'ticker' }) }) }],
  [/"ticker" of the child machine "inner"/, { machine: using({ inner: using({ ticker: callback }) }) }],
  [/"work" is not actor logic/, { machine: using({ work: async () => {} }) }],
  [
    /actor "charge", used in state "busy", has no implementation/,
    { machine: withState({ invoke: { src: 'charge' } }) },
  ],
  [/actor "charge"/, { machine: withState({ entry: spawnChild('charge') }) }],
  [/action "notify"/, { machine: withState({ exit: { type: 'notify' } }) }],
  [/guard "isPaid"/, { machine: withState({ always: { guard: and([not('isPaid')]), target: 'over' } }) }],
  [/delay "term"/, { machine: withState({ after: { term: 'over' } }) }],
  [/actors names "lokup"/, { machine: using({ lookup: promise }), actors: { lokup: { readOnly: true } } }],
  [/readonly/, { machine: using({ lookup: promise }), actors: { lookup: { readonly: true } } }],
  [/tier must be/, { machine: using({ lookup: promise }), actors: { lookup: { tier: 'High' } } }],
  [
    /its own definition/,
    { machine: using({ pay: fromTool(tool('pay', () => {})) }), actors: { pay: { tier: 'high' } } },
  ],
  [/calls named "pay"/, { machine: using({ pay: promise, other: fromTool(tool('pay', () => {})) }) }],
  [/no tool or actor "lokup"/, { machine: using({ lookup: promise }), shadow: ['lokup'] }],
  [/budjet/, { machine: using({}), budjet: {} }],
  [/Expected an XState 5 machine/, { machine: { initial: 'idle' } }],
])('a definition is refused: %s', (message, definition) => {
  expect(() => defineWorkflow({ name: 'job', ...definition })).toThrow(message);
});

const boom = () => {
  throw new Error('Boom');
};
const holding = (value: unknown) => withState({ entry: assign({ order: () => ({ lines: [value] }) }) });
const circular = {};
circular.self = circular;
const count = assign({ count: ({ context }) => context.count + 1 });
const echo = createMachine({
  on: { ping: { actions: sendTo(({ event }) => event.from, { type: 'pong' }) } },
});
const ping = sendTo('echo', ({ self }) => ({ type: 'ping', from: self }));
const inert = createMachine({});
const denied = { rules: [{ decision: 'deny' }] };

test.each([
  ['a guard that throws', 'machine_error', /Boom/, withState({ always: { guard: boom, target: 'over' } })],
  [
    'a delay that is no number',
    'machine_error',
    /NaN/,
    withState({ after: { term: 'over' } }, { delays: { term: () => NaN } }),
  ],
  [
    'a child machine that throws',
    'machine_error',
    /busy > inner: a.*Boom/,
    withState({
      invoke: { id: 'inner', src: createMachine({ initial: 'a', states: { a: { entry: boom } } }) },
    }),
  ],
  [
    'an actor that is missing',
    'machine_error',
    /"ghost" has no implementation/,
    withState({ entry: enqueueActions(({ enqueue }) => enqueue.spawnChild('ghost', { id: 'ghost' })) }),
  ],
  [
    'an eventless loop',
    'never_rests',
    /limits.workflowTransitions/,
    withState({ always: { actions: count } }),
  ],
  [
    'a loop of raised events',
    'never_rests',
    /100 transitions/,
    withState({ entry: raise({ type: 'again' }), on: { again: { target: 'busy', reenter: true } } }),
  ],
  [
    'a loop between two actors',
    'never_rests',
    /100 transitions/,
    withState({ invoke: { id: 'echo', src: echo }, entry: ping, on: { pong: { actions: ping } } }),
  ],
  [
    'a loop of timers with no delay',
    'never_rests',
    /100 transitions/,
    withState({ after: { 0: { target: 'busy', reenter: true } } }),
  ],
  [
    'a loop of refused calls',
    'never_rests',
    /refused or simulated/,
    withState({ invoke: { src: promise, onError: { target: 'busy', reenter: true } } }),
    denied,
  ],
  ['a context past its limit', 'too_large', /limits.workflowBytes/, holding('x'.repeat(2 ** 20))],
  [
    'too many actors',
    'too_large',
    /limits.workflowActors/,
    withState({ entry: Array.from({ length: 20 }, () => spawnChild(inert)) }),
  ],
  ['a Map', 'not_storable', /context.order.lines.0 is an instance of Map/, holding(new Map())],
  ['a function', 'not_storable', /context.order.lines.0 is a function/, holding(boom)],
  ['a bigint', 'not_storable', /lines.0 is a bigint/, holding(1n)],
  ['NaN', 'not_storable', /lines.0 is NaN/, holding(NaN)],
  ['an invalid Date', 'not_storable', /lines.0 is an invalid Date/, holding(new Date('soon'))],
  ['a cycle', 'not_storable', /lines.0.self is a circular/, holding(circular)],
  [
    'logic with no name',
    'not_storable',
    /setup\(\{ actors \}\)/,
    withState({ entry: assign({ ref: ({ spawn }) => spawn(createMachine({})) }) }),
  ],
])('%s fails that run alone', async (_, code, cause, machine, options = {}) => {
  const runtime = await open(newSqliteStore(), {
    workflows: [defineWorkflow({ name: 'job', machine, ...options })],
    limits: { workflowTransitions: 100, workflowActors: 20 },
  });
  const [faulty, sound] = [await runtime.run('job'), await runtime.run('job')];
  const { status, error } = await runtime.send(faulty.id, { type: 'go' });
  expect({ status, error }).toEqual({
    status: 'failed',
    error: { code, message: expect.stringMatching(cause) },
  });
  expect(error.message).toMatch(/in state "(busy|idle)/);
  expect((await runtime.send(sound.id, { type: 'stop' })).status).toBe('completed');
  expect(runtime.logs).toEqual([]);
});

test('a guard that throws on an event, and a context that cannot be made, fail the run', async () => {
  const workflows = [
    defineWorkflow({
      name: 'guarded',
      machine: createMachine({ initial: 'a', states: { a: { on: { go: { guard: boom, target: 'a' } } } } }),
    }),
    defineWorkflow({ name: 'unmade', machine: createMachine({ context: boom }) }),
  ];
  const runtime = await open(newSqliteStore(), { workflows });
  const { id } = await runtime.run('guarded');
  expect((await runtime.send(id, { type: 'go' })).error.message).toMatch(/state "a".*Boom/s);
  expect((await runtime.run('unmade')).error).toEqual({
    code: 'machine_error',
    message: 'The workflow failed: Boom',
  });
});

test('a promise that is spawned from a closure is a call if setup lists it, and otherwise never begins', async () => {
  const begun = [];
  const mail = fromPromise(async ({ input }) => begun.push(input));
  const mailing = (name, actors) => {
    const entry = assign({ ref: ({ spawn }) => spawn(mail, { id: 'mail', input: name }) });
    const machine = withState({ entry, on: { 'xstate.done.actor.mail': 'over' } }, { actors });
    return defineWorkflow({ name, machine });
  };
  const runtime = await open(newSqliteStore(), {
    workflows: [mailing('listed', { mail }), mailing('unlisted', {})],
  });
  const runs = [];
  for (const name of ['listed', 'unlisted']) {
    const { id } = await runtime.run(name);
    await runtime.send(id, { type: 'go' });
    runs.push(await runtime.wait(id));
  }
  expect(runs).toMatchObject([
    { status: 'completed', receipt: [{ tool: 'mail', outcome: 'succeeded' }] },
    { status: 'failed', error: { code: 'not_storable' }, receipt: [] },
  ]);
  expect(begun).toEqual(['listed']);
});

test('an event that an action sends after its step is dropped with a warning', async () => {
  const [warnings, sendLater] = [[], Promise.withResolvers()];
  const entry = ({ self }) => sendLater.resolve(() => self.send({ type: 'loaded' }));
  const runtime = await open(newSqliteStore(), {
    workflows: [defineWorkflow({ name: 'job', machine: withState({ entry, on: { loaded: 'over' } }) })],
    logger: { info() {}, error() {}, warn: (fields) => warnings.push(fields) },
  });
  const { id } = await runtime.run('job');
  await runtime.send(id, { type: 'go' });
  (await sendLater.promise)();
  expect(warnings).toMatchObject([{ runId: id, event: 'loaded' }]);
  expect((await runtime.get(id)).state).toBe('busy');
});
