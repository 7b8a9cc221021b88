import { pack } from '../packing.ts';
import type { Commit, SessionKey } from '../store.ts';
import type { ScriptArgument } from './scripts.ts';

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
export function stepArguments(commit: Commit): ScriptArgument[] | undefined {
  const { session, expectedVersion, version, lease, snapshot, chunk, runs, signals } = commit;
  if (!lease || lease.ms === 0 || !isStep(commit)) return undefined;
  const fence = [session.id, session.agent, expectedVersion, version, lease.worker, lease.ms];
  const { id = '', status = '', row = '' } = runs[0] ?? {};
  return [...fence, commit.expectedSnapshot ?? '', snapshot, pack(chunk), id, status, row, ...signals];
}

export function budgetKey({ agent, tenant }: Omit<SessionKey, 'id'>, day: string): string {
  return `budget:${JSON.stringify([agent, tenant ?? null, day])}`;
}

export function spendersKey(agent: string, day: string): string {
  return `spenders:${JSON.stringify([agent, day])}`;
}

/** What the `commit` script takes. Bytes and large text travel beside the JSON, which Lua is slow to parse. */
export function commitArguments(commit: Commit): ScriptArgument[] {
  const { snapshot, chunk, expectedSnapshot = '', blobs, ...rest } = commit;
  const spendings = rest.spendings.map(({ agent = rest.session.agent, day, ...spending }) => ({
    ...spending,
    key: budgetKey({ ...rest.session, agent }, day),
    ranking: rest.session.tenant === undefined ? undefined : spendersKey(agent, day),
  }));
  const json = JSON.stringify({ ...rest, spendings, blobs: blobs.map(({ key }) => key) });
  const contents = blobs.map(({ bytes }) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  return [json, snapshot, pack(chunk), expectedSnapshot, ...contents];
}
