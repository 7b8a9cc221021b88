import { messageOf } from '../../guardrails/errors.ts';
import type { Worker } from '../runs/services.ts';
import { catchUp } from './tick.ts';
import type { Timetable } from './timetable.ts';

const RETRY_MS = 1000;
/** A timer stands still while the machine sleeps, and ignores a change of the clock, so none is set for long. */
const LONGEST_SLEEP_MS = 60_000;

/** Wakes at each tick of one schedule. Every worker that has the schedule runs one, and they race. */
export class Ticker {
  readonly #worker: Worker;
  readonly #timetable: Timetable;
  #dueAt = 0;
  #isFailing = false;
  #waking: Promise<void> | undefined;
  #stopTimer: (() => void) | undefined;

  constructor(worker: Worker, timetable: Timetable) {
    this.#worker = worker;
    this.#timetable = timetable;
  }

  /** Resolves once the schedule is stored and a missed tick has started, or the first attempt has failed. */
  start(): Promise<void> {
    return (this.#waking = this.#wake());
  }

  /** Call it once `services.closing` is aborted. */
  async stop(): Promise<void> {
    this.#stopTimer?.();
    await this.#waking;
  }

  async #wake(): Promise<void> {
    const { env, closing } = this.#worker.services;
    if (env.now() >= this.#dueAt) await this.#tick();
    if (closing.aborted) return;
    const sleepMs = Math.min(Math.max(0, this.#dueAt - env.now()), LONGEST_SLEEP_MS);
    this.#stopTimer = env.after(sleepMs, () => void this.start());
  }

  async #tick(): Promise<void> {
    const { env, logger } = this.#worker.services;
    const now = env.now();
    try {
      await catchUp(this.#worker, this.#timetable, now);
      this.#dueAt = this.#timetable.next(now) ?? Infinity;
      this.#isFailing = false;
    } catch (error) {
      const fields = { schedule: this.#timetable.name, error: messageOf(error) };
      if (!this.#isFailing) logger.warn(fields, 'A schedule cannot tick. Trying again every second.');
      this.#isFailing = true;
      this.#dueAt = env.now() + RETRY_MS;
    }
  }
}
