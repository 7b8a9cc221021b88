// XState runs a restored promise again and forgets a restored timer, so the stored tree may hold neither.
import { expect, it } from 'vitest';
import {
  type AnyStateMachine,
  createMachine,
  fromCallback,
  fromPromise,
  raise,
  setup,
  StateMachine,
} from 'xstate';
import { session } from '../machines/session.ts';
import { nodesOf, STORED_MACHINES, transitionsOf } from './graph/definitions.ts';

function childrenOf(machine: AnyStateMachine): [string, unknown][] {
  const invoked = nodesOf(machine.root).flatMap(({ config }) => [config.invoke ?? []].flat());
  const inline = invoked.filter(({ src }) => typeof src !== 'string');
  return [
    ...Object.entries(machine.implementations.actors),
    ...inline.map(({ src }): [string, unknown] => ['an inline actor', src]),
  ];
}

function treeOf(machine: AnyStateMachine): AnyStateMachine[] {
  const children = childrenOf(machine).flatMap(([, logic]) => (logic instanceof StateMachine ? logic : []));
  return [...new Set([machine, ...children.flatMap(treeOf)])];
}

function actionsOf(machine: AnyStateMachine): unknown[] {
  return [
    ...Object.values(machine.implementations.actions),
    ...nodesOf(machine.root).flatMap(({ entry, exit }) => [...entry, ...exit]),
    ...transitionsOf(machine).flatMap(({ actions }) => actions),
  ];
}

function faultsOfAction(action: unknown): string[] {
  if (typeof action !== 'function') return [];
  // XState's own actions carry a type. A plain function exists only for its side effect.
  if (!('type' in action)) return ['has a callback for an action'];
  if ('delay' in action && action.delay !== undefined) return ['delays an event'];
  return 'src' in action && typeof action.src !== 'string' ? ['spawns an inline actor'] : [];
}

function faultsOf(root: AnyStateMachine): string[] {
  return treeOf(root).flatMap((machine) =>
    [
      ...nodesOf(machine.root).flatMap(({ after, key }) => (after.length > 0 ? `has a timer in ${key}` : [])),
      ...childrenOf(machine).flatMap(([name, logic]) =>
        logic instanceof StateMachine ? [] : `runs ${name}, which is no machine`,
      ),
      ...actionsOf(machine).flatMap(faultsOfAction),
    ].map((fault) => `${machine.id} ${fault}`),
  );
}

it('keeps timers, promises and callbacks out of the stored tree', () => {
  expect(new Set(treeOf(session))).toEqual(new Set(STORED_MACHINES));
  expect(faultsOf(session)).toEqual([]);
});

it.each([
  ['has a timer in child', { after: { 10: {} } }],
  ['runs an inline actor, which is no machine', { invoke: { src: fromPromise(async () => {}) } }],
  ['runs an inline actor, which is no machine', { invoke: { src: fromCallback(() => {}) } }],
  ['has a callback for an action', { on: { go: { actions: () => {} } } }],
  ['delays an event', { entry: raise({ type: 'go' }, { delay: 10 }) }],
])('notices a child that %s', (fault, config) => {
  const child = createMachine({ id: 'child', ...config } as never);
  expect(faultsOf(setup({ actors: { child } }).createMachine({}))).toContain(`child ${fault}`);
});
