// Runs the limiter chart for one model, and keeps the queue of the sessions that wait for it.
import { type Actor, createActor } from 'xstate';
import { limiter, type LimiterEvent } from '../../machines/limiter.ts';
import type { Environment } from '../environment.ts';
import type { SessionKey } from '../stores/store.ts';

export type CallEnd = Extract<LimiterEvent, { type: 'succeeded' | 'released' | 'rateLimited' }>;

export interface LimiterHost {
  env: Environment;
  closing: AbortSignal;
  /** Tells a session that its turn has come. By the time that it settles, the session has asked again or never will. */
  wake(sessionId: string): Promise<void>;
}

/** A waiting session is only its id here. It holds no lease, so it takes up none of the worker's slots. */
export class ModelLimiter {
  readonly #host: LimiterHost;
  readonly #actor: Actor<typeof limiter>;
  /** By tenant. They take turns, so that one's flood does not hold up the others. */
  readonly #queues = new Map<string | undefined, Set<string>>();
  /** The sessions that are being woken, for each of which a call has been acquired. */
  readonly #reserved = new Set<string>();
  #stopTimer: (() => void) | undefined;

  constructor(host: LimiterHost, concurrency: number | undefined) {
    this.#host = host;
    this.#actor = createActor(limiter, { input: { concurrency } }).start();
    host.closing.addEventListener('abort', () => {
      this.#stopTimer?.();
      this.#actor.send({ type: 'close' });
    });
  }

  get isPaused(): boolean {
    return this.#actor.getSnapshot().matches('paused');
  }

  get inFlight(): number {
    return this.#actor.getSnapshot().context.inFlight;
  }

  /** Whether the session may make a call now. If so, it must `release` it. */
  acquire({ id, tenant }: SessionKey): boolean {
    // Those that wait go first.
    this.#serveQueue();
    if (!this.#reserved.delete(id) && !this.#take({ type: 'acquire' })) return false;
    this.#leaveQueue(tenant, id);
    return true;
  }

  release(end: CallEnd): void {
    this.#take(end);
    this.#serveQueue();
  }

  /** A session that is in the queue keeps its place. */
  enqueue({ id, tenant }: SessionKey): void {
    this.#queues.set(tenant, (this.#queues.get(tenant) ?? new Set<string>()).add(id));
    this.#serveQueue();
  }

  /** Sends the event, and says whether the chart took it. */
  #take(event: LimiterEvent): boolean {
    const before = this.#actor.getSnapshot();
    if (before.status === 'active') this.#actor.send(event);
    return this.#actor.getSnapshot() !== before;
  }

  #leaveQueue(tenant: string | undefined, id: string): void {
    const queue = this.#queues.get(tenant);
    if (queue?.delete(id) && queue.size === 0) this.#queues.delete(tenant);
  }

  #serveQueue(): void {
    const { env } = this.#host;
    const isOpen = this.#actor.getSnapshot().matches({ serving: 'open' });
    // The deadline is sent when it matters, so an idle limiter needs no timer.
    if (!isOpen) this.#take({ type: 'deadline', at: env.now(), hasQueue: this.#queues.size > 0 });
    // A tenant that is set again moves to the end of the map, where this loop meets it again.
    for (const [tenant, queue] of this.#queues) {
      if (!this.#take({ type: 'acquire' })) break;
      const [id = ''] = queue;
      this.#queues.delete(tenant);
      if (queue.delete(id) && queue.size > 0) this.#queues.set(tenant, queue);
      void this.#offerTurn(id);
    }
    this.#stopTimer?.();
    if (!this.isPaused || this.#queues.size === 0) return;
    const waitMs = this.#actor.getSnapshot().context.until - env.now();
    this.#stopTimer = env.after(waitMs, () => this.#serveQueue());
  }

  /** The session may have been cancelled, deleted or taken by another worker. Its turn then passes on. */
  async #offerTurn(id: string): Promise<void> {
    if (this.#reserved.has(id)) return void this.#take({ type: 'released' });
    this.#reserved.add(id);
    await this.#host.wake(id);
    if (this.#reserved.delete(id)) this.release({ type: 'released' });
  }
}
