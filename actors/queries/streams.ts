// Readers that follow the store. Each pulls at its own pace, so a slow one holds a page and no more.
import { DetentError } from '../../guardrails/errors.ts';
import type { DeltaEvent, RunEvent, StoredEvent } from '../api/events.ts';
import { checked, name, type WaitOptions, waitOptions } from '../api/inputs.ts';
import type { Run } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import { readBulk } from '../runs/evidence.ts';
import { findRow } from '../runs/rows.ts';
import type { Services, Worker } from '../runs/services.ts';
import { isOutage, type Positioned } from '../stores/store.ts';
import { type Entry, type JournalRecord, readJournal, toEvent } from '../journal/entries.ts';
import { decode } from '../stores/format.ts';
import { topic } from '../stores/topics.ts';
import { WaitingDeltas } from './deltas.ts';
import { getRun } from './runs.ts';
import { Watch } from '../kernel/watch.ts';

export interface FollowOptions {
  after?: number | string;
  signal?: AbortSignal;
}

const FEED_PAGE = 100;

function toPosition(after: number | string = 0): number {
  if (/^\d{1,15}$/.test(String(after))) return Number(after);
  throw new DetentError('invalid_input', '"after" must be the id of an earlier event.');
}

/** An outage is outlasted: the reader has nothing new until the store is back. */
function unlessOutage(error: unknown): undefined {
  if (isOutage(error)) return undefined;
  throw error;
}

export async function waitForRun(
  services: Services,
  runId: string,
  { signal, until }: WaitOptions & { signal?: AbortSignal } = {},
): Promise<Run> {
  checked(waitOptions, { until }, 'options');
  const hasStopped = ({ status, finishReason }: Run): boolean =>
    until === 'ended' ? finishReason !== undefined : status !== 'queued' && status !== 'running';
  const watch = new Watch(services, signal);
  try {
    signal?.throwIfAborted();
    await watch.listen(topic.run(runId));
    let run = await getRun(services, runId);
    while (!hasStopped(run)) {
      await watch.next();
      signal?.throwIfAborted();
      if (watch.isOver) {
        throw new DetentError(
          'store_unavailable',
          `The runtime closed before run "${runId}" stopped. It goes on with the next worker.`,
        );
      }
      run = (await getRun(services, runId).catch(unlessOutage)) ?? run;
    }
    return run;
  } finally {
    watch.close();
  }
}

/** A run's entries, a commit at a time, until it ends. Between them come the deltas in `live`. */
export async function* followRun(
  worker: Worker,
  runId: string,
  { after, signal, live }: FollowOptions & { live: 'none' | 'entries' | 'deltas' },
): AsyncGenerator<JournalRecord[] | DeltaEvent> {
  const { services } = worker;
  worker.checkOpen();
  const { run, firstId, endedId } = await findRow(services, runId);
  let position = Math.max(toPosition(after), firstId - 1);
  if (endedId !== undefined && position >= endedId) return;

  const watch = new Watch(services, signal);
  const deltas = new WaitingDeltas();
  let isBehind = true;
  try {
    if (endedId === undefined && live !== 'none') {
      await watch.listen(topic.session(run.sessionId), () => {
        isBehind = true;
        watch.poke();
      });
      if (live === 'deltas') await deltas.listen(services, watch, run);
    }

    while (!watch.isOver) {
      if (isBehind) {
        isBehind = false;
        for await (const commit of commitsAfter(services, run.sessionId, position)) {
          const own = commit.filter((record) => record.runId === runId);
          // A reply's deltas come before the commit that holds it.
          if (holds(own, 'replied')) yield* deltas.takeSentBy(commit[0]?.at ?? 0);
          position = commit.at(-1)?.id ?? position;
          yield own;
          if (watch.isOver || holds(own, 'run.ended')) return;
        }
        if (live === 'none') return;
      }
      // A delta must not overtake a commit that was made while this reader was busy.
      if (!isBehind) yield* deltas.takeAll();
      if (await watch.next()) continue;
      isBehind = true;
      // Its end may lie before `after`, or its session may have been deleted, which throws.
      const row = await findRow(services, runId).catch(unlessOutage);
      if ((row?.endedId ?? Infinity) <= position) return;
    }
  } finally {
    watch.close();
  }
}

/** To the journal's present end, or until an outage. */
async function* commitsAfter(
  { store }: Services,
  sessionId: string,
  position: number,
): AsyncGenerator<JournalRecord[]> {
  try {
    yield* readJournal(store, sessionId, position);
  } catch (error) {
    if (!isOutage(error)) throw error;
  }
}

function holds(entries: JournalRecord[], type: Entry['type']): boolean {
  return entries.some(({ entry }) => entry.type === type);
}

export async function* eventsOf(
  worker: Worker,
  runId: string,
  { follow = true, ...options }: FollowOptions & { follow?: boolean } = {},
): AsyncGenerator<RunEvent> {
  worker.checkOpen();
  const { sessionId } = (await findRow(worker.services, runId)).run;
  for await (const next of followRun(worker, runId, { ...options, live: follow ? 'deltas' : 'none' })) {
    if (!Array.isArray(next)) yield next;
    for (const record of Array.isArray(next) ? next : []) {
      const event = toEvent(record, await readBulk(worker.services.store, sessionId, record));
      if (event) yield event;
    }
  }
}

export async function* feedOf(
  worker: Worker,
  { after, signal, tenant }: FollowOptions & { tenant?: string } = {},
): AsyncGenerator<StoredEvent> {
  const { services } = worker;
  const { store } = services;
  worker.checkOpen();
  checked(name.optional(), tenant, 'tenant');
  let cursor = after === 'now' ? await store.feedEnd() : toPosition(after);
  /** The run of the event at `cursor`, if this reader was given that event. */
  let lastRunId: string | undefined;

  /** Each page begins with the last event again, which shows that the store still has it. */
  async function nextPage(): Promise<Positioned<string>[] | { rewoundTo: number }> {
    const page = await store.feed({ tenant, cursor: lastRunId ? cursor - 1 : cursor, limit: FEED_PAGE + 1 });
    if (page[0]?.position === cursor) return page.slice(1);
    if (!lastRunId && page.length > 0) return page;
    // Deleting a session removes events too, but their run with them.
    const isRunLeft = lastRunId !== undefined && (await store.run(lastRunId)) !== undefined;
    const end = await store.feedEnd();
    lastRunId = undefined;
    return isRunLeft || end < cursor ? { rewoundTo: Math.min(end, cursor) } : page;
  }

  const watch = new Watch(services, signal);
  try {
    await watch.listen(topic.feed);
    while (!watch.isOver) {
      const page = (await nextPage().catch(unlessOutage)) ?? [];
      if ('rewoundTo' in page) {
        const from = cursor;
        cursor = page.rewoundTo;
        yield { type: 'feed.rewound', from, id: cursor, at: iso(services.env.now()), runId: '' };
        continue;
      }
      for (const { position, item } of page) {
        if (watch.isOver) return;
        const event = decode<StoredEvent>('event', item, 'An event of the feed');
        [cursor, lastRunId] = [position, event.runId];
        yield { ...event, id: position };
      }
      if (page.length < FEED_PAGE) await watch.next();
    }
  } finally {
    watch.close();
  }
}
