import { setImmediate as nextTurn } from 'node:timers/promises';

/** Noon, so that a whole simulation spends one day's budget. */
const START = Date.UTC(2030, 0, 1, 12);

/** Time that moves only from one timer to the next. */
export class Clock {
  #now = START;
  readonly #timers: { at: number; fire: () => void }[] = [];

  readonly now = () => this.#now;

  get elapsedMs() {
    return this.#now - START;
  }

  after(ms: number, fire: () => void) {
    const at = this.#now + ms;
    this.#timers.splice(this.#timers.findLastIndex((timer) => timer.at <= at) + 1, 0, { at, fire });
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, resolve));
  }

  /** Fires timers until the work is done. All that one timer sets off settles before the next. */
  async drive<Result>(work: Promise<Result>) {
    let isDone = false;
    const done = () => (isDone = true);
    work.then(done, done);
    for (await nextTurn(); !isDone; await nextTurn()) {
      const timer = this.#timers.shift();
      if (!timer) throw new Error('The simulation waits for something that no timer will bring.');
      this.#now = timer.at;
      timer.fire();
    }
    return work;
  }
}
