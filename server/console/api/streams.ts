// Server-sent events over fetch, because EventSource cannot send a bearer token.
//
// A browser gives an origin six connections for all its tabs together. So a tab holds two streams at most,
// and a hidden one holds none: it hangs up, and resumes from Last-Event-ID when it is shown again.
import { createParser } from 'eventsource-parser';
import type { TraceStep } from '../../../actors/api/diagnostics.ts';
import type { RunEvent } from '../../../actors/api/events.ts';
import type { InspectionEvent } from '../../inspector/events.ts';
import { api, hasEnded } from './client.ts';
import { failureOf, send } from './http.ts';

interface Listener<Item> {
  /** Gets whatever arrived together, so that a long journal is not drawn once for each event. */
  onItems: (items: Item[]) => void;
  onOpen?: () => void;
  signal: AbortSignal;
  evenWhenHidden?: boolean;
}

interface RunStreams {
  events: RunEvent;
  trace: TraceStep;
  inspect: InspectionEvent;
}

interface Source {
  path: string;
  lastId?: string;
  /** Whether nothing more will be added to it. */
  isComplete: () => Promise<boolean>;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

export function followRun<Name extends keyof RunStreams>(
  runId: string,
  name: Name,
  listener: Listener<RunStreams[Name]>,
): void {
  const path = `runs/${encodeURIComponent(runId)}/${name}`;
  void follow({ path, isComplete: () => api.run(runId).then(hasEnded) }, listener);
}

export function followFeed(listener: Listener<RunEvent>): void {
  void follow({ path: 'feed', lastId: 'now', isComplete: async () => false }, listener);
}

async function follow<Item>(source: Source, listener: Listener<Item>): Promise<void> {
  let retryMs = FIRST_RETRY_MS;
  while (!listener.signal.aborted) {
    if (document.hidden && !listener.evenWhenHidden) {
      await visibilityChange(listener.signal);
      continue;
    }
    const lastId = source.lastId;
    try {
      // A server that shuts down also ends its streams, so an end proves nothing unless the run ended first.
      const wasComplete = await source.isComplete();
      await read(source, listener);
      if (wasComplete) return;
    } catch (error) {
      // The screen's own requests meet the same refusal, and show it.
      if (!failureOf(error).isTransient) return;
    }
    retryMs = source.lastId === lastId ? Math.min(retryMs * 2, LONGEST_RETRY_MS) : FIRST_RETRY_MS;
    if (!document.hidden || listener.evenWhenHidden) await new Promise((wake) => setTimeout(wake, retryMs));
  }
}

async function read<Item>(source: Source, listener: Listener<Item>): Promise<void> {
  const connection = new AbortController();
  const signal = AbortSignal.any([listener.signal, connection.signal]);
  if (!listener.evenWhenHidden) void visibilityChange(signal).then(() => connection.abort());
  const arrived: Item[] = [];
  let problem: string | undefined;
  const parser = createParser({
    onEvent({ id, event, data }) {
      if (event === 'problem') problem = data;
      else arrived.push(JSON.parse(data));
      source.lastId = id ?? source.lastId;
    },
  });
  try {
    const headers = source.lastId === undefined ? undefined : { 'last-event-id': source.lastId };
    const { body } = await send(source.path, { headers, signal });
    listener.onOpen?.();
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      parser.feed(chunk.value);
      if (arrived.length > 0) listener.onItems(arrived.splice(0));
    }
    if (problem) throw new Error(problem);
  } finally {
    connection.abort();
  }
}

/** Settles on an abort too. */
function visibilityChange(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    document.addEventListener('visibilitychange', () => resolve(), { once: true, signal });
    signal.addEventListener('abort', () => resolve(), { once: true });
  });
}
