// A fork opens a session with a copy of another's conversation. Its entries are wrapped as `inherited`, so only
// the transcript and the evidence index read them: nothing that was asked, granted or run happens again.
import { DetentError } from '../../guardrails/errors.ts';
import { agentProgram } from '../agent/program.ts';
import { checked, type ForkOptions, forkOptions } from '../api/inputs.ts';
import { copyMeter } from '../api/limits.ts';
import { blobKeyOf, type Entry, type JournalRecord, readJournal } from '../journal/entries.ts';
import { fileKey } from '../journal/files.ts';
import { Index } from '../journal/lookup.ts';
import { decodeSnapshot } from '../kernel/snapshot.ts';
import { noSuchSession } from '../kernel/state.ts';
import { findSession } from '../queries/sessions.ts';
import { sessionOf } from '../runs/active-run.ts';
import { decodeRow } from '../runs/rows.ts';
import type { Profile, Services, Transaction, Worker } from '../runs/services.ts';
import { SessionView } from '../runs/view.ts';
import { CorruptError, decode } from '../stores/format.ts';
import type { Commit, StoredSession } from '../stores/store.ts';

const CONVERSATION = new Set<Entry['type']>([
  'imported',
  'message',
  'noted',
  'joined',
  'replied',
  'acknowledged',
  'call.ended',
  'run.corrected',
  'overflowed',
  'refused',
  'compacted',
]);

/** A session up to the point of the fork. */
interface Past {
  records: JournalRecord[];
  view: SessionView;
  lastRunId?: string;
  /** Of its runs, as `key:value`. */
  labels: string[];
}

/** Gives the new session's id. */
export async function forkSession(
  worker: Worker,
  sourceId: string,
  given: ForkOptions = {},
): Promise<string> {
  const { services } = worker;
  const { afterRunId, id = `ses_${services.env.id()}` } = checked(forkOptions, given, 'options');
  const source = await findSession(services, sourceId);
  const { context, contextDigest, hooks, fork: earlier } = profileOfForkable(source);
  const through = afterRunId === undefined ? source.version : await endOf(services, sourceId, afterRunId);
  const { records, view, lastRunId, labels } = await readPast(services, sourceId, through, afterRunId);
  const [first = [], ...later] = inBatches(
    await readBlobs(services, sourceId, records),
    services.limits.fileBytes,
  );
  // If it was deleted meanwhile, some of it may have gone unread.
  if ((await findSession(services, sourceId)).version < through) throw noSuchSession(sourceId);

  const fork = {
    sessionId: sourceId,
    runId: lastRunId,
    labels: [...new Set([...(earlier?.labels ?? []), ...labels])],
  };
  function checkIsThisFork({ state: { key, profile } }: Transaction): void {
    const isSame = profile.fork?.sessionId === sourceId && profile.fork.runId === lastRunId;
    if (isSame && key.tenant === source.tenant) return;
    throw new DetentError('conflict', `Session "${id}" is taken. Use another id for the fork.`);
  }
  await worker.command(
    id,
    (tx) => {
      if (!tx.trySend(sessionOf(tx.tree), { type: 'open' })) return checkIsThisFork(tx);
      tx.updateProfile({ context, contextDigest, hooks, fork });
      tx.staged.blobs.push(...first);
      for (const record of records) tx.write({ type: 'inherited', record: shifted(record, through + 1) });
      tx.write({ type: 'forked', ...view.forFork() });
      if (view.untrusted) tx.write({ type: 'tainted', source: view.untrusted.source });
    },
    { id, agent: source.agent, tenant: source.tenant },
  );
  // A repeat writes these again, and so completes a fork that was cut off.
  for (const blobs of later) {
    await worker.command(id, (tx) => {
      checkIsThisFork(tx);
      tx.staged.blobs.push(...blobs);
      tx.write({ type: 'copied' }, '');
    });
  }
  return id;
}

/** The store serves nobody else during a commit, so none carries much more than one file may. */
function inBatches(blobs: Commit['blobs'], batchBytes: number): Commit['blobs'][] {
  const batches: Commit['blobs'][] = [];
  let bytes = Infinity;
  for (const blob of blobs) {
    bytes += blob.bytes.length;
    if (bytes > batchBytes) {
      batches.push([]);
      bytes = blob.bytes.length;
    }
    batches.at(-1)?.push(blob);
  }
  return batches;
}

function profileOfForkable({ id, snapshot, profile: text }: StoredSession): Profile {
  const what = `Session "${id}"`;
  const profile = decode<Profile>('profile', text, what);
  if (decodeSnapshot(snapshot, what).program !== agentProgram.name) {
    throw new DetentError('invalid_input', `${what} is a workflow's, which has no conversation to fork.`);
  }
  // A copy would run without the rules and the budgets of its ancestors.
  if (profile.ancestors)
    throw new DetentError('conflict', `${what} is that of a child run. Fork its root's.`);
  return profile;
}

async function endOf({ store }: Services, sessionId: string, runId: string): Promise<number> {
  const stored = await store.run(runId);
  const row = stored && decodeRow(stored);
  if (row?.run.sessionId !== sessionId) {
    throw new DetentError('not_found', `Session "${sessionId}" has no run "${runId}".`);
  }
  if (row.endedId === undefined) throw inMiddleOf(sessionId, runId);
  return row.endedId;
}

function inMiddleOf(sessionId: string, runId: string): DetentError {
  return new DetentError(
    'conflict',
    `Session "${sessionId}" cannot be forked in the middle of run "${runId}". Wait for its end, or give an earlier run as afterRunId.`,
  );
}

async function readPast(
  { store }: Services,
  sessionId: string,
  through: number,
  afterRunId: string | undefined,
): Promise<Past> {
  const past: Past = { records: [], view: new SessionView(), lastRunId: afterRunId, labels: [] };
  const index = new Index(store, sessionId, 'fork');
  let activeRunId: string | undefined;
  let reached = 0;
  for await (const commit of readJournal(store, sessionId, 0)) {
    for (const record of commit.filter(({ id }) => id <= through)) {
      const { entry, runId } = record;
      reached = record.id;
      past.view.apply(record, index);
      if (entry.type === 'inherited') past.records.push(entry.record);
      if (CONVERSATION.has(entry.type)) past.records.push(record);
      if (entry.type === 'submitted')
        past.labels.push(...Object.entries(entry.labels ?? {}).map((pair) => pair.join(':')));
      if (entry.type === 'run.started') activeRunId = runId;
      if (entry.type === 'run.ended' && runId === activeRunId)
        [past.lastRunId, activeRunId] = [runId, undefined];
    }
    past.view.endCommit();
    if (reached === through) break;
  }
  if (reached < through) {
    await findSession({ store }, sessionId);
    throw new CorruptError(`The journal of session "${sessionId}"`);
  }
  // Runs that were queued behind the named one have left nothing in the conversation yet.
  const unfinished = activeRunId ?? (afterRunId === undefined ? [...past.view.runs.keys()][0] : undefined);
  if (unfinished !== undefined) throw inMiddleOf(sessionId, unfinished);
  return past;
}

/** The fork gets its own copies, so that either session can be deleted. One that is lost stays lost. */
async function readBlobs(
  { store, limits }: Services,
  sessionId: string,
  records: JournalRecord[],
): Promise<Commit['blobs']> {
  const keys = records.flatMap((record) =>
    [blobKeyOf(record) ?? [], filesIn(record.entry).map(({ id }) => fileKey(id))].flat(),
  );
  const count = copyMeter(`A fork of session "${sessionId}"`, limits);
  for (const record of records) count(record);
  const blobs: Commit['blobs'] = [];
  for (const key of new Set(keys)) {
    const bytes = await store.blob(sessionId, key);
    if (bytes) blobs.push({ key, bytes: count(bytes) });
  }
  return blobs;
}

function filesIn(entry: Entry): { id: string }[] {
  if (entry.type === 'run.corrected') return entry.artifacts?.flatMap(({ file }) => file ?? []) ?? [];
  if (entry.type === 'call.ended') return entry.own?.files ?? [];
  return (entry.type === 'message' && entry.files) || [];
}

/** Moves a record's id below those of the fork's own entries. A compaction names turns by id, so it moves too. */
function shifted(record: JournalRecord, by: number): JournalRecord {
  const { id, entry } = record;
  if (entry.type !== 'compacted' || !entry.own) return { ...record, id: id - by };
  const { previewThrough, summary } = entry.own;
  const own = {
    ...entry.own,
    previewThrough: previewThrough - by,
    summary: summary && { ...summary, through: summary.through - by },
  };
  return { ...record, id: id - by, entry: { ...entry, own } };
}
