// What a commit stores for queries, beside the journal: run rows, receipt lines, open requests and the feed.
import { fromBlob } from '../journal/blobs.ts';
import { blobKeyOf, toEvent } from '../journal/entries.ts';
import type { Continuation } from '../kernel/continuation.ts';
import { encode } from '../stores/format.ts';
import type { Commit } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import { reportToParent, tagsOf } from './family.ts';
import { encodeRequest, rowOf } from './rows.ts';
import { observe, type Transaction } from './services.ts';
import type { SessionView } from './view.ts';

/** The run whose row this process last stored as `running`, and blocked on nothing. */
const unhindered = new WeakMap<SessionView, string | undefined>();

export function project(tx: Transaction, commit: Commit, { blockedOn }: Continuation): void {
  const { records, tree, view, state } = tx;
  const at = records[0]?.at ?? 0;
  // A child's session is never idle, since retention takes it with its root's.
  if (tree.work.runId === undefined && !state.profile.ancestors) commit.idleSince = at;
  for (const { line, ...place } of view.changedLines.values()) {
    commit.lines.push({ ...place, line: encode('receipt', line) });
  }
  reportToParent(tx);
  addRuns(commit, tx, at, blockedOn);
  addRequestsAndFeed(commit, tx);
  // A child run is part of a run that has begun.
  const isUnheld = !tx.holdsLease && !state.lease && !state.profile.ancestors;
  const isNewRun = commit.runs.some(({ id, isNew }) => isNew && id === tree.work.runId);
  if (isUnheld && isNewRun && (commit.dueAt ?? Infinity) <= tx.now()) commit.isNewWork = true;
}

/** Rewrites the row of the active run, and of any other that an entry is about. */
function addRuns(
  commit: Commit,
  { state, tree, view, records }: Transaction,
  at: number,
  blockedOn: Continuation['blockedOn'],
): void {
  const { runId = '', status } = tree.work;
  const isUnhindered = !blockedOn && runId !== '' && status === 'running';
  const goesOn = isUnhindered && unhindered.get(view) === runId;
  unhindered.set(view, isUnhindered ? runId : undefined);
  // Half of all commits hold only a result, which changes nothing in the row.
  if (goesOn && records.every(({ entry }) => entry.type === 'call.ended' || entry.type === 'moved')) return;

  for (const id of new Set([runId, ...records.map((record) => record.runId)])) {
    const run = view.runs.get(id);
    if (!run) continue;
    const row = rowOf(state, run, at, blockedOn);
    const isNew = run.firstId > state.version;
    commit.runs.push({
      id,
      status: row.run.status,
      isNew,
      row: encode('run', row),
      tags: isNew ? tagsOf(state.profile, run.submitted.labels) : undefined,
    });
    // Whoever waits for a run is not woken by each of its steps.
    if (!goesOn || id !== runId) commit.signals.push(topic.run(id));
  }
}

function addRequestsAndFeed(commit: Commit, { records, view }: Transaction): void {
  for (const record of records) {
    const { entry, runId } = record;
    if ('request' in entry) {
      commit.opened.push({
        id: entry.requestId,
        runId,
        request: encodeRequest(entry.request, view.runs.get(runId)),
      });
    }
    if (entry.type === 'request.closed') commit.closed.push({ id: entry.requestId, runId });
    if (entry.type.startsWith('run.') || entry.type.startsWith('request.')) {
      commit.feed.push(encode('event', { ...toEvent(record) }));
    }
  }
  if (commit.feed.length > 0) commit.signals.push(topic.feed);
}

/** Tells this process's observers of a commit's events. */
export function notifyObservers({ services, state, records, staged }: Transaction): void {
  for (const record of services.observers.size > 0 ? records : []) {
    const blob = staged.blobs.find(({ key }) => key === blobKeyOf(record));
    const event = toEvent(record, blob && fromBlob(blob.bytes, 'A result'));
    if (event) observe(services, { type: 'event', agent: state.key.agent, event });
  }
}
