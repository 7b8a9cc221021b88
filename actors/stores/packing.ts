// Journal chunks are most of what is stored, so a large one is deflated.
import { deflateSync, inflateSync } from 'node:zlib';
import { CorruptError } from './format.ts';
import { expandPhrases } from './phrases.ts';

/** Deflating takes about 0.1 ms however short the text is, and below this it saves too little for that. */
const PLAIN_CHARS = 512;
const ZLIB_HEADER = 0x78;

/** `chunk` is JSON as `JSON.stringify` writes it. A string that comes back is to be stored as UTF-8. */
export function pack(chunk: string): Buffer | string {
  return chunk.length > PLAIN_CHARS ? deflateSync(chunk, { level: 1 }) : chunk;
}

export function unpack(packed: Uint8Array, sessionId: string): string {
  if (packed[0] !== ZLIB_HEADER) return expandPhrases(Buffer.from(packed).toString());
  try {
    return inflateSync(packed).toString();
  } catch (error) {
    throw new CorruptError(`The journal of session "${sessionId}"`, error);
  }
}
