import {
  type ActorRefFrom,
  type AnyActorRef,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createActor,
  type EventObject,
  type InspectionEvent,
  type Observer,
  type Snapshot,
  type StateValue,
} from 'xstate';
import type { Meta } from '../../machines/meta.ts';
import { PendingWork } from './pending-work.ts';

export type EventFor<Target extends AnyActorRef> = Parameters<Target['send']>[0] & EventObject;
export type Inspector = Observer<InspectionEvent> | ((event: InspectionEvent) => void);

/** An actor as the last walk of the tree found it. */
interface Node {
  /** Such as `loop/call.0/approval`. The root is named by its chart, and left out of the paths below it. */
  path: string;
  snapshot?: AnyMachineSnapshot;
  state: string;
  metas: Meta<unknown>[];
  walk: number;
}

export function snapshotOf(actor: AnyActorRef): AnyMachineSnapshot {
  return actor.getSnapshot() as AnyMachineSnapshot;
}

export function childrenOf(actor: AnyActorRef): Record<string, AnyActorRef> {
  return snapshotOf(actor).children as Record<string, AnyActorRef>;
}

export function leavesOf(value: StateValue = ''): string[] {
  if (typeof value === 'string') return [value];
  return Object.entries(value).flatMap(([key, below]) => {
    const leaves = leavesOf(below);
    return leaves.length === 0 ? key : leaves.map((leaf) => `${key}.${leaf}`);
  });
}

/** For traces and messages, such as `planner.asking`. Parallel regions are joined by commas. */
export function stateOf(actor: AnyActorRef): string {
  return leavesOf(snapshotOf(actor).value as StateValue).join();
}

/** One session's actors. They do no I/O, so an event has gone through the whole tree when `send` returns. */
export class Tree {
  readonly root: AnyActorRef;
  /** What the charts have emitted and nobody has journalled yet, oldest first. */
  readonly facts: EventObject[] = [];
  work = new PendingWork();

  readonly #nodes = new Map<AnyActorRef, Node>();
  /** The eventless transitions since the last walk. The states that they leave show in no snapshot. */
  readonly #passed = new Map<object, string>();
  #walks = 0;
  #failure: unknown;

  /** Restores a tree, or with no snapshot starts a new one. */
  constructor(machine: AnyStateMachine, snapshot?: Snapshot<unknown>, inspect?: Inspector) {
    const root = createActor(machine, { snapshot, inspect });
    // XState rethrows an unobserved error from a timer, which would end the process.
    root.subscribe({ error: (error) => (this.#failure ??= error) });
    root.system.inspect((event) => this.#notePassage(event));
    this.root = root.start();
    this.#walk('being restored');
  }

  /** The actors that run this chart, oldest first. */
  actorsOf<Machine extends AnyStateMachine>({ id }: Machine): ActorRefFrom<Machine>[] {
    const actors = [...this.#nodes.keys()].filter((actor) => snapshotOf(actor).machine.id === id);
    return actors as ActorRefFrom<Machine>[];
  }

  /**
   * Gives a line for the trace: the event's type, then `path=state` for each actor that moved, with no
   * state for one that was stopped, and `=state[guard]` for each eventless transition on the way. Gives nothing, and changes nothing, if the actor cannot take the event.
   */
  send<Target extends AnyActorRef>(target: Target, event: EventFor<Target>): string | undefined {
    const before = snapshotOf(target);
    if (before.status !== 'active') return undefined;
    target.send(event);
    // `can` selects transitions a second time, so it is asked only when the snapshot has not changed.
    if (!this.#failure && snapshotOf(target) === before && !before.can(event)) return undefined;
    return event.type + this.#walk(`"${event.type}"`);
  }

  /** Gathers the pending work, and describes what has moved since the last walk. */
  #walk(occasion: string): string {
    if (this.#failure) throw new Error(`The machines failed on ${occasion}.`, { cause: this.#failure });
    const walk = ++this.#walks;
    const work = (this.work = new PendingWork());
    let entered = '';
    const visit = (actor: AnyActorRef, parent?: string): void => {
      const snapshot = snapshotOf(actor);
      const node = this.#nodes.get(actor) ?? this.#track(actor, parent);
      const state = snapshot === node.snapshot ? node.state : stateOf(actor);
      if (node.state !== state || node.walk === 0) {
        entered += ` ${node.path}=${state}${this.#passed.get(actor) ?? ''}`;
        node.state = state;
        node.metas = Object.values(snapshot.getMeta()) as Meta<unknown>[];
      }
      node.snapshot = snapshot;
      node.walk = walk;
      if (snapshot.status !== 'active') return;
      for (const meta of node.metas) work.add(actor, meta, snapshot.context);
      const prefix = parent === undefined ? '' : `${node.path}/`;
      for (const child of Object.values(childrenOf(actor))) visit(child, prefix);
    };
    visit(this.root);

    let left = '';
    for (const [actor, node] of this.#nodes) {
      if (node.walk === walk) continue;
      this.#nodes.delete(actor);
      left += ` ${node.path}=${snapshotOf(actor).status === 'done' ? stateOf(actor) : ''}${this.#passed.get(actor) ?? ''}`;
    }
    this.#passed.clear();
    return left + entered;
  }

  #notePassage(event: InspectionEvent): void {
    if (event.type !== '@xstate.microstep') return;
    for (const { eventType, source, guard } of event._transitions) {
      if (eventType !== '') continue;
      const passage = `=${source.path.join('.')}[${typeof guard === 'string' ? guard : ''}]`;
      this.#passed.set(event.actorRef, (this.#passed.get(event.actorRef) ?? '') + passage);
    }
  }

  /** An actor is found after it has started, so a chart must not emit from its initial state. */
  #track(actor: AnyActorRef, prefix: string | undefined): Node {
    const path = prefix === undefined ? snapshotOf(actor).machine.id : prefix + actor.id;
    const node = { path, state: '', metas: [], walk: 0 };
    this.#nodes.set(actor, node);
    actor.on('*', (event: EventObject) => this.facts.push(event));
    return node;
  }
}
