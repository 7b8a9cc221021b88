import { DetentError, messageOf } from '../../guardrails/errors.ts';
import type { SessionKey } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import type { PendingWork } from './pending-work.ts';
import type { Change, Services, Types } from './program.ts';
import { Scheduler } from './scheduler.ts';
import type { SessionState } from './state.ts';
import { type RunnerHost, SessionRunner } from './session-runner.ts';
import type { Turn } from './step.ts';
import { lossesOf, Suspects } from './suspects.ts';

export interface WorkerOptions {
  /** The definitions whose effects this process can run. */
  agents: readonly string[];
  /** How many sessions it holds at once. With 0 it commits callers' commands, and runs no effects. */
  concurrency: number;
  inboxMessages: number;
}

const LONGEST_BEAT_MS = 250;

/** The sessions that this process has in memory, and its slots for working on them. */
export class Worker<T extends Types> implements RunnerHost<T> {
  readonly services: Services<T>;
  readonly options: WorkerOptions;
  readonly #scheduler: Scheduler;
  readonly #runners = new Map<string, SessionRunner<T>>();
  /** The runners that take up one of the `concurrency` slots: they hold a lease, or are about to take one. */
  readonly #admitted = new Set<SessionRunner<T>>();
  readonly #suspects = new Suspects();
  #stopHeartbeat: (() => void) | undefined;
  #stopListening: (() => void) | undefined;
  #onEmpty: (() => void) | undefined;
  #nextBeatAt = Infinity;
  #isClosed = false;

  constructor(services: Services<T>, options: WorkerOptions) {
    this.services = services;
    this.options = options;
    this.#scheduler = new Scheduler(services, {
      ...options,
      room: () => this.#room,
      wake: (id) => this.#runner(id).wake(),
    });
  }

  get size(): number {
    return this.#runners.size;
  }

  async start(): Promise<void> {
    if (this.options.concurrency === 0) return;
    const { store, workerId } = this.services;
    this.#stopListening = await store.notifier.subscribe(topic.worker(workerId), (id) => {
      if (id === undefined) this.wakeAll();
      else void this.#runners.get(id)?.wake();
    });
    this.#beat();
    this.#scheduler.start();
  }

  /** A closing worker serves callers only while it still holds a session, or they could keep it open for ever. */
  checkOpen(): void {
    if (!this.services.closing.aborted || this.#admitted.size > 0) return;
    throw new DetentError('store_unavailable', 'This runtime is closed. Make another with createRuntime.');
  }

  /** Applies a caller's change to a session, and resolves once it is stored. `opens` creates a missing one. */
  async command(sessionId: string, change: Change<T>, opens?: SessionKey): Promise<void> {
    const recipients = new Set(await this.#runner(sessionId).command(change, opens));
    // They take that mail now, so that the caller's next read shows all that followed. If one cannot, the mail
    // stays in its inbox for a worker.
    for (const id of recipients) await this.command(id, () => {}).catch(() => {});
  }

  wakeAll(): void {
    for (const runner of this.#admitted) void runner.wake();
  }

  /** Call it once `services.closing` is aborted. It waits for the effects that cannot be interrupted. */
  async close(): Promise<void> {
    await this.#scheduler.stop();
    this.wakeAll();
    if (this.#runners.size > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
    this.#isClosed = true;
    this.#stopHeartbeat?.();
    this.#stopListening?.();
  }

  get isOverdue(): boolean {
    return this.services.env.now() > this.#nextBeatAt;
  }

  async admit(runner: SessionRunner<T>, state: SessionState<T>): Promise<boolean> {
    if (this.#admitted.has(runner)) return true;
    if (this.services.closing.aborted || !this.options.agents.includes(state.key.agent)) return false;
    if ((await state.program.canRun?.(this.services, state)) === false) {
      // The worker that it is left to may stop, so this one soon looks again.
      this.#scheduler.setAside(runner.id, this.services.leaseMs / 2);
      return false;
    }
    if (this.#room <= 0 || !this.#scheduler.isTurnOf(runner.id)) {
      this.#scheduler.noteBacklog();
      return false;
    }
    // An effect that the stored tree declares has lost its worker, which is one loss more than the tree has counted.
    if (!this.#suspects.admit(runner.id, lossesOf(state.tree.work) + 1)) {
      this.#scheduler.setAside(runner.id);
      return false;
    }
    this.#admitted.add(runner);
    if (this.#suspects.isolated) this.wakeAll();
    return true;
  }

  /** While a suspect is isolated, the other sessions leave, and it waits until they have. */
  turnOf({ id }: SessionRunner<T>): Turn {
    const { isolated } = this.#suspects;
    if (isolated === undefined) return 'go';
    if (isolated !== id) return 'leave';
    return this.#admitted.size > 1 ? 'wait' : 'go';
  }

  stepped(runner: SessionRunner<T>, work: PendingWork): void {
    const wasIsolated = this.#suspects.isolated === runner.id;
    if (!this.#suspects.release(runner.id, lossesOf(work))) return;
    // A late result can end its step while it still waits for the others to leave, and nothing else would wake it.
    if (wasIsolated) void runner.wake();
    void this.#takeSuspects();
  }

  vacate(runner: SessionRunner<T>): void {
    if (!this.#admitted.delete(runner)) return;
    if (this.#suspects.release(runner.id)) void this.#takeSuspects();
    if (this.#suspects.isolated && this.#admitted.size === 1) this.wakeAll();
    this.#scheduler.noteRoom();
  }

  evict(runner: SessionRunner<T>): void {
    this.#runners.delete(runner.id);
    if (this.#runners.size === 0) this.#onEmpty?.();
  }

  remind(session: SessionKey, dueAt: number): void {
    this.services.store.notifier.remind(session, dueAt - this.services.env.now());
    this.#scheduler.sweepBy(dueAt);
  }

  failed(sessionId: string, error: unknown): void {
    // The session was deleted after the reminder was sent, or after the effect began.
    if (error instanceof DetentError && error.code === 'not_found') return;
    const cause = error instanceof Error && error.cause !== undefined ? messageOf(error.cause) : undefined;
    const stack = error instanceof Error && !(error instanceof DetentError) ? error.stack : undefined;
    this.services.logger.error(
      { sessionId, error: messageOf(error), cause, stack },
      'A session cannot go on, and was left as it is stored.',
    );
    this.#scheduler.setAside(sessionId);
  }

  deliverLate(sessionId: string, change: Change<T>): void {
    if (!this.#isClosed) void this.#runner(sessionId).applyWithRetry({ change });
  }

  get #room(): number {
    return this.#suspects.isolated ? 0 : this.options.concurrency - this.#admitted.size;
  }

  async #takeSuspects(): Promise<void> {
    this.#scheduler.noteRoom();
    for (const id of this.#suspects.next()) await this.#scheduler.takeBack(id);
  }

  #runner(id: string): SessionRunner<T> {
    let runner = this.#runners.get(id);
    if (!runner) this.#runners.set(id, (runner = new SessionRunner(id, this)));
    return runner;
  }

  #beat(): void {
    for (const runner of this.#admitted) void runner.heartbeat();
    const { env, leaseMs } = this.services;
    const beatMs = Math.min(leaseMs / 4, LONGEST_BEAT_MS);
    this.#nextBeatAt = env.now() + beatMs;
    this.#stopHeartbeat = env.after(beatMs, () => this.#beat());
  }
}
