// Follows a run until it stops. No event marks the start of a wait, so the status is watched beside the events.
import { isDeepStrictEqual } from 'node:util';
import { DetentError, type Run, type RunEvent, type Runtime } from 'detent';

/** The run is neither queued nor running, and `position` is the id of the last event that led there. */
export interface Stop {
  type: 'stop';
  run: Run;
  position: number;
}

interface FollowOptions {
  after?: number;
  signal?: AbortSignal;
  /** Whether a stop short of the run's end is the last. By default the first one is. */
  endsAt?: (stop: Stop) => boolean;
}

/** A run's events, and last the stop that they lead to. It throws if it is aborted, or the runtime closes. */
export async function* follow(
  runtime: Runtime,
  runId: string,
  { after = 0, signal, endsAt = () => true }: FollowOptions,
): AsyncGenerator<RunEvent | Stop> {
  const done = new AbortController();
  const reading = AbortSignal.any(signal ? [done.signal, signal] : [done.signal]);
  let position = after;
  let stop: Stop | undefined;
  const hasArrived = (): boolean =>
    stop?.position === position && (stop.run.finishReason !== undefined || endsAt(stop));

  /** Never rejects: it gives the error, for the reader to throw once it has stopped reading. */
  async function findStop(): Promise<unknown> {
    stop = undefined;
    try {
      while (!stop) {
        const found = await nextStop(runtime, runId, position, reading);
        if (found.position >= position) stop = found;
      }
      if (hasArrived()) done.abort();
      return undefined;
    } catch (error) {
      done.abort();
      return error;
    }
  }

  let finding = findStop();
  try {
    for await (const event of runtime.events(runId, { after, signal: reading })) {
      if (reading.aborted) break;
      position = event.id ?? position;
      if (stop && stop.position < position) finding = findStop();
      yield event;
      if (hasArrived()) break;
    }
    const error = await finding;
    signal?.throwIfAborted();
    if (stop && hasArrived()) return yield stop;
    throw error ?? new DetentError('store_unavailable', `The runtime closed before run "${runId}" stopped.`);
  } finally {
    done.abort();
  }
}

async function nextStop(runtime: Runtime, runId: string, after: number, signal: AbortSignal): Promise<Stop> {
  for (;;) {
    const run = await runtime.wait(runId, { signal });
    const position = await lastEventId(runtime, runId, after);
    // Someone may have moved the run on between the two reads.
    if (isDeepStrictEqual(run, await runtime.get(runId))) return { type: 'stop', run, position };
  }
}

export async function lastEventId(runtime: Runtime, runId: string, after = 0): Promise<number> {
  let last = after;
  for await (const { id } of runtime.events(runId, { after, follow: false })) last = id ?? last;
  return last;
}
