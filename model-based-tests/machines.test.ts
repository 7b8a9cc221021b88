import { readdirSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { type AnyStateMachine, type AnyStateNode, StateMachine } from 'xstate';
import { agentCharts } from '../actors/agent/charts.ts';
import { workflowCharts } from '../actors/workflow/program.ts';
import { manualSays, report } from './graph/counts.ts';
import { MACHINES, missedBy, nodesOf, pathOf, transitionsOf } from './graph/definitions.ts';
import { deadEnds, takenIn } from '../actors/testing/graph.ts';
import { story } from '../actors/testing/story.ts';
import { agentLoopSpec } from './machines/agent-loop.ts';
import { deliverySpec } from './machines/delivery.ts';
import { limiterSpec } from './machines/limiter.ts';
import { approvalSpec, fiberSpec, retrySpec, sessionSpec } from './machines/small.ts';
import { exploreMachine } from './machines/spec.ts';
import { toolCallSpec } from './machines/tool-call.ts';
import { workflowSpec } from './machines/workflow.ts';

const SPECS = [
  sessionSpec,
  agentLoopSpec,
  workflowSpec,
  toolCallSpec,
  approvalSpec,
  retrySpec,
  fiberSpec,
  deliverySpec,
  limiterSpec,
];

const CHARTS = [...agentCharts, ...workflowCharts];

/** Written by hand. No other arrow may join two top-level states. */
const LEGAL_ARROWS = [
  {
    id: 'toolCall',
    spec: toolCallSpec,
    arrows: [
      'idle → running',
      'idle → cancelled',
      'running → done',
      'running → failed',
      'running → cancelled',
      'running → delegated',
      'delegated → done',
      'delegated → failed',
      'delegated → cancelled',
    ],
  },
  {
    id: 'fiber',
    spec: fiberSpec,
    arrows: [
      'PENDING → LOADING',
      'PENDING → UNLOADING',
      'LOADING → ACTIVE',
      'LOADING → FAILED',
      'ACTIVE → UNLOADING',
      'UNLOADING → DISPOSED',
    ],
  },
];

const shortType = (type: string) => type.replace(/^xstate\.done\.actor\.(\w+).*/, 'done $1');

/** The node, its ancestors, and the initial states below it. */
function enteredWith(node: AnyStateNode): string[] {
  const initial = node.initial.target[0];
  if (node.type === 'compound' && initial) return enteredWith(initial);
  return node.path.map((_, depth) => [node.machine.id, ...node.path.slice(0, depth + 1)].join('.'));
}

it('has a spec for every machine in machines/', async () => {
  const files = readdirSync(new URL('../machines', import.meta.url)).filter((file) => file.endsWith('.ts'));
  const modules = await Promise.all(files.map((file) => import(`../machines/${file.slice(0, -3)}.ts`)));
  const found = modules.flatMap(Object.values).filter((value) => value instanceof StateMachine);
  const idsOf = (machines: AnyStateMachine[]) => machines.map(({ id }) => id).sort();
  expect(idsOf(MACHINES)).toEqual(idsOf(found));
  expect(idsOf(SPECS.map(({ machine }) => machine))).toEqual(idsOf(found));
});

describe.each(SPECS.map((spec) => ({ id: spec.machine.id, spec })))('$id', ({ id, spec }) => {
  const { machine, accepts, neverTaken = [] } = spec;
  let vertices: ReturnType<typeof exploreMachine>;
  beforeAll(() => void (vertices = exploreMachine(spec)));

  const tell = (path: (typeof vertices)[number]['path'], problem: string) =>
    story(
      `The ${id} machine alone`,
      path.map(({ event, to }) => `${JSON.stringify(event)} → ${pathOf(to.state.value)}`),
      problem,
    );

  // Sessions are stored in these states. If this fails for a released version, the chart needs a migration, which
  // gives it a new version and so a new file. `npm run update` does not touch these files.
  const chart = CHARTS.find((each) => each.machine.id === id);
  it.runIf(chart)('has the states and context keys of its version', async () => {
    const nodes = nodesOf(machine.root).map(({ path, type, invoke }) =>
      [path.join('.') || id, type, ...invoke.map((actor) => `invokes ${actor.id}`)].join(' '),
    );
    const keys = new Set(vertices.flatMap(({ state }) => Object.keys(state.context)));
    const record = `../test/compatibility/charts/${id}.${chart.migrations.length + 1}.txt`;
    await expect(`${nodes.sort().join('\n')}\n\n${[...keys].sort().join('\n')}\n`).toMatchFileSnapshot(
      record,
    );
  });

  const states = nodesOf(machine.root).slice(1);

  it('enters every state and takes every transition', () => {
    const taken = takenIn(vertices);
    const entered = new Set(
      [machine.root, ...[...taken].flatMap(({ target = [] }) => target)].flatMap(enteredWith),
    );
    expect(missedBy(taken, [machine])).toEqual([]);
    expect(states.map((state) => state.id).filter((state) => !entered.has(state))).toEqual([]);
  });

  it('has the counts that the manual gives', () => {
    const pairs = vertices.flatMap(({ state, edges }) =>
      edges
        .filter((edge) => edge.taken.size === 0)
        .map(({ event }) => `${pathOf(state.value)} ${event.type}`),
    );
    const transitions = `${takenIn(vertices).size} of ${transitionsOf(machine).length}`;
    const refusals = new Set(pairs).size;
    report(`machine ${id}`, { states: states.length, transitions, refusals });
    const name = id.replaceAll(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
    manualSays(`| ${name} | ${states.length} | ${transitions} | ${refusals} |`);
  });

  it('refuses, and is not changed by, every event that a state is not meant to take', () => {
    for (const edge of vertices.flatMap(({ edges }) => edges)) {
      const { from, event, to, taken } = edge;
      const state = pathOf(from.state.value);
      const isBarred = neverTaken.includes(event) && !(event.exceptIn && from.state.matches(event.exceptIn));
      if (accepts[state]?.includes(shortType(event.type)) && !isBarred) continue;
      if (taken.size > 0 || to !== from || from.state.can(event))
        throw tell([...from.path, edge], `The state ${state} must refuse ${event.type}.`);
    }
  });

  it('takes every event that a state is meant to take', () => {
    const observed = new Set(
      vertices.flatMap(({ state, edges }) =>
        edges
          .filter(({ taken }) => taken.size > 0)
          .map(({ event }) => `${pathOf(state.value)}: ${shortType(event.type)}`),
      ),
    );
    const meant = Object.entries(accepts).flatMap(([state, types]) =>
      types.map((type) => `${state}: ${type}`),
    );
    expect(meant.filter((pair) => !observed.has(pair))).toEqual([]);
  });

  it('can reach a final state from everywhere', () => {
    const [stuck] = deadEnds(
      vertices,
      ({ status }) => status === 'done',
      () => true,
    );
    if (stuck) throw tell(stuck.path, 'No final state can be reached from here.');
  });
});

it.each(LEGAL_ARROWS)('$id has its legal arrows, and no others', ({ spec, arrows }) => {
  const drawn = [...takenIn(exploreMachine(spec))].flatMap(({ source, target = [] }) =>
    target
      .filter(({ path }) => path[0] !== source.path[0])
      .map(({ path }) => `${source.path[0] ?? 'anywhere'} → ${path[0]}`),
  );
  expect(new Set(drawn)).toEqual(new Set(arrows));
});
