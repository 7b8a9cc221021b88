import { writeFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { expect, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { eachStore, type TestStore } from '../support/stores.ts';
import { load, restoreNamespace } from './states/archive.ts';
import { finish, type Open, read } from './states/observe.ts';

const open: Open = (clock, options) => createRuntimeIn({ ...realEnvironment, ...clock }, options);

const { charts, states } = load('seen');
/** A session's name lists all that it was the first to show. The first of those is enough for a title. */
const cases = states.map((state) => [state.name.split('; ')[0], state]);
const stored = { sqlite: load('sqlite'), redis: load('redis') };

async function restore(name: string, { location, namespace }: TestStore) {
  if (!namespace) return writeFileSync(location, stored.sqlite[name], 'hex');
  const redis = new Redis(location);
  await restoreNamespace(redis, namespace, stored.redis[name]).finally(() => redis.disconnect());
}

/** The executions of writes that had begun before the session was stored, and that are not safe to repeat. */
function repeatedWrites(history, executions) {
  const begun = Object.values<object[]>(history.events)
    .flat()
    .filter(({ type, tool }) => type === 'call.started' && !['look', 'put'].includes(tool));
  return executions.filter(({ callId }) => begun.some((event) => event.callId === callId));
}

test("the sessions are in every state of the release's charts that outlasts a commit", () => {
  const recorded = new Set(states.flatMap(({ shape }) => shape.split(/[ (),]+/)));
  const leavesOf = (state) => (state.states.length > 0 ? state.states.flatMap(leavesOf) : state);
  const missing = charts
    .filter(({ name }) => name !== 'fiber')
    .flatMap(({ root }) => leavesOf(root))
    .filter(({ id, final }) => !final && !recorded.has(id));
  // The release enters and leaves each of these within one commit.
  expect(missing.map(({ id }) => id)).toEqual([
    'initializing',
    'running.closing',
    'normalize',
    'evidence',
    'evaluate',
    'running.simulating',
    'running.inDoubt.choosing',
  ]);
});

eachStore('a session that the release stored', (newStore) => {
  test.for(cases)('reads and finishes the same: %s', async ([, state]) => {
    const store = newStore();
    await restore(state.name, store);
    const shown = state.shown[store.open().kind];
    const story = state.story.join(', ');

    expect(await read(open, store.open(), state), story).toMatchObject(shown);

    const { outcome, history } = await finish(open, store.open(), state);
    expect(repeatedWrites(shown.history, outcome.executions), story).toEqual([]);
    expect(outcome, story).toMatchObject(state.outcome);
    expect(history, story).toMatchObject(shown.history);
  });
});
