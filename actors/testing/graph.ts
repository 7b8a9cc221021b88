import { getShortestPaths } from '@xstate/graph';
import type { ActorLogic, AnyActorScope, AnyTransitionDefinition, EventObject, Snapshot } from 'xstate';

/** Anything with states and events: one machine, or the whole tree in its surroundings. */
export interface System<State, Event> {
  start(scope: AnyActorScope): State;
  eventsIn(state: State): Event[];
  /** Adds the transitions that it takes to `taken`. */
  step(state: State, event: Event, taken: Set<AnyTransitionDefinition>, scope: AnyActorScope): State;
  /** States with the same key count as one. */
  keyOf(state: State): string;
}

export interface Vertex<State, Event> {
  id: string;
  state: State;
  edges: Edge<State, Event>[];
  /** The shortest way here. */
  path: Edge<State, Event>[];
}

export interface Edge<State, Event> {
  from: Vertex<State, Event>;
  event: Event;
  to: Vertex<State, Event>;
  taken: Set<AnyTransitionDefinition>;
}

/** A counter with no bound would otherwise keep the search going for ever. */
const MAX_EDGES = 200_000;

/** Every reachable state, nearest first. */
export function explore<State, Event extends EventObject>(
  system: System<State, Event>,
  limit = MAX_EDGES,
): Vertex<State, Event>[] {
  type Visit = Snapshot<unknown> & { vertex: Vertex<State, Event> };
  const visits = new Map<string, Visit>();

  function visit(state: State): Visit {
    const key = system.keyOf(state);
    const known = visits.get(key);
    if (known) return known;
    const vertex = { id: `s${visits.size}`, state, edges: [], path: [] };
    const first: Visit = { status: 'active', output: undefined, error: undefined, vertex };
    visits.set(key, first);
    return first;
  }

  const logic: ActorLogic<Visit, Event> = {
    getInitialSnapshot: (scope) => visit(system.start(scope)),
    getPersistedSnapshot: (snapshot) => snapshot,
    transition({ vertex: from }, event, scope) {
      const taken = new Set<AnyTransitionDefinition>();
      const next = visit(system.step(from.state, event, taken, scope));
      from.edges.push({ from, event, to: next.vertex, taken });
      return next;
    },
  };

  const paths = getShortestPaths(logic, {
    events: ({ vertex }) => system.eventsIn(vertex.state),
    serializeState: ({ vertex }) => vertex.id,
    limit,
  });
  return paths.map(({ state: { vertex }, steps }) => {
    // A step holds the event that led to its state, so the first has none of ours.
    vertex.path = steps
      .slice(1)
      .flatMap(({ event }, at) => steps[at]?.state.vertex.edges.find((edge) => edge.event === event) ?? []);
    return vertex;
  });
}

/** The vertices from which no goal can be reached by the allowed edges. */
export function deadEnds<State, Event>(
  vertices: Vertex<State, Event>[],
  isGoal: (state: State) => boolean,
  isAllowed: (event: Event) => boolean,
): Vertex<State, Event>[] {
  const edges = vertices.flatMap((vertex) => vertex.edges).filter(({ event }) => isAllowed(event));
  const incoming = Map.groupBy(edges, ({ to }) => to);
  const alive = new Set(vertices.filter(({ state }) => isGoal(state)));
  for (const vertex of alive) for (const { from } of incoming.get(vertex) ?? []) alive.add(from);
  return vertices.filter((vertex) => !alive.has(vertex));
}

export function takenIn<State, Event>(vertices: Vertex<State, Event>[]): Set<AnyTransitionDefinition> {
  return new Set(vertices.flatMap(({ edges }) => edges.flatMap(({ taken }) => [...taken])));
}
