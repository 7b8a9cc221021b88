import { pack } from '../packing.ts';
import type { Commit } from '../store.ts';

/** The holder goes on, and only the snapshot, the journal and at most one run's row change. Most commits are so. */
function isStep(commit: Commit): boolean {
  const { profile, settings, runs, lines, opened, closed, feed, spendings, blobs, taken, sent } = commit;
  return (
    profile === undefined &&
    settings === undefined &&
    runs.length <= 1 &&
    !runs[0]?.isNew &&
    [lines, opened, closed, feed, spendings, blobs, taken, sent].every((list) => list.length === 0)
  );
}

/** What the `step` script takes, if it can store this commit. */
export function stepArguments(commit: Commit): (string | number | Buffer)[] | undefined {
  const { session, expectedVersion, version, lease, snapshot, chunk, runs, signals } = commit;
  if (!lease || lease.ms === 0 || !isStep(commit)) return undefined;
  const fence = [session.id, session.agent, expectedVersion, version, lease.worker, lease.ms];
  const { id = '', status = '', row = '' } = runs[0] ?? {};
  return [...fence, snapshot, pack(chunk), id, status, row, ...signals];
}
