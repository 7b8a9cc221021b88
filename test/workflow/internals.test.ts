// What actors/workflow/engine/xstate.ts relies on in XState. When a new XState breaks one of these, that file changes.
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as xstate from 'xstate';
import { Engine } from '../../actors/workflow/engine/engine.ts';
import { kindOf, promiseCreatorOf } from '../../actors/workflow/engine/xstate.ts';
import { playInLockstep, underEngine } from './lockstep.ts';

const { createActor, createMachine, fromPromise, raise } = xstate;
/** Each build of XState has its own classes and counters. */
const secondCopy = ['xstate.cjs.js', 'xstate.development.cjs.js']
  .map((build) => createRequire(import.meta.url)(`../../node_modules/xstate/dist/${build}`))
  .find((copy) => copy.StateMachine !== xstate.StateMachine);

test.each([xstate, secondCopy])('each kind of logic can be told by how it behaves: copy %#', (copy) => {
  const work = async () => {};
  const makers = [
    'createMachine',
    'fromPromise',
    'fromTransition',
    'fromCallback',
    'fromObservable',
    'fromEventObservable',
  ];
  expect(makers.map((maker) => kindOf(copy[maker](maker === 'createMachine' ? {} : work)))).toEqual([
    'machine',
    'call',
    'reducer',
    'callback',
    'observable',
    'observable',
  ]);
  expect(promiseCreatorOf(copy.fromPromise(work))).toBe(work);
});

test('an inspector hears of an actor before it has a state, and may replace its logic', () => {
  const heard = [];
  let hasRun = false;
  const machine = createMachine({ invoke: { id: 'work', src: fromPromise(async () => (hasRun = true)) } });
  const inspect = ({ type, actorRef }) => {
    if (type !== '@xstate.actor') return;
    heard.push([actorRef._parent ? actorRef.id : 'root', actorRef._snapshot]);
    if (actorRef._parent) actorRef.logic = { ...actorRef.logic, start: undefined };
  };
  const root = createActor(machine, { inspect }).start();
  expect({ heard, hasRun }).toEqual({
    heard: [
      ['root', undefined],
      ['work', undefined],
    ],
    hasRun: false,
  });
  const { work } = root.getSnapshot().children;
  expect(work._processingStatus).toBe(1);
  root.stop();
  expect(work._processingStatus).toBe(2);
});

test("every timer goes through the system's scheduler", () => {
  const machine = createMachine({
    entry: raise({ type: 'later' }, { delay: 5, id: 'own' }),
    after: { 7: {} },
  });
  const root = createActor(machine);
  const scheduled = [];
  root.system.scheduler = {
    schedule: (_source, _target, { type }, delay, id) => scheduled.push([type, delay, id]),
  };
  root.start();
  expect(scheduled).toEqual([
    ['later', 5, 'own'],
    ['xstate.after.7.(machine)', 7, 'xstate.after.7.(machine)'],
  ]);
});

test('a restore runs no entry action, and reports no snapshot again', () => {
  const ran = [];
  const child = createMachine({ entry: () => ran.push('child') });
  const machine = createMachine({
    entry: () => ran.push('root'),
    invoke: { src: child, onSnapshot: { actions: () => ran.push('snapshot') } },
  });
  const engine = new Engine({ machine });
  const { state } = engine.step(undefined, { type: 'start' }, { now: 0 });
  const before = [...ran];
  expect(engine.step(state, { type: 'event', event: { type: 'unheard' } }, { now: 1 }).state).toEqual(state);
  expect([new Set(before), ran]).toEqual([new Set(['child', 'root', 'snapshot']), before]);
});

test('a machine made by a second copy of XState runs as any other', async () => {
  const { assign, sendParent, setup } = secondCopy;
  const machine = (world) => {
    const child = setup({ actors: { work: world.actor('work') } }).createMachine({
      initial: 'a',
      states: {
        a: { invoke: { src: 'work', onDone: 'b' } },
        b: { after: { 5: { actions: sendParent({ type: 'up' }) } } },
      },
    });
    return setup({ actors: { child } }).createMachine({
      context: {},
      entry: assign({ child: ({ spawn }) => spawn(child) }),
      initial: 'on',
      states: {
        on: {
          initial: 'x',
          states: { x: { on: { up: 'y' } }, y: { on: { end: '#over' } }, last: { type: 'history' } },
          on: { off: 'off' },
        },
        off: { on: { back: 'on.last' } },
        over: { id: 'over', type: 'final' },
      },
    });
  };
  const script = [
    { finish: 'work' },
    { waitMs: 5 },
    ...['off', 'back', 'end'].map((type) => ({ send: { type } })),
  ];
  expect((await playInLockstep({ machine, script }, underEngine)).status).toBe('done');
});

test("a tool's and an agent's types flow into onDone", { timeout: 180_000 }, () => {
  const tsc = join(import.meta.dirname, '../../node_modules/.bin/tsc');
  const { stdout, status } = spawnSync(tsc, ['-p', join(import.meta.dirname, 'types')], { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});
