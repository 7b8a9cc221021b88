import { DetentError } from '../../guardrails/errors.ts';
import { isJsonObject } from '../../guardrails/json.ts';

/** The version of the store's layout: its tables and keys. */
export const FORMAT = 2;

/** The version in which each kind of record is written. A record says its own in the field `format`. */
const VERSIONS = {
  profile: 1,
  snapshot: 2,
  chunk: 2,
  run: 1,
  receipt: 1,
  request: 1,
  event: 1,
  settings: 1,
  schedule: 1,
  webhook: 1,
  worker: 1,
  message: 1,
  index: 1,
  blob: 1,
};

export type RecordKind = keyof typeof VERSIONS;

export function refuseNewer(format: number, what: string, newest = FORMAT): void {
  if (format <= newest) return;
  throw new DetentError(
    'unsupported_format',
    `${what} is in format ${format}, and this Detent reads up to ${newest}. Upgrade Detent. Nothing was changed.`,
  );
}

/** Format 0 is an empty store. */
export function refuseOlder(format: number, what: string): void {
  if (format === 0 || format >= FORMAT) return;
  throw new DetentError(
    'unsupported_format',
    `${what} is in format ${format}, and reading it would upgrade it. Use a copy, once "detent runs" has upgraded that.`,
  );
}

export class CorruptError extends DetentError {
  constructor(what: string, cause?: unknown, remedy = 'Restore it from a backup, or delete the session.') {
    super('unsupported_format', `${what} is corrupt, and was left untouched. ${remedy}`, { cause });
  }
}

export function encode(kind: RecordKind, document: object): string {
  return JSON.stringify({ format: VERSIONS[kind], ...document });
}

/** Reads a record of a kind that has had several shapes. `format` says which one `document` has. */
export function decodeVersioned<Document extends object = object>(
  kind: RecordKind,
  text: string,
  what: string,
): { format: number; document: Document } {
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw new CorruptError(what, error);
  }
  if (!isJsonObject(parsed) || typeof parsed.format !== 'number') throw new CorruptError(what);
  const { format, ...document } = parsed;
  refuseNewer(format, what, VERSIONS[kind]);
  return { format, document: document as Document };
}

/** Reads what `encode` wrote. The record's version vouches for its shape. */
export function decode<Document extends object>(kind: RecordKind, text: string, what: string): Document {
  return decodeVersioned<Document>(kind, text, what).document;
}

function readability(kind: RecordKind, text: string): 'readable' | 'corrupt' | 'newer' {
  try {
    decode(kind, text, 'A record');
    return 'readable';
  } catch (error) {
    return error instanceof CorruptError ? 'corrupt' : 'newer';
  }
}

export function isCorrupt(kind: RecordKind, text: string): boolean {
  return readability(kind, text) === 'corrupt';
}

export function isNewer(kind: RecordKind, text: string): boolean {
  return readability(kind, text) === 'newer';
}
