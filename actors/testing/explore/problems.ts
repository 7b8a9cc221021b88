import type { AnyStateNode } from 'xstate';
import { leavesOf } from '../../kernel/tree.ts';
import { deadEnds, type Vertex } from '../graph.ts';
import { story } from '../story.ts';
import type { Problem } from '../types.ts';
import { rootOf, statesOf } from './chart.ts';
import type { Move, Situation, WorkflowSystem } from './system.ts';

type Place = Vertex<Situation, Move>;

/** `vertices` are nearest first, so the first with a problem has the shortest path to it. */
export function problemsIn(vertices: Place[], system: WorkflowSystem): Problem[] {
  const broken = vertices.find(({ state }) => state.broken);
  const cutOff = vertices.find(({ state }) => state.isCutOff);
  // What lies behind a guard or an action that threw is not known to be unreachable.
  const hasThrown = vertices.some(
    ({ state: { step } }) => step.status === 'failed' && step.failure.code === 'machine_error',
  );
  const isWhole = !cutOff && !hasThrown && vertices[0]?.state.step.status !== 'failed';
  const problems = [
    ...(broken?.state.broken ? [problemAt(broken, 'invariant', broken.state.broken)] : []),
    ...vertices.flatMap(failureAt),
    ...deadEndsIn(vertices, system),
    ...(isWhole ? unreachableIn(system) : []),
    ...(cutOff ? [boundAt(cutOff, vertices.length)] : []),
  ];
  const alike = Map.groupBy(problems, ({ kind, state }) => `${kind} ${state}`);
  return [...alike.values()].flatMap((same) => same.slice(0, 1));
}

function nameOf({ state }: Place): string {
  return leavesOf(state.step.value).join(', ');
}

function problemAt(vertex: Place, kind: Problem['kind'], message: string): Problem {
  const lines = vertex.path.map(({ event, from, to }) =>
    nameOf(from) === nameOf(to) ? event.sentence : `${event.sentence} The machine is in ${nameOf(to)}.`,
  );
  const start = `The run starts${nameOf(vertex) && ` in ${nameOf(vertex.path[0]?.from ?? vertex)}`}.`;
  return {
    kind,
    state: nameOf(vertex),
    story: story('The shortest way there', [start, ...lines], message).message,
  };
}

function failureAt(vertex: Place): Problem[] {
  const { step } = vertex.state;
  if (step.status !== 'failed') return [];
  return [{ ...problemAt(vertex, 'unhandled_error', step.failure.message), state: step.failure.state }];
}

function deadEndsIn(vertices: Place[], { engine }: WorkflowSystem): Problem[] {
  const isOpen = ({ step, isCutOff }: Situation): boolean => step.status === 'active' && !isCutOff;
  const stuck = vertices.filter(({ state, edges }) => isOpen(state) && edges.length === 0);
  const reported = new Set(stuck.map(({ state }) => state));
  // A machine that has no way to finish is meant to loop for ever.
  const loops = canFinish(rootOf(engine.catalog.root))
    ? deadEnds(
        vertices,
        (state) => !isOpen(state) || reported.has(state),
        () => true,
      )
    : [];
  return [
    ...stuck.map((at) => problemAt(at, 'dead_end', `Nothing can move the run on from "${nameOf(at)}".`)),
    ...loops.map((at) => problemAt(at, 'dead_end', `From "${nameOf(at)}" the run can never finish.`)),
  ];
}

function canFinish(node: AnyStateNode): boolean {
  const states = statesOf(node);
  return node.type === 'parallel' ? states.every(canFinish) : states.some(({ type }) => type === 'final');
}

/** A state below one that is never entered is not reported too. */
function unreachableIn({ engine, entered, samples }: WorkflowSystem): Problem[] {
  const missed = (node: AnyStateNode): AnyStateNode[] =>
    entered.has(node) ? statesOf(node).flatMap(missed) : [node];
  const started = [...engine.catalog.sources.values()].filter(
    (source) => source.kind === 'machine' && entered.has(rootOf(source)),
  );
  const hint = samples.sentences ? '' : ' If a guard or an event leads there, add a sample that takes it.';
  return started.flatMap((source) =>
    missed(rootOf(source)).map(({ path }): Problem => {
      const state = `${source.name && `${source.name}: `}${path.join('.')}`;
      return { kind: 'unreachable', state, story: `No path enters "${state}".${hint}` };
    }),
  );
}

function boundAt(vertex: Place, states: number): Problem {
  const where = `The walk stopped at its bound, after ${states} states and ${vertex.state.depth} steps`;
  const remedy = 'Raise maxStates or maxSteps, or put a limit on what grows in the context.';
  return {
    kind: 'bound',
    state: nameOf(vertex),
    story: `${where}, so it may have missed problems. ${remedy}`,
  };
}
