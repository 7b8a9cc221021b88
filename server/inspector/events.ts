// A stored trace, retold as the events that @statelyai/inspect sends for live actors. A trace holds only the
// names of states and events, so there is no message, argument or result to leave out.
import type { Chart, Move, TraceStep } from '../../actors/api/diagnostics.ts';
import type { StateValue } from '../../actors/api/workflow.ts';
import { chartOf, isFinal, valueOf } from '../charts.ts';

/** The release of @statelyai/inspect whose events these are. Its receivers drop an event that names none. */
const PROTOCOL_VERSION = '0.7.2';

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
  readonly #charts: Chart[];
  #born = 0;

  constructor(rootId: string, charts: Chart[]) {
    this.#rootId = rootId;
    this.#charts = charts;
  }

  *take({ event: type, moves }: TraceStep): Generator<Happening> {
    const event = { type };
    if (this.#born === 0) {
      yield this.#register(
        moves.find(({ machine }) => machine === 'session') ?? { actor: '', machine: 'session' },
      );
    }
    // A step of a user's machine has one move, of the actor that took the event.
    const taker = moves.find(({ machine }) => machine === 'user');
    if (taker) yield* this.#introduce(taker, moves);
    yield {
      type: '@xstate.event',
      sessionId: (taker && this.#actors.get(taker.actor)?.sessionId) ?? this.#rootId,
      event,
    };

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
    if (
      known &&
      (path === '' || known.snapshot.status === 'active' || isFinal(chartOf(this.#charts, move), move.state))
    )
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
    const name = move.source?.actor ?? move.source?.workflow ?? (path.split('/').at(-1) || move.machine);
    const definition = chartOf(this.#charts, move)?.definition;
    return { type: '@xstate.actor', sessionId, name, parentId, definition, snapshot };
  }

  #snapshot(move: Move): Snapshot {
    const chart = chartOf(this.#charts, move);
    const state = move.state ?? chart?.root.initial;
    const value = state === undefined ? undefined : valueOf(state);
    return { status: isFinal(chart, move.state) ? 'done' : 'active', value, context: {} };
  }
}

function pathOf({ actor, machine }: Move): string {
  return machine === 'session' ? '' : actor;
}

function parentOf(path: string): string {
  return path.split('/').slice(0, -1).join('/');
}
