// The journal as it is stored: one chunk of entries for each commit.
import type { DetentError } from '../../guardrails/errors.ts';
import { CorruptError, decodeVersioned, encode } from '../stores/format.ts';
import { upgradeEntry } from '../stores/format-1.ts';
import type { Connection } from '../stores/store.ts';

export type Refusal = Pick<DetentError, 'code' | 'message'>;

/** What the kernel writes, whatever the program. */
export type KernelEntry =
  /** The trace: each event that the tree took, with the actors that it moved. */
  { type: 'moved'; steps: string[] } | { type: 'received'; messageId: string; refusal?: Refusal };

/** An entry in its place. One about the session alone has an empty `runId`. */
export interface JournalRecord<Entry> {
  id: number;
  at: number;
  runId: string;
  entry: Entry | KernelEntry;
}

/** What the entries of a commit share is stored once. */
interface Chunk<Entry> {
  commit: string;
  firstId: number;
  at: number;
  runId: string;
  entries: ((Entry | KernelEntry) & { ofRun?: string })[];
}

/** The store also bounds a page in bytes. */
const CHUNKS_A_PAGE = 64;

export function encodeChunk<Entry extends object>(
  commit: string,
  [first, ...rest]: [JournalRecord<Entry>, ...JournalRecord<Entry>[]],
): string {
  const { id: firstId, at, runId } = first;
  const others = rest.map((each) =>
    each.runId === runId ? each.entry : { ...each.entry, ofRun: each.runId },
  );
  return encode('chunk', { commit, firstId, at, runId, entries: [first.entry, ...others] });
}

export function decodeChunk<Entry>(text: string, sessionId: string): Chunk<Entry> {
  const what = `The journal of session "${sessionId}"`;
  const { format, document: chunk } = decodeVersioned<Chunk<Entry>>('chunk', text, what);
  if (!Array.isArray(chunk.entries) || chunk.entries.length === 0) throw new CorruptError(what);
  return format === 1 ? { ...chunk, entries: chunk.entries.map(upgradeEntry) } : chunk;
}

/** The records after an id, a commit at a time, up to the journal's present end. `size` is in characters. */
export async function* readChunks<Entry>(
  store: Connection,
  sessionId: string,
  after: number,
  chunksAPage = CHUNKS_A_PAGE,
): AsyncGenerator<{ records: JournalRecord<Entry>[]; size: number }> {
  for (let isEnd = false; !isEnd;) {
    const page = await store.journal(sessionId, after, chunksAPage);
    isEnd = page.isEnd;
    for (const text of page.chunks) {
      const { firstId, at, runId, entries } = decodeChunk<Entry>(text, sessionId);
      if (!(firstId <= after + 1)) throw new CorruptError(`The journal of session "${sessionId}"`);
      const records = entries
        .map(({ ofRun = runId, ...entry }, index) => ({ id: firstId + index, at, runId: ofRun, entry }))
        .filter(({ id }) => id > after);
      yield { records: records as JournalRecord<Entry>[], size: text.length };
      after = firstId + entries.length - 1;
    }
  }
}

/** The id of the commit that followed a version. It tells a writer who got no reply whether its own landed. */
export async function commitAfter(
  store: Connection,
  sessionId: string,
  version: number,
): Promise<string | undefined> {
  const [text] = (await store.journal(sessionId, version, 1)).chunks;
  return text === undefined ? undefined : decodeChunk(text, sessionId).commit;
}
