// The actor tree at any step of a trace.
import type { Chart, ChartState, Move, TraceStep } from '../../../actors/api/diagnostics.ts';
import { activeStates, chartOf, isFinal } from '../../charts.ts';
import { type Hop, hopsOf } from './taken.ts';

export interface Actor extends Pick<Move, 'machine' | 'source' | 'call'> {
  path: string;
  /** Unlike its path, this is not used again by a later call. */
  key: string;
  state: string;
  /** Absent if this server does not have the workflow. */
  chart: Chart | undefined;
  /** Every state that it has been in, at any depth. */
  visited: Set<string>;
  /** The transitions that one of Detent's machines has taken. */
  hops: Hop[];
  /** The transitions that a user's machine has taken. */
  edges: NonNullable<Move['edges']>;
}

export interface Replay {
  /** Parents come before their children. An actor that has finished stays until the next step. */
  present: Actor[];
  /** The calls and approvals that are no longer present. */
  past: Actor[];
}

export function replay(steps: TraceStep[], charts: Chart[]): Replay {
  const actors = new Map<string, Actor>();
  const calls = new Map<string, Actor>();
  for (const { event, moves } of steps) {
    if (moves.length === 0) continue;
    for (const [path, actor] of actors) if (path.includes('/') && hasFinished(actor)) actors.delete(path);
    for (const move of moves) {
      const actor = apply(actors, event, move, chartOf(charts, move));
      if (actor?.call) calls.set(actor.key, actor);
    }
  }
  const rank = ({ machine, path }: Actor): string => (machine === 'session' ? '' : path);
  const present = [...actors.values()]
    .filter((actor) => !wasLeft(actor, actors))
    .sort((a, b) => rank(a).localeCompare(rank(b), 'en', { numeric: true }));
  return { present, past: [...calls.values()].filter((actor) => !present.includes(actor)) };
}

function hasFinished({ chart, state }: Actor): boolean {
  return isFinal(chart, state);
}

function parentOf(path: string, actors: Map<string, Actor>): Actor | undefined {
  return path.includes('/') ? actors.get(path.replace(/\/[^/]*$/, '')) : undefined;
}

function apply(
  actors: Map<string, Actor>,
  event: string,
  move: Move,
  chart: Chart | undefined,
): Actor | undefined {
  const { actor: path, machine, source, state, passed = [] } = move;
  const known = actors.get(path);
  const before = known && !hasFinished(known) ? known : undefined;
  if (state === undefined) {
    if (before) actors.delete(path);
    return undefined;
  }
  const { visited = new Set<string>(), hops = [], edges = [] } = before ?? {};
  for (const each of [...passed.map((passage) => passage.source), state]) {
    for (const id of activeStates(each)) visited.add(id);
  }
  if (before && chart && machine !== 'user') hops.push(...hopsOf(chart, before.state, event, move));
  edges.push(...(move.edges ?? []));
  const call = move.call ?? (machine === 'approval' ? parentOf(path, actors)?.call : undefined);
  const key = call ? `${call.id} ${machine}` : path;
  const actor = { path, key, machine, source, call, state, chart, visited, hops, edges };
  actors.set(path, actor);
  return actor;
}

/** A trace has no step for a user's child machine that was stopped. Its parent has then left the invoking state. */
function wasLeft({ path, source }: Actor, actors: Map<string, Actor>): boolean {
  const parent = parentOf(path, actors);
  const name = source?.actor;
  if (name === undefined || !parent?.chart) return false;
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

export function nameOfActor({ machine, source, call, path }: Actor): string {
  if (call) return machine === 'approval' ? `${call.tool} approval` : call.tool;
  return source?.actor ?? source?.workflow ?? path.replace(/^loop\//, '');
}
