import {
  type Actor,
  type ActorRefFrom,
  type AnyActorRef,
  type AnyMachineSnapshot,
  createActor,
  createMachine,
  type InspectionEvent,
  type Observer,
  type Snapshot,
  type StateValue,
} from 'xstate';
import type { agentLoop } from '../../machines/agent-loop.ts';
import type { approval } from '../../machines/approval.ts';
import type { retry } from '../../machines/retry.ts';
import { session } from '../../machines/session.ts';
import type { toolCall } from '../../machines/tool-call.ts';

export type LoopActor = ActorRefFrom<typeof agentLoop>;
export type CallActor = ActorRefFrom<typeof toolCall>;
export type ApprovalActor = ActorRefFrom<typeof approval>;
export type RetryActor = ActorRefFrom<typeof retry>;
export type EventFor<Target extends AnyActorRef> = Parameters<Target['send']>[0];
export type Inspector = Observer<InspectionEvent> | ((event: InspectionEvent) => void);

// V8 compiles XState's walk over a context and throws the code away again, for as long as the process lives.
// Once the walk has met two keys of an object with no prototype, that stops, as `node --trace-deopt` shows.
const primer = createActor(createMachine({ context: { bare: { __proto__: null, a: 0, b: 0 } } }));
for (let round = 0; round < 20; round++) primer.getPersistedSnapshot();

function snapshotOf(actor: AnyActorRef): AnyMachineSnapshot {
  return actor.getSnapshot() as AnyMachineSnapshot;
}

function childrenOf(actor: AnyActorRef): Record<string, AnyActorRef | undefined> {
  return snapshotOf(actor).children as Record<string, AnyActorRef | undefined>;
}

function pathOf(value: StateValue | undefined): string {
  if (typeof value !== 'object') return value ?? '';
  for (const key in value) return `${key}.${pathOf(value[key])}`;
  return '';
}

/** Such as `planner.asking`. No machine here has parallel states. */
export function stateOf(actor: AnyActorRef): string {
  return pathOf(snapshotOf(actor).value as StateValue);
}

/** The ids of the children that the actor's state, and the states around it, invoke. */
function invokedBy(actor: AnyActorRef): string[] {
  const { machine } = snapshotOf(actor);
  const keys = stateOf(actor).split('.');
  const nodeIds = keys.map((_, depth) => [machine.id, ...keys.slice(0, depth + 1)].join('.'));
  return nodeIds.flatMap((nodeId) => machine.getStateNodeById(nodeId).invoke.map(({ id }) => id));
}

/** Such as `loop/call.0/approval`. The loop is most of a trace, so its path is short. */
function pathUnder(parent: string | undefined, { id }: AnyActorRef): string {
  if (parent === undefined) return 'session';
  return id === 'loop' ? id : `${parent}/${id}`;
}

export function retryOf(actor: AnyActorRef): RetryActor | undefined {
  return childrenOf(actor).retry as RetryActor | undefined;
}

export function approvalOf(call: CallActor): ApprovalActor | undefined {
  return childrenOf(call).approval as ApprovalActor | undefined;
}

/** One session's actors. They do no I/O, so each event settles the whole tree before `send` returns. */
export class Tree {
  readonly session: Actor<typeof session>;
  /** Each actor's state, as of the last walk of the tree that found it. */
  readonly #seen = new Map<AnyActorRef, { path: string; state: string; walk: number }>();
  #walks = 0;
  #failure: unknown;

  /** Restores a tree, or with no snapshot makes a new one. Throws if the snapshot does not fit the machines. */
  constructor(snapshot?: Snapshot<unknown>, inspect?: Inspector) {
    this.session = createActor(session, { snapshot, inspect });
    // XState throws an error that nobody observes from a timer, which would end the process.
    this.session.subscribe({ error: (error) => (this.#failure ??= error) });
    this.#checkWhole(this.session);
    this.session.start();
    this.#moves();
  }

  get loop(): LoopActor | undefined {
    return childrenOf(this.session).loop as LoopActor | undefined;
  }

  /** The calls that have not ended, in the model's order. */
  get calls(): CallActor[] {
    const { loop } = this;
    return loop
      ? loop.getSnapshot().context.calls.map(({ slot }) => childrenOf(loop)[slot] as CallActor)
      : [];
  }

  /** The active run. */
  get runId(): string | undefined {
    return this.session.getSnapshot().context.runId;
  }

  call(id: string): CallActor | undefined {
    return this.calls.find((call) => call.getSnapshot().context.id === id);
  }

  /**
   * Gives the step, for the trace: the event's type, then `path=state` for each actor that moved, with
   * no state if it was stopped. Gives nothing, and does nothing, if the actor cannot take the event.
   */
  send<Target extends AnyActorRef>(
    target: Target,
    event: EventFor<Target> & { type: string },
  ): string | undefined {
    const before = snapshotOf(target);
    if (before.status !== 'active') return undefined;
    target.send(event);
    if (this.#failure) throw new Error(`The machines failed on "${event.type}".`, { cause: this.#failure });
    // Asked afterwards, since an actor that has changed has answered already.
    if (snapshotOf(target) === before && !before.can(event)) return undefined;
    return event.type + this.#moves();
  }

  persisted(): Snapshot<unknown> {
    return this.session.getPersistedSnapshot();
  }

  /** What has moved since it was last asked, in the form that `send` describes. */
  #moves(): string {
    const walk = ++this.#walks;
    let entered = '';
    const visit = (actor: AnyActorRef, parent?: string): void => {
      let seen = this.#seen.get(actor);
      if (!seen) this.#seen.set(actor, (seen = { path: pathUnder(parent, actor), state: '', walk }));
      const state = stateOf(actor);
      if (seen.state !== state) entered += ` ${seen.path}=${state}`;
      seen.state = state;
      seen.walk = walk;
      for (const child of Object.values(childrenOf(actor))) if (child) visit(child, seen.path);
    };
    visit(this.session);
    let left = '';
    for (const [actor, { path, walk: lastWalk }] of this.#seen) {
      if (lastWalk === walk) continue;
      this.#seen.delete(actor);
      left += ` ${path}=${snapshotOf(actor).status === 'done' ? stateOf(actor) : ''}`;
    }
    return left + entered;
  }

  /** XState restores a child that it cannot find by leaving it out, and the parent would wait for it forever. */
  #checkWhole(actor: AnyActorRef): void {
    const snapshot = snapshotOf(actor);
    if (snapshot.status === 'error') throw snapshot.error;
    for (const id of [...invokedBy(actor), ...this.#spawnedBy(actor)]) {
      const child = childrenOf(actor)[id];
      if (!child) throw new Error(`The state ${stateOf(actor)} has lost its actor "${id}".`);
      this.#checkWhole(child);
    }
  }

  #spawnedBy(actor: AnyActorRef): string[] {
    if (actor === this.loop) return this.loop.getSnapshot().context.calls.map(({ slot }) => slot);
    const runsLoop = actor === this.session && ['running.working', 'compacting'].includes(stateOf(actor));
    return runsLoop ? ['loop'] : [];
  }
}
