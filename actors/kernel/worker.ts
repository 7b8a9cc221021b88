import { DetentError, messageOf } from '../../guardrails/errors.ts';
import type { Change } from './program.ts';
import { topic } from '../stores/topics.ts';
import { Dispatcher } from './scheduler.ts';
import { type Residence, Resident } from './session-runner.ts';
import type { Services } from '../runs/services.ts';
import type { SessionState } from './state.ts';

export interface HostOptions {
  concurrency: number;
  retentionMs?: number;
}

const LONGEST_BEAT_MS = 250;

/** The sessions that this process has in memory, and its places for working on them. */
export class Host implements Residence {
  readonly services: Services;
  readonly #concurrency: number;
  readonly #dispatcher: Dispatcher;
  readonly #residents = new Map<string, Resident>();
  readonly #admitted = new Set<Resident>();
  #stopHeartbeat: (() => void) | undefined;
  #stopListening: (() => void) | undefined;
  #onEmpty: (() => void) | undefined;
  #nextBeatAt = Infinity;
  #isClosed = false;

  constructor(services: Services, { concurrency, retentionMs }: HostOptions) {
    this.services = services;
    this.#concurrency = concurrency;
    this.#dispatcher = new Dispatcher(services, {
      retentionMs,
      room: () => this.#concurrency - this.#admitted.size,
      wake: (id) => this.#resident(id).nudge(),
    });
  }

  get size(): number {
    return this.#residents.size;
  }

  async start(): Promise<void> {
    if (this.#concurrency === 0) return;
    const { store, workerId } = this.services;
    this.#stopListening = await store.notifier.subscribe(topic.worker(workerId), (id) => {
      if (id === undefined) this.nudgeAll();
      else void this.#residents.get(id)?.nudge();
    });
    this.#beat();
    this.#dispatcher.start();
  }

  /** A closing runtime serves callers while it works on a session. Any longer, and they could keep it open for good. */
  checkOpen(): void {
    if (!this.services.closing.aborted || this.#admitted.size > 0) return;
    throw new DetentError('store_unavailable', 'This runtime is closed. Make another with createRuntime.');
  }

  /** Applies a caller's change to a session, and resolves once it is stored. */
  command(sessionId: string, change: Change, open?: () => SessionState): Promise<void> {
    return this.#resident(sessionId).command(change, open);
  }

  streamed(sessionId: string): Resident['streamed'] {
    return this.#residents.get(sessionId)?.streamed ?? [];
  }

  nudgeAll(): void {
    for (const resident of this.#admitted) void resident.nudge();
  }

  /** Call it once `services.closing` is aborted. It waits for the tools that run. */
  async close(): Promise<void> {
    await this.#dispatcher.stop();
    this.nudgeAll();
    if (this.#residents.size > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
    this.#isClosed = true;
    this.#stopHeartbeat?.();
    this.#stopListening?.();
  }

  get isOverdue(): boolean {
    return this.services.env.now() > this.#nextBeatAt;
  }

  admit(resident: Resident, agent: string): boolean {
    if (this.#admitted.has(resident)) return true;
    if (this.services.closing.aborted || !this.services.agents.has(agent)) return false;
    if (this.#admitted.size >= this.#concurrency) {
      this.#dispatcher.noteBacklog();
      return false;
    }
    this.#admitted.add(resident);
    return true;
  }

  vacate(resident: Resident): void {
    if (this.#admitted.delete(resident)) this.#dispatcher.noteRoom();
  }

  evict(resident: Resident): void {
    this.#residents.delete(resident.id);
    if (this.#residents.size === 0) this.#onEmpty?.();
  }

  leftDue({ key }: SessionState, dueAt: number): void {
    this.services.store.notifier.remind(key, dueAt - this.services.env.now());
    this.#dispatcher.sweepBy(dueAt);
  }

  failed(sessionId: string, error: unknown): void {
    // Deleted since the reminder was sent, or since the tool began.
    if (error instanceof DetentError && error.code === 'not_found') return;
    const cause = error instanceof Error && error.cause !== undefined ? messageOf(error.cause) : undefined;
    const stack = error instanceof Error && !(error instanceof DetentError) ? error.stack : undefined;
    this.services.logger.error(
      { sessionId, error: messageOf(error), cause, stack },
      'A session cannot go on, and was left as it is stored.',
    );
    this.#dispatcher.setAside(sessionId);
  }

  deliverLate(sessionId: string, change: Change): void {
    if (!this.#isClosed) void this.#resident(sessionId).insist({ change });
  }

  #resident(id: string): Resident {
    let resident = this.#residents.get(id);
    if (!resident) this.#residents.set(id, (resident = new Resident(id, this)));
    return resident;
  }

  #beat(): void {
    for (const resident of this.#admitted) void resident.heartbeat();
    const { env, leaseMs } = this.services;
    const beatMs = Math.min(leaseMs / 4, LONGEST_BEAT_MS);
    this.#nextBeatAt = env.now() + beatMs;
    this.#stopHeartbeat = env.after(beatMs, () => this.#beat());
  }
}
