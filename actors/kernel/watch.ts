import type { Services, Types } from './program.ts';
import type { Listener } from '../stores/notifier.ts';

type Dependencies = Pick<Services<Types>, 'store' | 'env' | 'closed'>;

/** Signals can be lost, so a reader looks this often whatever it hears. */
const LOOK_ANYWAY_MS = 2000;

/** Lets a reader sleep until a topic is signalled. A signal that comes while it reads is not missed. */
export class Watch {
  readonly #services: Dependencies;
  readonly #signal: AbortSignal | undefined;
  readonly #stops: (() => void)[] = [];
  #isSignalled = false;
  #lookedAt: number;
  #wake: (() => void) | undefined;

  constructor(services: Dependencies, signal: AbortSignal | undefined) {
    this.#services = services;
    this.#signal = signal;
    this.#lookedAt = services.env.now();
    for (const source of [services.closed, signal]) {
      source?.addEventListener('abort', this.poke);
      this.#stops.push(() => source?.removeEventListener('abort', this.poke));
    }
  }

  /** The reader has been aborted, or the runtime has closed. */
  get isOver(): boolean {
    return this.#services.closed.aborted || this.#signal?.aborted === true;
  }

  readonly poke = (): void => {
    this.#isSignalled = true;
    this.#wake?.();
  };

  async listen(topic: string, listener: Listener = this.poke): Promise<void> {
    this.#stops.push(await this.#services.store.notifier.subscribe(topic, listener));
  }

  /** True if it was signalled, and false if it is time to look at everything. Signals do not put that off. */
  async next(): Promise<boolean> {
    if (!this.#isSignalled && !this.isOver) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const stop = this.#services.env.after(LOOK_ANYWAY_MS, resolve);
      this.#wake = resolve;
      await promise;
      stop();
    }
    const now = this.#services.env.now();
    const isTimeToLook = !this.#isSignalled || now >= this.#lookedAt + LOOK_ANYWAY_MS;
    if (isTimeToLook) this.#lookedAt = now;
    this.#isSignalled = false;
    return !isTimeToLook;
  }

  close(): void {
    for (const stop of this.#stops.splice(0)) stop();
  }
}
