// Reading evidence back from the journal and its blobs.
import type { Evidence } from '../api/shapes.ts';
import { readBlob } from '../journal/blobs.ts';
import {
  type Bulk,
  blobKeyOf,
  type EntryOf,
  type JournalRecord,
  readJournal,
  unwrapped,
} from '../journal/entries.ts';
import { withContents } from '../journal/files.ts';
import type { Index } from '../journal/lookup.ts';
import { CorruptError } from '../stores/format.ts';
import type { Connection } from '../stores/store.ts';
import type { EvidenceView } from './view.ts';

export function findEvidence(index: Index, evidenceId: string): Promise<EvidenceView | undefined> {
  return index.get<EvidenceView>(`evidence:${evidenceId}`);
}

/** The part of a record that was too large for the journal, if any. */
export async function readBulk(
  store: Connection,
  sessionId: string,
  record: JournalRecord,
): Promise<Bulk | undefined> {
  const key = blobKeyOf(record);
  const what = `A large result of run "${record.runId}"`;
  const bulk = key ? await readBlob<Bulk>(store, sessionId, key, what) : undefined;
  const { entry } = record;
  if (entry.type !== 'call.ended' || !entry.own?.files) return bulk;
  return { ...bulk, artifacts: await withContents(store, sessionId, (bulk ?? entry).artifacts) };
}

export async function readRecord(store: Connection, sessionId: string, id: number): Promise<JournalRecord> {
  for await (const [record] of readJournal(store, sessionId, id - 1, 1)) if (record) return unwrapped(record);
  throw new CorruptError(`The journal of session "${sessionId}"`);
}

/** The evidence that a `call.ended` record holds, whole, and with its latest correction. */
export async function toEvidence(
  store: Connection,
  sessionId: string,
  record: JournalRecord,
  correctionId: number | undefined,
): Promise<Evidence> {
  const { type: _type, own: _own, evidenceId: id, ...ended } = record.entry as EntryOf<'call.ended'>;
  const evidence = { id, ...ended, ...(await readBulk(store, sessionId, record)) };
  if (correctionId === undefined) return evidence;
  const { entry } = await readRecord(store, sessionId, correctionId);
  const { type: _kind, own: _late, ...correction } = entry as EntryOf<'run.corrected'>;
  const { mayHaveApplied: _doubt, output: _output, error: _error, ...rest } = evidence;
  const artifacts = correction.artifacts
    ? await withContents(store, sessionId, correction.artifacts)
    : rest.artifacts;
  return { ...rest, ...correction, artifacts, answerReadiness: correction.outcome === 'succeeded' };
}
