import type { Run, RunStatus } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import { encodeChunk } from '../journal/chunks.ts';
import { toEvent } from '../journal/entries.ts';
import { lineOf } from '../journal/view.ts';
import { encode } from '../stores/format.ts';
import type { Commit } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import type { Draft } from './draft.ts';
import { deadlinesOf, type Effect, effectsOf, pendingDecision } from './reading.ts';
import { rowOf } from './rows.ts';
import { awaitedPlugin } from './settle.ts';
import type { SnapshotDocument } from './state.ts';

/** What a settled tree still needs. */
export interface Outlook {
  effects: Effect[];
  /** Whether this worker holds the lease after the commit. */
  holds: boolean;
  dueAt?: number;
  blockedOn?: Run['blockedOn'];
}

export function outlookOf(draft: Draft, orphans: ReadonlySet<string>): Outlook {
  const { tree, state, acts } = draft;
  const effects = effectsOf(tree);
  const deadlines = deadlinesOf(tree);
  const now = draft.now();
  const isBusy = effects.some(({ key }) => !orphans.has(key));
  const isStalled =
    pendingDecision(tree) !== undefined ||
    (deadlines[0]?.at ?? Infinity) <= now ||
    (acts && effects.some(({ key }) => orphans.has(key)));
  const plugin = isStalled && !draft.services.closing.aborted ? awaitedPlugin(draft) : undefined;
  const holds = acts && (isBusy || plugin !== undefined);
  const isAttended = acts ? holds : state.lease?.expired === false;
  const dueAt = isStalled || effects.length > 0 ? now : deadlines[0]?.at;

  if (plugin) return { effects, holds, dueAt, blockedOn: { reason: 'plugin', detail: plugin } };
  const wait = deadlines.find(({ reason, at }) => reason !== 'approval' && at > now);
  if (wait) return { effects, holds, dueAt, blockedOn: { reason: wait.reason, until: iso(wait.at) } };
  return {
    effects,
    holds,
    dueAt,
    blockedOn: dueAt === now && !isAttended ? { reason: 'worker' } : undefined,
  };
}

/** Everything that a draft changed, for the store. `before` is the active run's status ahead of it. */
export function toCommit(
  draft: Draft,
  commitId: string,
  outlook: Outlook,
  before: RunStatus | undefined,
): Commit {
  const { state, view, tree, services } = draft;
  const entries = draft.seal();
  const at = entries[0].at;
  const commit: Commit = {
    session: state.key,
    expectedVersion: state.version,
    version: state.version + entries.length,
    snapshot: encode({ at, tree: tree.persisted() } satisfies SnapshotDocument),
    profile: draft.isProfileChanged ? encode(state.profile) : undefined,
    chunk: encodeChunk(commitId, entries),
    lease: draft.acts ? { worker: services.workerId, ms: outlook.holds ? services.leaseMs : 0 } : undefined,
    dueAt: outlook.dueAt,
    idleSince: tree.runId === undefined ? at : undefined,
    runs: [],
    lines: [...draft.touchedCalls].map((call) => ({
      runId: call.runId,
      position: call.line ?? 0,
      line: encode(lineOf(call)),
    })),
    opened: [],
    closed: [],
    feed: [],
    settings: draft.settings,
    spendings: draft.spendings,
    signals: [topic.session(state.key.id)],
    sync: entries.some(
      ({ entry }) => entry.type === 'call.started' && !view.calls.get(entry.callId)?.readOnly,
    ),
  };

  for (const id of new Set([tree.runId ?? '', ...entries.map(({ runId }) => runId)])) {
    const run = view.runs.get(id);
    if (!run) continue;
    const row = rowOf(state, run, at, outlook.blockedOn);
    commit.runs.push({ id, status: row.run.status, isNew: run.firstId > state.version, row: encode(row) });
    if (row.run.status !== 'running' || before !== 'running') commit.signals.push(topic.run(id));
  }
  for (const stamped of entries) {
    const { entry, runId } = stamped;
    if (entry.type === 'request.opened')
      commit.opened.push({ id: entry.requestId, runId, request: encode(entry.request) });
    if (entry.type === 'request.closed') commit.closed.push({ id: entry.requestId, runId });
    if (entry.type.startsWith('run.') || entry.type.startsWith('request.'))
      commit.feed.push(encode({ ...toEvent(stamped) }));
  }
  if (commit.feed.length > 0) commit.signals.push(topic.feed);
  if (!draft.acts && state.lease) commit.signals.push(topic.worker(state.lease.worker));
  return commit;
}
