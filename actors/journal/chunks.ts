import { CorruptError, decode, encode } from '../stores/format.ts';
import type { Connection } from '../stores/store.ts';
import type { Entry, JournalRecord } from './entries.ts';

/** The entries of one commit. What they share is stored once. */
interface Chunk {
  commit: string;
  firstId: number;
  at: number;
  runId: string;
  entries: (Entry & { ofRun?: string })[];
}

/** One chunk can hold 8 MiB, so a page is short. */
const CHUNKS_A_PAGE = 64;

export function encodeChunk(commit: string, [first, ...rest]: [JournalRecord, ...JournalRecord[]]): string {
  const { id: firstId, at, runId } = first;
  const others = rest.map((each) =>
    each.runId === runId ? each.entry : { ...each.entry, ofRun: each.runId },
  );
  return encode('chunk', { commit, firstId, at, runId, entries: [first.entry, ...others] } satisfies Chunk);
}

function decodeChunk(text: string, sessionId: string): Chunk {
  const what = `The journal of session "${sessionId}"`;
  const chunk = decode<Chunk>('chunk', text, what);
  if (!Array.isArray(chunk.entries) || chunk.entries.length === 0) throw new CorruptError(what);
  return chunk;
}

/** The entries after an id, a commit at a time, up to the journal's present end. */
export async function* readJournal(
  store: Connection,
  sessionId: string,
  after: number,
  chunksAPage = CHUNKS_A_PAGE,
): AsyncGenerator<JournalRecord[]> {
  for (let isEnd = false; !isEnd;) {
    const page = await store.journal(sessionId, after, chunksAPage);
    isEnd = page.isEnd;
    for (const text of page.chunks) {
      const { firstId, at, runId, entries } = decodeChunk(text, sessionId);
      if (!(firstId <= after + 1)) throw new CorruptError(`The journal of session "${sessionId}"`);
      yield entries
        .map(({ ofRun = runId, ...entry }, index) => ({ id: firstId + index, at, runId: ofRun, entry }))
        .filter(({ id }) => id > after);
      after = firstId + entries.length - 1;
    }
  }
}

/** Which commit followed a version. That tells a writer who heard no reply whether its own did. */
export async function commitAfter(
  store: Connection,
  sessionId: string,
  version: number,
): Promise<string | undefined> {
  const [text] = (await store.journal(sessionId, version, 1)).chunks;
  return text === undefined ? undefined : decodeChunk(text, sessionId).commit;
}
