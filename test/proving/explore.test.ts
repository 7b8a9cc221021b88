import { defineAgent } from 'detent';
import { explore } from 'detent/testing';
import { defineWorkflow, fromAgent } from 'detent/workflow';
import { describe, expect, test } from 'vitest';
import { assign, createMachine, fromPromise, raise } from 'xstate';
import { z } from 'zod';

const DAY = 86_400_000;
const final = { type: 'final' };
const uncalled = () => fromPromise(() => Promise.reject(new Error('explore must make no call')));

/** The first state is the initial one. */
function workflowOf(states, config = {}, definition = {}) {
  const actors = { charge: uncalled(), ship: uncalled() };
  const initial = config.type ? undefined : Object.keys(states)[0];
  const machine = createMachine({ id: 'order.v2', initial, states, ...config }, { actors });
  return defineWorkflow({ name: 'order', machine, ...definition });
}

async function found(workflow, options = {}) {
  const { ok, problems } = await explore(workflow, options);
  expect(ok).toBe(problems.length === 0);
  return problems.map(({ kind, state }) => `${kind} ${state}`);
}

const retrying = {
  unpaid: { on: { pay: 'charging' }, after: { [DAY]: 'lapsed' } },
  charging: { invoke: { src: 'charge', onDone: 'paid', onError: 'unpaid' } },
  paid: final,
  lapsed: final,
};

describe.each([
  ['with samples', {}],
  ['in outline', { outline: true }],
])('explore, %s,', (_, options) => {
  test('finds nothing in a loop that can always end', async () => {
    expect(await found(workflowOf(retrying), options)).toEqual([]);
  });

  test('finds nothing in parallel regions, history and states that are only passed through', async () => {
    const region = (src) => ({
      initial: 'calling',
      states: { calling: { invoke: { src, onDone: 'done', onError: 'done' } }, done: final },
    });
    const states = {
      choosing: { always: 'editing' },
      editing: {
        initial: 'one',
        states: {
          one: { on: { next: 'two' } },
          two: { entry: raise({ type: 'saved' }) },
          last: { type: 'history' },
        },
        on: { help: 'helping', submit: 'working' },
      },
      helping: { on: { back: 'editing.last' } },
      working: { type: 'parallel', states: { a: region('charge'), b: region('ship') }, onDone: 'over' },
      over: final,
    };
    expect(await found(workflowOf(states), options)).toEqual([]);
  });

  test('finds nothing in a machine that is meant to run for ever', async () => {
    expect(await found(workflowOf({ on: { on: { ping: { actions: () => {} } } } }), options)).toEqual([]);
  });

  test('finds a state that nothing leads to, and one behind a branch that is never taken', async () => {
    const states = {
      a: { on: { go: ['z', 'shadowed'].map((target) => ({ target })) } },
      shadowed: final,
      lost: { initial: 'x', states: { x: {} } },
      z: final,
    };
    expect(await found(workflowOf(states), options)).toEqual(['unreachable shadowed', 'unreachable lost']);
  });

  test('finds a state with no way out, and a loop with none, but not the states before them', async () => {
    const states = {
      a: { on: { stop: 'doomed', spin: 'ping', end: 'z' } },
      doomed: { after: { 5: 'stuck' } },
      stuck: {},
      ping: { after: { 5: 'pong' } },
      pong: { after: { 5: 'ping' } },
      z: final,
    };
    expect(await found(workflowOf(states), options)).toEqual([
      'dead_end stuck',
      'dead_end ping',
      'dead_end pong',
    ]);
  });

  test('finds a region that never finishes, and so the state after it', async () => {
    const a = { initial: 'x', states: { x: { on: { go: 'y' } }, y: final } };
    const states = {
      both: { type: 'parallel', states: { a, b: { initial: 'x', states: { x: {} } } }, onDone: 'z' },
      z: final,
    };
    expect(await found(workflowOf(states), options)).toEqual([
      'dead_end both.a.y, both.b.x',
      'unreachable z',
    ]);
  });

  test('finds a call whose failure nothing handles', async () => {
    const states = { ...retrying, charging: { invoke: { src: 'charge', onDone: 'paid' } } };
    expect(await found(workflowOf(states), options)).toEqual(['unhandled_error charging']);
  });
});

describe('explore', () => {
  test('tells the shortest way to break an invariant', async () => {
    const states = { ...retrying, charging: { ...retrying.charging, after: { 30_000: 'unpaid' } } };
    const invariant = ({ calls }) =>
      calls.filter((call) => call.outcome === 'succeeded' || call.outcome === 'cancelled').length <= 1;
    expect((await explore(workflowOf(states), { invariant })).problems).toMatchInlineSnapshot(`
      [
        {
          "kind": "invariant",
          "state": "paid",
          "story": "The invariant does not hold.

      The shortest way there:
         1. The run starts in unpaid.
         2. The event {"type":"pay"} arrives. The machine is in charging.
         3. The timer of 30 s fires. The machine is in unpaid.
         4. The event {"type":"pay"} arrives. The machine is in charging.
         5. charge succeeds with {}, for want of a sample in outputs. The machine is in paid.
      ",
        },
      ]
    `);
  });

  test('counts calls around a loop whose states it has seen, and still comes to an end', async () => {
    const atMost = (most, outcome) => ({
      invariant: ({ calls }) => calls.filter((call) => call.outcome === outcome).length <= most,
    });
    expect(await found(workflowOf(retrying), atMost(3, 'pending'))).toEqual([]);
    expect(await found(workflowOf(retrying), atMost(1, 'succeeded'))).toEqual([]);
    expect(await found(workflowOf(retrying), atMost(3, 'failed'))).toEqual(['invariant unpaid']);
    expect(await found(workflowOf(retrying), atMost(3, 'rejected'))).toEqual(['invariant unpaid']);
  });

  test('takes a guard only with a sample that satisfies it, where an outline needs none', async () => {
    const invoke = {
      src: 'charge',
      onDone: [{ guard: ({ event }) => event.output.usd > 100, target: 'large' }, { target: 'z' }],
      onError: [{ guard: ({ event }) => event.error.code === 'card', target: 'declined' }, { target: 'z' }],
    };
    const workflow = workflowOf({ a: { invoke }, large: final, declined: final, z: final });
    expect(await found(workflow)).toEqual(['unreachable large', 'unreachable declined']);
    expect(
      await found(workflow, { outputs: { charge: [{ usd: 500 }] }, errors: { charge: [{ code: 'card' }] } }),
    ).toEqual([]);
    expect(await found(workflow, { outline: true })).toEqual([]);
  });

  test('finds an action that throws, and a rejection that onError leaves out', async () => {
    const onError = { guard: ({ event }) => event.error.outcome === 'failed', target: 'b' };
    const actions = assign(({ context }) => context.missing.field);
    const workflow = workflowOf({
      a: { invoke: { src: 'charge', onDone: 'b', onError } },
      b: { on: { go: { actions } } },
    });
    const { problems } = await explore(workflow);
    expect(problems).toMatchObject([
      { kind: 'unhandled_error', state: 'a', story: expect.stringContaining('charge is rejected') },
      { kind: 'unhandled_error', state: 'b', story: expect.stringContaining('field') },
    ]);
  });

  test('fires a longer timer first only if it was set earlier', async () => {
    const open = {
      initial: 'a',
      states: { a: { on: { go: 'b' } }, b: { after: { [DAY]: '#z', [2 * DAY]: '#never' } } },
    };
    const late = { guard: ({ context }) => context.hasGone, target: 'late' };
    open.states.b.entry = assign({ hasGone: true });
    const states = {
      open: { ...open, after: { [14 * DAY]: [late, { target: 'z' }] } },
      late: final,
      never: { ...final, id: 'never' },
      z: { ...final, id: 'z' },
    };
    expect(await found(workflowOf(states))).toEqual(['unreachable never']);
  });

  test("finds a child machine's unreachable state", async () => {
    const src = createMachine({ initial: 'a', states: { a: { after: { 5: 'z' } }, lost: {}, z: final } });
    const workflow = workflowOf(
      { a: { invoke: { id: 'courier', src, onDone: 'z' } }, z: final },
      { id: 'order' },
    );
    expect(await found(workflow)).toEqual(['unreachable courier: lost']);
  });

  test('says that it stopped at its bound, and then calls no state unreachable', async () => {
    const add = { actions: assign({ count: ({ context }) => context.count + 1 }) };
    const states = {
      a: { on: { add }, always: { guard: ({ context }) => context.count === 300, target: 'z' } },
      z: final,
    };
    const workflow = workflowOf(states, { context: { count: 0 } });
    expect(await found(workflow)).toEqual(['bound a']);
    expect(await found(workflow, { maxSteps: 400, maxStates: 50 })).toEqual(['bound a']);
    expect(await explore(workflow, { maxSteps: 400 })).toEqual({
      ok: true,
      states: 301,
      paths: 300,
      problems: [],
    });
  });

  test.each([
    [{ input: { usd: 1 }, outputs: { chrage: [1] } }, 'no actor "chrage"'],
    [{ input: { usd: 1 }, invariants: () => false }, 'invariants'],
    [{ input: { usd: 1 }, events: [{ type: 'pai' }] }, 'takes no event "pai"'],
    [{ input: { usd: 'one' } }, 'Invalid input'],
    [{ outline: true, invariant: () => false }, 'no samples and no invariant'],
  ])('refuses %j', async (options, message) => {
    const workflow = workflowOf(
      retrying,
      {},
      { input: z.object({ usd: z.number() }), events: { pay: z.object({}) } },
    );
    await expect(explore(workflow, options)).rejects.toThrow(message);
  });
});

test("a missing sample is one problem, and an agent's must be a run", async () => {
  const onDone = { guard: ({ event }) => event.output.object.isFair, target: 'paid' };
  const src = fromAgent(defineAgent({ name: 'judge', model: 'openai:gpt-5' }));
  const states = {
    judging: { invoke: { src: 'judge', onDone, onError: 'lapsed' } },
    paid: final,
    lapsed: final,
  };
  const machine = createMachine({ initial: 'judging', states }, { actors: { judge: src } });
  const workflow = defineWorkflow({ name: 'claim', machine });
  expect(await found(workflow)).toEqual(['unhandled_error judging']);
  await expect(found(workflow, { outputs: { judge: [{ isFair: true }] } })).rejects.toThrow('{ object:');
  expect(await found(workflow, { outputs: { judge: [{ object: { isFair: true } }] } })).toEqual([]);
});
