// The stored form of a tree. Detent owns it, and only this file knows XState's persisted form.
import type { AnyActorRef, AnyStateMachine, AnyStateNode, Snapshot, StateValue } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import type { Meta } from '../../machines/meta.ts';
import { CorruptError, decodeVersioned, encode } from '../stores/format.ts';
import { snapshotOfFormat1 } from '../stores/format-1.ts';
import { childrenOf, snapshotOf } from './tree.ts';

export interface StoredActor {
  /** The machine's id. A parent must list it under the same name in its `actors`. */
  chart: string;
  version: number;
  state: StateValue;
  context: Record<string, unknown>;
  children?: Record<string, StoredActor>;
}

/** Turns an actor of one version into the next. It is pure. A parent is migrated before its children. */
export type Migration = (actor: StoredActor) => StoredActor;

/** A machine with its history. Its version is one more than the number of its migrations. */
export interface Chart {
  machine: AnyStateMachine;
  migrations: readonly Migration[];
}

export interface Envelope {
  at: number;
  /** Absent in format 1, which had one program. */
  program?: string;
  root: StoredActor;
}

interface PersistedActor {
  status: 'active' | 'done';
  value: StateValue;
  context: StoredActor['context'];
  children: Record<string, { src: string; snapshot: PersistedActor }>;
}

/** The snapshot is whole, but this process's charts have no place for it. Other code may still run it. */
export class IncompatibleError extends DetentError {
  readonly detail: string;

  constructor(what: string, detail: string) {
    const remedy = 'Run the code that it was stored by, add a migration, or delete it with force.';
    super('unsupported_format', `${what} is incompatible, and was left untouched. ${detail} ${remedy}`);
    this.detail = detail;
  }
}

export function toStored(actor: AnyActorRef, charts: readonly Chart[]): StoredActor {
  const { machine, value, context } = snapshotOf(actor);
  const migrations = charts.find((chart) => chart.machine.id === machine.id)?.migrations ?? [];
  const stored: StoredActor = { chart: machine.id, version: migrations.length + 1, state: value, context };
  for (const [id, child] of Object.entries(childrenOf(actor))) {
    (stored.children ??= {})[id] = toStored(child, charts);
  }
  return stored;
}

export function encodeSnapshot(envelope: Required<Envelope>): string {
  return encode('snapshot', envelope);
}

export function decodeSnapshot(text: string, what: string): Envelope {
  const { format, document } = decodeVersioned<Envelope>('snapshot', text, what);
  return format > 1 ? document : corruptIfThrows(what, () => snapshotOfFormat1(document));
}

/** Migrates a stored tree, checks that it fits the charts, and gives what XState restores it from. */
export function toPersisted(root: StoredActor, charts: readonly Chart[], what: string): Snapshot<unknown> {
  const convert = (given: StoredActor): PersistedActor => {
    if (typeof given.chart !== 'string' || !(given.version >= 1)) throw new CorruptError(what);
    const chart = charts.find(({ machine }) => machine.id === given.chart);
    if (!chart || given.version > chart.migrations.length + 1) {
      throw new IncompatibleError(what, `This code lacks version ${given.version} of chart ${given.chart}.`);
    }
    const due = chart.migrations.slice(given.version - 1);
    const { state, context, children = {} } = due.reduce((actor, migrate) => migrate(actor), given);
    if (typeof context !== 'object' || state === undefined) throw new CorruptError(what);
    const nodes = activeNodes(chart.machine.root, state);
    if (!nodes) {
      throw new IncompatibleError(what, `The chart ${given.chart} has no state ${JSON.stringify(state)}.`);
    }
    // XState would restore the parent without a missing child, and it would wait for that child for ever.
    const lost = nodes.flatMap((node) => actorsNeededBy(node, context)).find((id) => !children[id]);
    if (lost) throw new Error(`The chart ${given.chart} has lost its actor "${lost}".`);

    const isDone = nodes.some(({ type, parent }) => type === 'final' && parent === chart.machine.root);
    const below = Object.entries(children).map(([id, child]) => [
      id,
      { src: child.chart, snapshot: convert(child) },
    ]);
    const status = isDone && chart.machine.root.type === 'compound' ? 'done' : 'active';
    return { status, value: state, context, children: Object.fromEntries(below) };
  };
  return corruptIfThrows(what, () => convert(root)) as unknown as Snapshot<unknown>;
}

/** The state nodes that a state value stands for. Gives nothing unless it names a complete configuration. */
function activeNodes(node: AnyStateNode, value: StateValue = {}): AnyStateNode[] | undefined {
  const below = typeof value === 'string' ? { [value]: {} } : value;
  const keys = Object.keys(below);
  const regions = Object.values(node.states).filter(({ type }) => type !== 'history').length;
  if (keys.length !== (node.type === 'parallel' ? regions : Math.min(regions, 1))) return undefined;
  const nodes = [node];
  for (const key of keys) {
    const found = node.states[key] && activeNodes(node.states[key], below[key]);
    if (!found) return undefined;
    nodes.push(...found);
  }
  return nodes;
}

function actorsNeededBy(node: AnyStateNode, context: unknown): string[] {
  const spawned = (node.meta as Meta<unknown> | undefined)?.spawned?.(context) ?? [];
  return [...node.invoke.map(({ id }) => id), ...spawned];
}

function corruptIfThrows<Result>(what: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof DetentError ? error : new CorruptError(what, error);
  }
}
