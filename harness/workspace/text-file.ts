import type { FileHandle } from 'node:fs/promises';
import iconv from 'iconv-lite';
import type { Place } from './boundary.ts';
import { decode, detectEncoding, type Encoding } from '../text/encoding.ts';
import { openRegular, WHOLE_FILE_BYTES } from './files.ts';
import { type LineEnd, lineEndOf } from './line-ends.ts';

const CHUNK_BYTES = 256 * 1024;
/** The rest of a longer line is dropped, so that a file with no line ends cannot fill the memory. */
export const MAX_LINE_CHARS = 1_000_000;

export interface TextFile {
  kind: 'text';
  encoding: Encoding;
  lineEnd: LineEnd | undefined;
  /** All of the file, unless it is too large to hold. */
  whole: Buffer | undefined;
  /** Its lines without their ends, some at a time. */
  batches: AsyncIterable<string[]>;
}

interface BinaryFile {
  kind: 'binary';
  size: number;
}

/** Opens a file of any size and encoding for as long as `use` takes. */
export async function withFile<Result>(
  place: Place,
  signal: AbortSignal,
  use: (file: TextFile | BinaryFile) => Promise<Result>,
): Promise<Result> {
  const { handle, stats } = await openRegular(place);
  try {
    const isSmall = stats.size <= WHOLE_FILE_BYTES;
    const head = isSmall ? await handle.readFile() : await readChunk(handle, 0);
    const encoding = detectEncoding(head);
    if (!encoding) return await use({ kind: 'binary', size: stats.size });
    const lineEnd = lineEndOf(decode(head.subarray(0, CHUNK_BYTES), encoding));
    const chunks = chunksOf(isSmall ? head : handle, signal);
    const batches = linesOf(chunks, encoding, lineEnd === '\r' ? '\r' : '\n');
    return await use({ kind: 'text', encoding, lineEnd, whole: isSmall ? head : undefined, batches });
  } finally {
    await handle.close();
  }
}

async function readChunk(handle: FileHandle, position: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
  return buffer.subarray(0, bytesRead);
}

async function* chunksOf(source: Buffer | FileHandle, signal: AbortSignal): AsyncGenerator<Buffer> {
  for (let at = 0; ;) {
    signal.throwIfAborted();
    const chunk = Buffer.isBuffer(source)
      ? source.subarray(at, at + CHUNK_BYTES)
      : await readChunk(source, at);
    if (chunk.length === 0) return;
    at += chunk.length;
    yield chunk;
  }
}

async function* linesOf(
  chunks: AsyncIterable<Buffer>,
  { name }: Encoding,
  end: string,
): AsyncGenerator<string[]> {
  const decoder = iconv.getDecoder(name);
  let open = '';
  for await (const chunk of chunks) {
    const lines = decoder.write(chunk).split(end);
    lines[0] = open.length >= MAX_LINE_CHARS ? open : (open + lines[0]).slice(0, MAX_LINE_CHARS);
    open = lines.pop() ?? '';
    if (lines.length > 0) yield lines.map((line) => (line.endsWith('\r') ? line.slice(0, -1) : line));
  }
  open += decoder.end() ?? '';
  if (open !== '') yield [open];
}

/** A part of a line, as a copy: a slice would keep the whole chunk that it came from in memory. */
export function excerpt(line: string, from: number, length: number): string {
  const part = Buffer.from(line.slice(from, from + length)).toString();
  return `${from > 0 ? '…' : ''}${part}${from + length < line.length ? '…' : ''}`;
}
