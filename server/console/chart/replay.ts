// The actor tree at any step of a trace.
import type { Chart, ChartState, Move, TraceStep } from '../../../actors/api/diagnostics.ts';
import { activeStates, chartOf, isFinal } from '../../charts.ts';
import { topOf } from './outline.ts';

export interface Actor extends Pick<Move, 'machine' | 'source'> {
  path: string;
  state: string;
  /** Absent if this server does not have the workflow. */
  chart: Chart | undefined;
  /** The top-level states that it has been in, in order. */
  trail: string[];
  /** Every state that it has been in, at any depth. */
  visited: Set<string>;
  /** The transitions that a user's machine has taken. */
  edges: NonNullable<Move['edges']>;
}

/** Parents come before their children. An actor that has finished stays until the next step. */
export function actorsAfter(steps: TraceStep[], charts: Chart[]): Actor[] {
  const actors = new Map<string, Actor>();
  for (const { moves } of steps) {
    if (moves.length === 0) continue;
    for (const [path, actor] of actors) if (path.includes('/') && hasFinished(actor)) actors.delete(path);
    for (const move of moves) apply(actors, move, chartOf(charts, move));
  }
  const rank = ({ machine, path }: Actor): string => (machine === 'session' ? '' : path);
  return [...actors.values()]
    .filter((actor) => !wasLeft(actor, actors))
    .sort((a, b) => rank(a).localeCompare(rank(b), 'en', { numeric: true }));
}

function hasFinished({ chart, state }: Actor): boolean {
  return isFinal(chart, state);
}

function apply(actors: Map<string, Actor>, move: Move, chart: Chart | undefined): void {
  const { actor: path, machine, source, state } = move;
  const known = actors.get(path);
  if (state === undefined) {
    if (known && !hasFinished(known)) actors.delete(path);
    return;
  }
  const past: Partial<Actor> = known && !hasFinished(known) ? known : {};
  const { trail = [], visited = new Set<string>(), edges = [] } = past;
  if (trail.at(-1) !== topOf(state)) trail.push(topOf(state));
  for (const id of activeStates(state)) visited.add(id);
  edges.push(...(move.edges ?? []));
  actors.set(path, { path, machine, source, state, chart, trail, visited, edges });
}

/** A trace has no step for a user's child machine that was stopped. Its parent has then left the invoking state. */
function wasLeft({ path, source }: Actor, actors: Map<string, Actor>): boolean {
  const parent = actors.get(path.replace(/\/[^/]*$/, ''));
  const name = source?.actor;
  if (name === undefined || !parent?.chart || parent.path === path) return false;
  const invoking = (state: ChartState): string[] => [
    ...(state.invokes.includes(name) ? [state.id] : []),
    ...state.states.flatMap(invoking),
  ];
  const [owners, active] = [invoking(parent.chart.root), activeStates(parent.state).add('')];
  return wasLeft(parent, actors) || (owners.length > 0 && !owners.some((id) => active.has(id)));
}

export function depthOf({ machine, path }: Actor): number {
  return machine === 'session' ? 0 : path.split('/').length;
}
