// The actor tree at any step of a trace.
import type { MachineName, Move, TraceStep } from '../../../actors/api/diagnostics.ts';
import { topOf } from './outline.ts';

export interface Actor {
  path: string;
  machine: MachineName;
  state: string;
  /** The top-level states that it has been in, in order. */
  trail: string[];
}

/** Parents come before their children. An actor that has finished stays until the loop moves on. */
export function actorsAfter(steps: TraceStep[], isFinal: (actor: Actor) => boolean): Actor[] {
  const actors = new Map<string, Actor>();
  for (const { moves } of steps) {
    if (moves.length === 0) continue;
    for (const [path, actor] of actors) if (path.includes('/') && isFinal(actor)) actors.delete(path);
    for (const move of moves) apply(actors, move, isFinal);
  }
  const rank = ({ machine, path }: Actor): string => (machine === 'session' ? '' : path);
  return [...actors.values()].sort((a, b) => rank(a).localeCompare(rank(b), 'en', { numeric: true }));
}

function apply(
  actors: Map<string, Actor>,
  { actor: path, machine, state }: Move,
  isFinal: (actor: Actor) => boolean,
): void {
  const known = actors.get(path);
  if (state === undefined) {
    if (known && !isFinal(known)) actors.delete(path);
    return;
  }
  const trail = known && !isFinal(known) ? known.trail : [];
  if (trail.at(-1) !== topOf(state)) trail.push(topOf(state));
  actors.set(path, { path, machine, state, trail });
}

export function depthOf({ machine, path }: Actor): number {
  return machine === 'session' ? 0 : path.split('/').length;
}
