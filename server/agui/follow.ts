import type { Run, RunEvent, Runtime } from 'detent';

/** The run has ended or waits for a person, and every event before that has been given. */
interface Rest {
  type: 'rest';
  run: Run;
}

/**
 * A run's events up to its next rest. No event marks the start of a wait, so this watches the status beside them,
 * and stops once the events have caught up with it. It ends without a rest only when it is cut short.
 */
export async function* follow(
  runtime: Runtime,
  runId: string,
  signal: AbortSignal,
): AsyncGenerator<RunEvent | Rest> {
  const watch = new Watch(runtime, runId, signal);
  try {
    for await (const event of runtime.events(runId, { signal: watch.done })) {
      yield event;
      if (event.type === 'run.ended') return yield { type: 'rest', run: await runtime.get(runId) };
      watch.see(event);
      if (watch.done.aborted) break;
    }
    const run = watch.result();
    if (run) yield { type: 'rest', run };
  } finally {
    watch.stop();
  }
}

class Watch {
  /** Aborts when there is no reason to read further. */
  readonly done: AbortSignal;
  readonly #done = new AbortController();
  readonly #seen = new Set<string>();
  readonly #runtime: Runtime;
  readonly #runId: string;
  #look = new AbortController();
  /** The waiting run, and the requests and evidence that it had by then. */
  #waiting?: { run: Run; marks: string[] };
  #failure?: { error: unknown };

  constructor(runtime: Runtime, runId: string, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#runId = runId;
    this.done = AbortSignal.any([signal, this.#done.signal]);
    void this.#lookAgain();
  }

  see(event: RunEvent): void {
    if (this.done.aborted) return;
    if (event.type === 'request.opened') this.#seen.add(`request ${event.requestId}`);
    if (event.type === 'call.ended') this.#seen.add(`evidence ${event.evidenceId}`);
    // Somebody else may have moved the run on since the last look.
    if (event.type === 'request.closed' || event.type === 'run.resumed') void this.#lookAgain();
    if (this.#hasCaughtUp()) this.#done.abort();
  }

  result(): Run | undefined {
    if (this.#failure) throw this.#failure.error;
    return this.#hasCaughtUp() ? this.#waiting?.run : undefined;
  }

  stop(): void {
    this.#look.abort();
  }

  #hasCaughtUp(): boolean {
    return this.#waiting?.marks.every((mark) => this.#seen.has(mark)) ?? false;
  }

  async #lookAgain(): Promise<void> {
    this.#look.abort();
    this.#look = new AbortController();
    this.#waiting = undefined;
    const { signal } = this.#look;
    try {
      const run = await this.#runtime.wait(this.#runId, { signal });
      if (run.status !== 'waiting') return;
      const evidence = await this.#runtime.evidence(run.id);
      if (signal.aborted) return;
      const marks = [
        ...run.requests.map(({ id }) => `request ${id}`),
        ...evidence.map(({ id }) => `evidence ${id}`),
      ];
      this.#waiting = { run, marks };
      if (this.#hasCaughtUp()) this.#done.abort();
    } catch (error) {
      if (signal.aborted) return;
      this.#failure = { error };
      this.#done.abort();
    }
  }
}
