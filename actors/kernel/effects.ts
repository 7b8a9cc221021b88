import { messageOf } from '../../guardrails/errors.ts';
import type { DeltaEvent } from '../api/events.ts';
import { iso } from '../environment.ts';
import { type Effect, effectsOf } from './pending-work.ts';
import { agentNamed, type Services } from '../runs/services.ts';
import type { SessionState } from './state.ts';
import { stateOf } from './tree.ts';
import type { JournalRecord } from '../journal/entries.ts';
import type { SessionKey } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import { compact } from '../agent/compaction.ts';
import type { Change, EffectContext } from './program.ts';
import { explain, plan } from '../agent/model.ts';
import { RunSpan } from '../runs/telemetry.ts';
import { execute, reconcile } from '../calls/execute.ts';

interface Owner {
  deliver(key: string, change: Change): Promise<void>;
  deliverLate(change: Change): void;
  mayStart(key: string): boolean | Promise<boolean>;
}

interface Running {
  controller: AbortController;
  /** A write is never dropped: whoever holds the lease by then needs its result. */
  isWrite: boolean;
  /** What it has streamed so far, for a reader who joins late. */
  streamed: Map<DeltaEvent['type'], DeltaEvent>;
}

function perform(effect: Effect, ctx: EffectContext): Promise<Change> {
  switch (effect.kind) {
    case 'plan':
      return plan(ctx);
    case 'explain':
      return explain(ctx);
    case 'compact':
      return compact(ctx);
    case 'execute':
      return execute(ctx, effect.call);
    case 'reconcile':
      return reconcile(ctx, effect.call);
  }
}

/** One session's disposable actors. They start and stop as its committed states say, and report back as events. */
export class RunningEffects {
  readonly #services: Services;
  readonly #owner: Owner;
  readonly #running = new Map<string, Running>();
  readonly #span = new RunSpan();
  #state: SessionState | undefined;

  constructor(services: Services, owner: Owner) {
    this.#services = services;
    this.#owner = owner;
  }

  get size(): number {
    return this.#running.size;
  }

  get sessionKey(): SessionKey | undefined {
    return this.#state?.key;
  }

  get streamed(): DeltaEvent[] {
    return [...this.#running.values()].flatMap(({ streamed }) => [...streamed.values()]);
  }

  has(key: string): boolean {
    return this.#running.has(key);
  }

  forget(key: string): void {
    this.#running.delete(key);
  }

  /** An `inherited` effect was in the tree before this commit, so somebody has started it already. */
  follow(
    state: SessionState,
    effects: Effect[],
    {
      inherited,
      holds,
      entries,
    }: { inherited: ReadonlySet<string>; holds: boolean; entries: JournalRecord[] },
  ): void {
    this.#state = state;
    for (const [key, running] of this.#running) {
      const effect = effects.find((candidate) => candidate.key === key);
      if (!running.isWrite && !(effect && holds)) {
        this.#drop(key, running);
      } else if (effect?.kind === 'execute' && stateOf(effect.call) === 'running.aborting') {
        running.controller.abort();
      }
    }
    this.#span.follow(state, holds, entries);
    if (holds) for (const effect of effects) if (!inherited.has(effect.key)) this.#start(effect, state);
  }

  /** For when the lease is gone: its next holder repeats these. */
  stopRepeatable(): void {
    for (const [key, running] of this.#running) if (!running.isWrite) this.#drop(key, running);
    this.#span.end();
  }

  #drop(key: string, { controller }: Running): void {
    this.#running.delete(key);
    controller.abort();
  }

  #start(effect: Effect, state: SessionState): void {
    const { key } = effect;
    const run = state.view.runs.get(state.tree.runId ?? '');
    if (!run) return;
    const isWrite = effect.kind === 'execute' && !effect.call.getSnapshot().context.readOnly;
    const running: Running = { controller: new AbortController(), isWrite, streamed: new Map() };
    this.#running.set(key, running);
    void perform(effect, {
      services: this.#services,
      agent: agentNamed(this.#services, state.key.agent),
      state,
      run,
      controller: running.controller,
      telemetry: this.#span.context,
      latestState: () => this.#state ?? state,
      findIn: (tx) => (tx.holdsLease ? effectsOf(tx.tree).find((found) => found.key === key) : undefined),
      mayStart: () => this.#owner.mayStart(key),
      deliverLate: (change) => this.#owner.deliverLate(change),
      stream: (type, text) => this.#stream(running, state.key.id, { type, runId: run.id, text }),
    })
      // A fault of Detent's own. Throwing it in a tx gives the session up, as a crash would.
      .catch((error: unknown): Change => () => {
        throw new Error(`The effect "${key}" failed: ${messageOf(error)}`, { cause: error });
      })
      .then((change) => (this.#running.get(key) === running ? this.#owner.deliver(key, change) : undefined));
  }

  #stream(
    { streamed }: Running,
    sessionId: string,
    piece: Pick<DeltaEvent, 'type' | 'runId' | 'text'>,
  ): void {
    const before = streamed.get(piece.type)?.text ?? '';
    const delta = { ...piece, at: iso(this.#services.env.now()), offset: before.length };
    streamed.set(piece.type, { ...delta, text: before + piece.text, offset: 0 });
    this.#services.store.notifier.publish(topic.deltas(sessionId), JSON.stringify(delta));
  }
}
