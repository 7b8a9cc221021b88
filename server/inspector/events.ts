// A stored trace, retold as the events that @statelyai/inspect sends for live actors. A trace holds only the
// names of states and events, so there is no message, argument or result to leave out.
import type { Chart, ChartState, MachineName, Move, TraceStep } from '../../actors/api/diagnostics.ts';

/** The release of @statelyai/inspect whose events these are. Its receivers drop an event that names none. */
const PROTOCOL_VERSION = '0.7.2';

type StateValue = string | { [key: string]: StateValue };

interface Snapshot {
  status: 'active' | 'done' | 'stopped';
  value?: StateValue;
  context: Record<string, never>;
}

type Happening = { sessionId: string } & (
  | { type: '@xstate.actor'; name: string; parentId?: string; definition?: string; snapshot: Snapshot }
  | { type: '@xstate.event'; event: { type: string }; sourceId?: string }
  | { type: '@xstate.snapshot'; event: { type: string }; snapshot: Snapshot }
);

/** `id` counts from 1, and is the same on every reading of a run. */
export type InspectionEvent = Happening & { id: string; rootId: string; createdAt: string; _version: string };

interface Actor {
  /** The inspector's word for the identity of an actor. It has nothing to do with Detent's sessions. */
  sessionId: string;
  snapshot: Snapshot;
}

export async function* inspectionEvents(
  runId: string,
  charts: Chart[],
  steps: AsyncIterable<TraceStep>,
): AsyncGenerator<InspectionEvent> {
  const tree = new Tree(runId, charts);
  let count = 0;
  for await (const step of steps) {
    const shared = { rootId: runId, createdAt: String(Date.parse(step.at)), _version: PROTOCOL_VERSION };
    for (const happening of tree.take(step)) yield { ...happening, ...shared, id: String(++count) };
  }
}

class Tree {
  readonly #actors = new Map<string, Actor>();
  readonly #rootId: string;
  readonly #charts: Map<MachineName, Chart>;
  #born = 0;

  constructor(rootId: string, charts: Chart[]) {
    this.#rootId = rootId;
    this.#charts = new Map(charts.map((chart) => [chart.name, chart]));
  }

  *take({ event: type, moves }: TraceStep): Generator<Happening> {
    const event = { type };
    if (this.#born === 0) {
      yield this.#register(
        moves.find(({ machine }) => machine === 'session') ?? { actor: '', machine: 'session' },
      );
    }
    yield { type: '@xstate.event', sessionId: this.#rootId, event };

    for (const move of moves) {
      const path = pathOf(move);
      if (move.state !== undefined) yield* this.#introduce(move, moves);
      const actor = this.#actors.get(path);
      if (!actor) continue;
      if (move.state === undefined) this.#actors.delete(path);
      if (move.state === undefined && actor.snapshot.status === 'done') continue;
      actor.snapshot =
        move.state === undefined ? { ...actor.snapshot, status: 'stopped' } : this.#snapshot(move);
      yield { type: '@xstate.snapshot', sessionId: actor.sessionId, event, snapshot: actor.snapshot };
    }
  }

  /** A child can move before its parent has, and the inspector needs the parent first. */
  *#introduce(move: Move, moves: Move[]): Generator<Happening> {
    const path = pathOf(move);
    const known = this.#actors.get(path);
    if (known && (path === '' || known.snapshot.status === 'active' || isFinal(this.#root(move), move)))
      return;
    const parent = moves.find((other) => pathOf(other) === parentOf(path) && other.state !== undefined);
    if (parent && !this.#actors.has(pathOf(parent))) yield* this.#introduce(parent, moves);
    yield this.#register(move);
  }

  /** A path is used again by later calls, and each of them is an actor of its own. */
  #register(move: Move): Happening {
    const path = pathOf(move);
    const sessionId = path === '' ? this.#rootId : `${this.#rootId}:${this.#born}`;
    const snapshot = this.#snapshot(move);
    const parentId = path === '' ? undefined : (this.#actors.get(parentOf(path))?.sessionId ?? this.#rootId);
    this.#born++;
    this.#actors.set(path, { sessionId, snapshot });
    const name = path.split('/').at(-1) || move.machine;
    const definition = this.#charts.get(move.machine)?.definition;
    return { type: '@xstate.actor', sessionId, name, parentId, definition, snapshot };
  }

  #snapshot(move: Move): Snapshot {
    const root = this.#root(move);
    const state = move.state ?? root?.initial;
    const value = state === undefined ? undefined : valueOf(state);
    return { status: isFinal(root, move) ? 'done' : 'active', value, context: {} };
  }

  #root({ machine }: Move): ChartState | undefined {
    return this.#charts.get(machine)?.root;
  }
}

function pathOf({ actor, machine }: Move): string {
  return machine === 'session' ? '' : actor;
}

function parentOf(path: string): string {
  return path.split('/').slice(0, -1).join('/');
}

function isFinal(root: ChartState | undefined, { state }: Move): boolean {
  return root?.states.some(({ id, final }) => final && id === state) ?? false;
}

/** `planner.asking` is `{ planner: 'asking' }`. */
function valueOf(state: string): StateValue {
  const dot = state.indexOf('.');
  return dot < 0 ? state : { [state.slice(0, dot)]: valueOf(state.slice(dot + 1)) };
}
