import type { Evidence, Request, Run, Runtime } from 'detent';

/** How a call ended, from its event or its evidence. */
export type CallResult = Omit<Evidence, 'id'> & { evidenceId: string };

/** The ids of the calls that a client has been told of, and of those whose results it has. */
interface Seen {
  known: ReadonlySet<unknown>;
  settled: ReadonlySet<unknown>;
}

/**
 * The calls of child runs that a person is asked about. A client draws an approval from the call that it names,
 * so each is told as a call of the conversation, although the root's events do not hold it.
 */
export class ChildCalls {
  readonly #runtime: Runtime;
  readonly #known: ReadonlySet<unknown>;
  /** The run of each call that the client knows, and has no result for. */
  readonly #open = new Map<string, string>();

  constructor(runtime: Runtime, { known, settled }: Seen, resumed: Run | undefined) {
    this.#runtime = runtime;
    this.#known = known;
    for (const { callId, runId } of resumed ? [...resumed.requests, ...resumed.receipt] : []) {
      const isOpen = this.#known.has(callId) && !settled.has(callId);
      if (isOpen && runId !== undefined && runId !== resumed?.id) this.#open.set(callId, runId);
    }
  }

  unannounced({ id, requests }: Run): Request[] {
    return requests.filter(({ runId, callId }) => runId !== id && !this.#known.has(callId));
  }

  /** Of the calls that have ended since the last look. */
  async *results(): AsyncGenerator<CallResult> {
    for (const runId of new Set(this.#open.values())) {
      for await (const evidence of this.#runtime.streamEvidence(runId)) {
        if (this.#open.delete(evidence.callId)) yield { ...evidence, evidenceId: evidence.id };
      }
    }
  }
}
