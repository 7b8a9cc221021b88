// A value too large for the journal, which every reader would have to page through. It is read when asked for.
import { hash } from 'node:crypto';
import { deflateSync, inflateSync } from 'node:zlib';
import { CorruptError, decode, encode } from '../stores/format.ts';
import type { Commit, Connection } from '../stores/store.ts';

const INLINE_CHARS = 65_536;

/** Gives nothing for a value that is small enough to stay inline. The key is a hash, so a repeat is stored once. */
export function toBlob(value: object): Commit['blobs'][number] | undefined {
  const text = encode('blob', value);
  return text.length <= INLINE_CHARS ? undefined : packed(text);
}

/** A blob whatever the value's size, for one that is seldom read. */
export function blobOf(value: object): Commit['blobs'][number] {
  return packed(encode('blob', value));
}

function packed(text: string): Commit['blobs'][number] {
  return { key: `blob:${hash('sha256', text, 'base64url')}`, bytes: deflateSync(text, { level: 1 }) };
}

/** `what` names the value in the error, if it is missing or damaged. */
export function fromBlob<Value extends object>(bytes: Uint8Array | undefined, what: string): Value {
  if (!bytes) throw new CorruptError(what, new Error('Its blob is missing.'));
  let text: string;
  try {
    text = inflateSync(bytes).toString();
  } catch (error) {
    throw new CorruptError(what, error);
  }
  return decode<Value>('blob', text, what);
}

export async function readBlob<Value extends object>(
  store: Connection,
  sessionId: string,
  key: string,
  what: string,
): Promise<Value> {
  return fromBlob(await store.blob(sessionId, key), what);
}
