import type { Run, RunEvent, Runtime } from 'detent';
import { hasEnded } from '../exit.ts';

const STARTED = 'started';
const PAUSED = 'paused';

/** Passes on a run's events, each once, and knows when it has caught up with a run that is standing still. */
export class Follower {
  readonly #runtime: Runtime;
  readonly #runId: string;
  readonly #show: (event: RunEvent) => void;
  /** The ids of the requests and the evidence that were passed on, `STARTED`, and `PAUSED` while the run is. */
  readonly #seen = new Set<string>();
  #after: number | undefined;

  constructor(runtime: Runtime, runId: string, show: (event: RunEvent) => void) {
    this.#runtime = runtime;
    this.#runId = runId;
    this.#show = show;
  }

  /** Follows the run until it ends, waits or pauses. */
  toNextStop(signal?: AbortSignal): Promise<Run> {
    return this.upTo(this.#runtime.wait(this.#runId, { signal }));
  }

  /** Follows the run until all that led to `state` has been passed on. */
  async upTo(state: Promise<Run>): Promise<Run> {
    const done = new AbortController();
    let missing: string[] | undefined;
    let isMoving = false;
    const check = (): void => {
      missing = missing?.filter((mark) => !this.#seen.has(mark));
      if (missing?.length !== 0) return;
      // No mark ends the events of a running run, so those that were read with the last one are let through.
      if (isMoving) setImmediate(() => done.abort());
      else done.abort();
    };
    const arriving = state.then(async (run) => {
      isMoving = run.status === 'running';
      // The events of a run that has ended stop by themselves.
      if (!hasEnded(run)) missing = await this.#marksOf(run);
      check();
      return run;
    });
    try {
      const [run] = await Promise.all([arriving, this.#read(done.signal, check)]);
      return run;
    } finally {
      done.abort();
    }
  }

  /** Resolves when the request is answered, by anyone, or on an abort. It passes nothing on. */
  async closing(requestId: string, signal: AbortSignal): Promise<void> {
    for await (const event of this.#runtime.events(this.#runId, { after: this.#after, signal })) {
      if (event.type === 'request.closed' && event.requestId === requestId) return;
    }
  }

  async #marksOf({ requests, status }: Run): Promise<string[]> {
    const ids = [...requests, ...(await this.#runtime.evidence(this.#runId))].map(({ id }) => id);
    if (status === 'running') return [...ids, STARTED];
    return status === 'paused' ? [...ids, PAUSED] : ids;
  }

  async #read(signal: AbortSignal, afterEach: () => void): Promise<void> {
    for await (const event of this.#runtime.events(this.#runId, { after: this.#after, signal })) {
      this.#after = event.id ?? this.#after;
      if (event.type === 'run.started') this.#seen.add(STARTED);
      if (event.type === 'request.opened') this.#seen.add(event.requestId);
      if (event.type === 'call.ended') this.#seen.add(event.evidenceId);
      if (event.type === 'run.paused') this.#seen.add(PAUSED);
      if (event.type === 'run.resumed') this.#seen.delete(PAUSED);
      this.#show(event);
      afterEach();
    }
  }
}
