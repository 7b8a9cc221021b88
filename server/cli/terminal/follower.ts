import type { Request, Run, RunEvent, Runtime } from 'detent';
import { follow, type Stop } from '../../follow.ts';

/** Passes on a run's events, each once, from one stop to the next. */
export class Follower {
  readonly #runtime: Runtime;
  readonly #runId: string;
  readonly #show: (event: RunEvent) => void;
  #after: number | undefined;

  constructor(runtime: Runtime, runId: string, show: (event: RunEvent) => void) {
    this.#runtime = runtime;
    this.#runId = runId;
    this.#show = show;
  }

  /** Follows the run until it ends, or waits or pauses at a stop that `endsAt` accepts. */
  async toNextStop(signal?: AbortSignal, endsAt?: (stop: Stop) => boolean): Promise<Run> {
    for await (const item of follow(this.#runtime, this.#runId, { after: this.#after, signal, endsAt })) {
      if (item.type === 'stop') return item.run;
      this.#after = item.id ?? this.#after;
      this.#show(item);
    }
    return this.#runtime.get(this.#runId);
  }

  /** Resolves when the request is answered, by anyone, or on an abort. It passes nothing on. */
  async closing({ id, runId }: Request, signal: AbortSignal): Promise<void> {
    const after = runId === this.#runId ? this.#after : undefined;
    for await (const event of this.#runtime.events(runId, { after, signal })) {
      if (event.type === 'request.closed' && event.requestId === id) return;
    }
  }

  /** Resolves when the run has a further event, or on an abort. It passes nothing on. */
  async moving(signal: AbortSignal): Promise<void> {
    for await (const event of this.#runtime.events(this.#runId, { after: this.#after, signal })) {
      if (event.id !== undefined) return;
    }
  }
}
