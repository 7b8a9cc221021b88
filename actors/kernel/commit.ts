import { encodeChunk } from '../journal/chunks.ts';
import type { Commit } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import type { Continuation } from './continuation.ts';
import type { Types } from './program.ts';
import { encodeSnapshot, toStored } from './snapshot.ts';
import type { Transaction } from './transaction.ts';

/** Everything that a settled transaction changed, for the store. */
export function toCommit<T extends Types>(tx: Transaction<T>, commitId: string, next: Continuation): Commit {
  const { state, tree, services, holdsLease } = tx;
  const { key, program } = state;
  const records = tx.seal();
  const { at } = records[0];
  const commit: Commit = {
    ...tx.staged,
    session: key,
    expectedVersion: state.version,
    expectedSnapshot: state.snapshot,
    version: state.version + records.length,
    snapshot: encodeSnapshot({ at, program: program.name, root: toStored(tree.root, program.charts) }),
    chunk: encodeChunk(commitId, records),
    lease: holdsLease ? { worker: services.workerId, ms: next.keepsLease ? services.leaseMs : 0 } : undefined,
    dueAt: next.dueAt,
    runs: [],
    lines: [],
    opened: [],
    closed: [],
    feed: [],
    signals: [topic.session(key.id)],
  };
  // The holder has to learn that its state in memory is out of date.
  if (!holdsLease && state.lease) commit.signals.push(topic.worker(state.lease.worker));
  program.project?.(tx, commit, next);
  for (const projection of [state.control, ...state.loaded.values()]) {
    projection.endCommit(commit.chunk.length);
    commit.blobs.push(...projection.checkpoint(commit.version, { isResting: !next.keepsLease }));
  }
  return commit;
}
