import type { Event } from '@ag-ui/core';
import type { Request, Run, Runtime } from 'detent';
import { knownCallsOf, type RunInput, settledCallsOf } from './input.ts';
import { resultOf } from './translator.ts';

/**
 * The calls of child runs that a person is asked about. A client draws an approval from the call that it names,
 * so each is told as a call of the thread, although the root's events do not hold it.
 */
export class ChildCalls {
  readonly #runtime: Runtime;
  readonly #known: Set<unknown>;
  /** The run of each call that the client knows, and has no result for. */
  readonly #open = new Map<string, string>();

  constructor(runtime: Runtime, input: RunInput, resumed: Run | undefined) {
    this.#runtime = runtime;
    this.#known = knownCallsOf(input);
    const settled = settledCallsOf(input);
    for (const { callId, runId } of resumed ? [...resumed.requests, ...resumed.receipt] : []) {
      const isOpen = this.#known.has(callId) && !settled.has(callId);
      if (isOpen && runId !== undefined && runId !== resumed?.id) this.#open.set(callId, runId);
    }
  }

  unannounced({ id, requests }: Run): Request[] {
    return requests.filter(({ runId, callId }) => runId !== id && !this.#known.has(callId));
  }

  /** Of the calls that have ended since the last look. */
  async *results(): AsyncGenerator<Event> {
    for (const runId of new Set(this.#open.values())) {
      for await (const evidence of this.#runtime.streamEvidence(runId)) {
        if (this.#open.delete(evidence.callId)) yield resultOf({ ...evidence, evidenceId: evidence.id });
      }
    }
  }
}
