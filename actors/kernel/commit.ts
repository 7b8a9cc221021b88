import { encodeChunk } from '../journal/chunks.ts';
import { type JournalRecord, toEvent } from '../journal/entries.ts';
import { lineOf } from '../runs/view.ts';
import { encode } from '../stores/format.ts';
import type { Commit } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import type { Transaction } from './transaction.ts';
import type { Outlook } from './continuation.ts';
import { statusOf } from './pending-work.ts';
import { rowOf } from '../runs/rows.ts';
import type { SnapshotDocument } from './state.ts';

/** Everything that a tx changed, for the store. */
export function toCommit(tx: Transaction, commitId: string, outlook: Outlook): Commit {
  const { state, tree, services } = tx;
  const entries = tx.seal();
  const at = entries[0].at;
  const commit: Commit = {
    session: state.key,
    expectedVersion: state.version,
    expectedSnapshot: state.snapshot,
    version: state.version + entries.length,
    snapshot: encode('snapshot', { at, tree: tree.persisted() } satisfies SnapshotDocument),
    profile: tx.isProfileChanged ? encode('profile', state.profile) : undefined,
    chunk: encodeChunk(commitId, entries),
    lease: tx.holdsLease
      ? { worker: services.workerId, ms: outlook.holds ? services.leaseMs : 0 }
      : undefined,
    dueAt: outlook.dueAt,
    idleSince: tree.runId === undefined ? at : undefined,
    blobs: [],
    taken: [],
    sent: [],
    runs: [],
    lines: [...tx.touchedCalls].map((call) => ({
      runId: call.runId,
      position: call.line ?? 0,
      line: encode('receipt', lineOf(call)),
    })),
    opened: [],
    closed: [],
    feed: [],
    settings: tx.settings === undefined ? undefined : { [state.key.agent]: tx.settings },
    spendings: tx.spendings,
    signals: [topic.session(state.key.id)],
    sync: startsWrite(tx),
  };
  addRuns(commit, tx, at, outlook);
  addRequestsAndFeed(commit, entries);
  // The holder has to learn that its state in memory is old.
  if (!tx.holdsLease && state.lease) commit.signals.push(topic.worker(state.lease.worker));
  return commit;
}

function startsWrite({ entries, view }: Transaction): boolean {
  return entries.some(
    ({ entry }) => entry.type === 'call.started' && !view.calls.get(entry.callId)?.readOnly,
  );
}

/** Rewrites the row of the active run, and of any other that an entry is about. */
function addRuns(
  commit: Commit,
  { state, tree, view, entries }: Transaction,
  at: number,
  { blockedOn }: Outlook,
): void {
  const { runId = '' } = tree;
  const before = state.unhinderedRunId;
  state.unhinderedRunId = !blockedOn && runId && statusOf(tree, runId) === 'running' ? runId : undefined;
  const goesOn = before === runId && state.unhinderedRunId === runId;
  // Half of all commits hold only a result, which changes nothing in the row.
  if (goesOn && entries.every(({ entry }) => entry.type === 'call.ended' || entry.type === 'moved')) return;

  for (const id of new Set([runId, ...entries.map((record) => record.runId)])) {
    const run = view.runs.get(id);
    if (!run) continue;
    const row = rowOf(state, run, at, blockedOn);
    commit.runs.push({
      id,
      status: row.run.status,
      isNew: run.firstId > state.version,
      row: encode('run', row),
    });
    // Whoever waits for a run is not woken by each of its steps.
    if (!goesOn || id !== runId) commit.signals.push(topic.run(id));
  }
}

function addRequestsAndFeed(commit: Commit, entries: readonly JournalRecord[]): void {
  for (const record of entries) {
    const { entry, runId } = record;
    if (entry.type === 'request.opened') {
      commit.opened.push({ id: entry.requestId, runId, request: encode('request', entry.request) });
    }
    if (entry.type === 'request.closed') commit.closed.push({ id: entry.requestId, runId });
    if (entry.type.startsWith('run.') || entry.type.startsWith('request.')) {
      commit.feed.push(encode('event', { ...toEvent(record) }));
    }
  }
  if (commit.feed.length > 0) commit.signals.push(topic.feed);
}
