import { type Context, ROOT_CONTEXT } from '@opentelemetry/api';
import type { AnyActorRef } from 'xstate';
import { messageOf } from '../../guardrails/errors.ts';
import type { Fold } from '../journal/projection.ts';
import type { Effect } from './pending-work.ts';
import type { Change, EffectHandler, Services, SessionTracer, Types } from './program.ts';
import { settleWithoutEffects } from './settle.ts';
import type { SessionState } from './state.ts';
import type { Transaction } from './transaction.ts';

/** What an effect starts from. Later transactions change `state` in place, so read it before the first `await`. */
export interface EffectContext<T extends Types> {
  services: Services<T>;
  state: SessionState<T>;
  /** Aborted when the result is no longer wanted, or when the chart says `isAborted`. */
  controller: AbortController;
  /** The parent of the effect's span. */
  telemetry: Context;
  /** A fold that the handler listed in `needs`. */
  viewOf<View extends object>(fold: Fold<View, T['entry']>): View;
  latestState(): SessionState<T>;
  /** The effect's actor in a later transaction, if the tree still declares it and this worker holds the lease. */
  actorIn<Actor extends AnyActorRef>(tx: Transaction<T>): Actor | undefined;
  /** Ask just before a write: this worker may have frozen, and lost the lease, since it stored the intent. */
  mayStart: () => boolean | Promise<boolean>;
  /** For a result that arrives after `run` has returned. */
  deliverLate(change: Change<T>): void;
  /** `cleanUp` runs once the effect's result is stored, or the effect is dropped. */
  onEnd(cleanUp: () => void): void;
}

interface Owner<T extends Types> {
  /** The effect has a result, for `applyResults`. */
  deliver(key: string): Promise<void>;
  deliverLate(change: Change<T>): void;
  mayStart(key: string): boolean | Promise<boolean>;
}

interface Running<T extends Types> {
  controller: AbortController;
  isWrite: boolean;
  cleanUp?: () => void;
  result?: Change<T>;
}

/** A commit takes no further result once it holds this much, so that it stays quick over a slow link. */
const SHARED_BYTES = 1024 * 1024;

export function handlerOf<T extends Types>({ program }: SessionState<T>, { name }: Effect): EffectHandler<T> {
  const handler = program.effects[name];
  if (!handler) throw new Error(`The program has no handler for the effect "${name}".`);
  return handler;
}

/** The effects that this worker runs for one session. They start and stop as the committed states say. */
export class RunningEffects<T extends Types> {
  readonly #services: Services<T>;
  readonly #owner: Owner<T>;
  readonly #running = new Map<string, Running<T>>();
  #tracer: SessionTracer<T> | undefined;
  /** As of the last commit. */
  state: SessionState<T> | undefined;

  constructor(services: Services<T>, owner: Owner<T>) {
    this.#services = services;
    this.#owner = owner;
  }

  get size(): number {
    return this.#running.size;
  }

  get telemetry(): Context {
    return this.#tracer?.context ?? ROOT_CONTEXT;
  }

  has(key: string): boolean {
    return this.#running.has(key);
  }

  forget(key: string): void {
    this.#running.get(key)?.cleanUp?.();
    this.#running.delete(key);
  }

  /** Applies one effect's result, and then the others that are ready. Adds the key of each to `taken`. */
  async applyResults(tx: Transaction<T>, first: string, taken: string[]): Promise<void> {
    for (const key of new Set([first, ...this.#running.keys()])) {
      const result = this.#running.get(key)?.result;
      if (!result) continue;
      // Each finds the tree as it would in a commit of its own.
      if (taken.length > 0) await settleWithoutEffects(tx);
      if (key !== first && tx.staged.blobs.reduce((sum, { bytes }) => sum + bytes.length, 0) >= SHARED_BYTES)
        return;
      taken.push(key);
      await result(tx);
    }
  }

  /** Brings them in line with a committed transaction. */
  follow(tx: Transaction<T>, starting: ReadonlySet<string>, keepsLease: boolean): void {
    const { state } = tx;
    const { effects } = state.tree.work;
    this.state = state;
    this.#tracer ??= state.program.tracer?.();
    this.#tracer?.follow(tx, keepsLease);
    for (const [key, running] of this.#running) {
      const isWanted = keepsLease && effects.some((effect) => effect.key === key);
      if (!isWanted && !running.isWrite) this.#drop(key, running);
    }
    for (const effect of effects) {
      if (keepsLease && starting.has(effect.key)) this.#start(effect, state);
      if (effect.isAborted) this.#running.get(effect.key)?.controller.abort();
    }
  }

  /** For when the lease is lost. Its next holder repeats these, but needs the result of a write. */
  stopAllButWrites(): void {
    for (const [key, running] of this.#running) if (!running.isWrite) this.#drop(key, running);
    this.#tracer?.end();
  }

  #drop(key: string, { controller }: Running<T>): void {
    this.forget(key);
    controller.abort();
  }

  #start(effect: Effect, state: SessionState<T>): void {
    const { key, actor, isWrite = false } = effect;
    const running: Running<T> = { controller: new AbortController(), isWrite };
    this.#running.set(key, running);
    const context: EffectContext<T> = {
      services: this.#services,
      state,
      controller: running.controller,
      telemetry: this.telemetry,
      viewOf: <View>({ name }: { name: string }) => state.loaded.get(name)?.view as View,
      latestState: () => this.state ?? state,
      actorIn: <Actor>({ holdsLease, tree }: Transaction<T>) =>
        (holdsLease ? tree.work.effects.find((each) => each.key === key)?.actor : undefined) as Actor,
      mayStart: () => this.#owner.mayStart(key),
      deliverLate: (change) => this.#owner.deliverLate(change),
      onEnd: (cleanUp) => (running.cleanUp = cleanUp),
    };
    void handlerOf(state, effect)
      .run(context, actor as never)
      // Handlers report failures as results, so this is a bug. Rethrowing it in a step gives the session up.
      .catch((error: unknown): Change<T> => () => {
        throw new Error(`The effect "${key}" failed: ${messageOf(error)}`, { cause: error });
      })
      .then((change) => {
        running.result = change;
        return this.#running.get(key) === running ? this.#owner.deliver(key) : undefined;
      });
  }
}
