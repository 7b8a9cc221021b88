import { messageOf } from '../../guardrails/errors.ts';
import type { Services, Types } from './program.ts';

type Dependencies = Pick<Services<Types>, 'store' | 'env' | 'logger'>;

export interface SchedulerOptions {
  agents: readonly string[];
  /** How many more sessions the worker can take. */
  room: () => number;
  wake: (sessionId: string) => Promise<void>;
}

const SWEEP_MS = 1000;
const SET_ASIDE_MS = 60_000;
const BATCH = 100;

/**
 * Finds the sessions that need a worker. Reminders make that quick, but they are hints: the store's
 * own record of what is due is the authority, and the sweep reads it.
 */
export class Scheduler {
  readonly #services: Dependencies;
  readonly #options: SchedulerOptions;
  /** Next first. One that is given a slot goes to the back, so that a busy one cannot starve the rest. */
  readonly #agents: Set<string>;
  /** Sessions that could not be stepped, and until when they are skipped. */
  readonly #setAside = new Map<string, number>();
  /** Sessions that have been given a slot, and have not finished their first step. */
  readonly #waking = new Set<string>();
  #timer: { at: number; stop: () => void } | undefined;
  #sweeping: Promise<void> | undefined;
  #isRunning = false;
  #hasBacklog = false;
  /** How often a backlog was noted. A sweep ends the backlog only if none was noted while it ran. */
  #backlogs = 0;
  #isFailing = false;

  constructor(services: Dependencies, options: SchedulerOptions) {
    this.#services = services;
    this.#options = options;
    this.#agents = new Set(options.agents);
  }

  start(): void {
    const { store, env } = this.#services;
    this.#isRunning = true;
    store.notifier.onReminder([...this.#options.agents], async (sessionId) => {
      if (this.#room() <= 0) this.noteBacklog();
      else if (sessionId === undefined || this.#hasBacklog) this.sweepBy(env.now());
      else await this.#wake(sessionId);
    });
    this.sweepBy(env.now());
  }

  async stop(): Promise<void> {
    this.#isRunning = false;
    this.#timer?.stop();
    await this.#sweeping;
  }

  /** Makes sure of a sweep at that time, or sooner. One timer serves every waiting session. */
  sweepBy(wantedAt: number): void {
    const { env } = this.#services;
    const at = Math.min(wantedAt, env.now() + SWEEP_MS);
    if (!this.#isRunning || (this.#timer && this.#timer.at <= at)) return;
    this.#timer?.stop();
    const stop = env.after(Math.max(0, at - env.now()), () => {
      this.#timer = undefined;
      this.#sweeping = Promise.resolve(this.#sweeping).then(() => this.#sweep());
    });
    this.#timer = { at, stop };
  }

  /** A session is due, and the worker has no slot for it. */
  noteBacklog(): void {
    this.#hasBacklog = true;
    this.#backlogs++;
  }

  /** While sessions wait for a slot, only the sweep gives one out, since it knows whose turn it is. */
  isTurnOf(sessionId: string): boolean {
    return !this.#hasBacklog || this.#waking.has(sessionId);
  }

  /** A slot has come free. */
  noteRoom(): void {
    if (this.#hasBacklog) this.sweepBy(this.#services.env.now());
  }

  /** Skips a session that cannot be stepped for a while, so that it does not take every sweep. */
  setAside(sessionId: string, ms = SET_ASIDE_MS): void {
    this.#setAside.set(sessionId, this.#services.env.now() + ms);
  }

  /** Stops skipping a session, and wakes it. */
  takeBack(sessionId: string): Promise<void> {
    this.#setAside.delete(sessionId);
    return this.#wake(sessionId);
  }

  #room(): number {
    return this.#options.room() - this.#waking.size;
  }

  async #wake(sessionId: string): Promise<void> {
    if (!this.#isRunning || this.#waking.has(sessionId) || this.#setAside.has(sessionId)) return;
    this.#waking.add(sessionId);
    await this.#options.wake(sessionId);
    this.#waking.delete(sessionId);
    this.noteRoom();
  }

  async #sweep(): Promise<void> {
    if (!this.#isRunning) return;
    const { env, logger } = this.#services;
    for (const [id, until] of this.#setAside) if (until <= env.now()) this.#setAside.delete(id);
    const backlogs = this.#backlogs;
    try {
      for (const agent of Array.from(this.#agents)) await this.#wakeDue(agent);
      if (this.#backlogs === backlogs) this.#hasBacklog = false;
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) {
        logger.warn({ error: messageOf(error) }, 'The store cannot be swept. Trying again every second.');
      }
      this.#isFailing = true;
    }
    this.sweepBy(env.now() + SWEEP_MS);
  }

  async #wakeDue(agent: string): Promise<void> {
    const { store, env } = this.#services;
    const limit = Math.min(Math.max(this.#room(), 1), BATCH);
    const skipped = new Set([...this.#setAside.keys(), ...this.#waking]);
    const { ids, nextAt } = await store.due(agent, env.now(), limit, skipped);
    if (nextAt !== undefined) this.sweepBy(nextAt);
    if (ids.length === limit) this.noteBacklog();
    for (const id of ids) {
      if (this.#room() <= 0) return this.noteBacklog();
      this.#agents.delete(agent);
      this.#agents.add(agent);
      void this.#wake(id);
    }
  }
}
