import { hash } from 'node:crypto';
import { ToolError } from '../../guardrails/errors.ts';
import { foldMemo, type Memo, type MemoEntries } from '../tools/memo.ts';
import type { Place } from './boundary.ts';
import { changedSinceRead } from './files.ts';

/** What a tool's context, or a preview's, says of the call. */
export interface Caller {
  sessionId: string;
  callId?: string;
  memo?: Memo;
}

/** A file's content, or `undefined` where there is no file. */
type Bytes = Buffer | undefined;

/**
 * Optimistic concurrency for one file: the version that a session last saw, and the one that an approval showed.
 * Both are kept in the session's memo, so the worker that writes need not be the one that read.
 */
export class FileVersions {
  readonly #place: Place;
  readonly #memo: Memo;
  readonly #seenKey: string;
  readonly #previewKey: string;

  constructor(place: Place, memo: Memo, callId = '') {
    this.#place = place;
    this.#memo = memo;
    this.#seenKey = `file:${digestOf(place.real)}`;
    this.#previewKey = `diff:${digestOf(`${place.real}\0${callId}`)}`;
  }

  /** Whether a write has a version to be checked against. */
  get isKnown(): boolean {
    return (this.#memo.get(this.#seenKey) ?? this.#memo.get(this.#previewKey)) !== undefined;
  }

  read(bytes: Bytes): void {
    this.#memo.set(this.#seenKey, `${digestOf(bytes)} ${this.#originOf(bytes)}`);
  }

  previewed(bytes: Bytes): void {
    this.#memo.set(this.#previewKey, this.#originOf(bytes));
  }

  wrote(before: Bytes, after: Buffer): void {
    this.#memo.set(this.#seenKey, `${digestOf(after)} ${this.#originOf(before)}`);
    if (this.#memo.get(this.#previewKey)) this.#memo.set(this.#previewKey, undefined);
  }

  checkRead(bytes: Bytes): void {
    const { digest } = this.#seen();
    if (digest !== undefined && digest !== digestOf(bytes)) throw changedSinceRead(this.#place);
  }

  /** A later read does not excuse a change: the person approved the diff that they were shown. */
  checkPreviewed(bytes: Bytes): void {
    const origin = this.#memo.get(this.#previewKey);
    if (origin === undefined || origin === this.#originOf(bytes)) return;
    const problem = `${this.#place.name} has changed since its diff was shown for approval`;
    throw new ToolError(`${problem}. Nothing was written: read it again first.`);
  }

  #seen(): { digest?: string; origin?: string } {
    const [digest, origin] = this.#memo.get(this.#seenKey)?.split(' ') ?? [];
    return { digest, origin };
  }

  /**
   * The last version that this session did not write itself. Two edits of one file are previewed against the same
   * text, and the first must not count as an outside change for the second.
   */
  #originOf(bytes: Bytes): string {
    const current = digestOf(bytes);
    const { digest, origin = current } = this.#seen();
    return digest === current ? origin : current;
  }
}

export type VersionsOf = (place: Place, caller: Caller) => FileVersions;

/** A program that calls the tools itself gives no memo. One in this process stands in for it. */
export function trackVersions(): VersionsOf {
  let entries: MemoEntries = [];
  const localMemo = (sessionId: string): Memo => ({
    get: (key) => entries.find(([name]) => name === key + sessionId)?.[1] ?? undefined,
    set: (key, value) => void (entries = foldMemo(entries, [[key + sessionId, value ?? null]])),
  });
  return (place, { sessionId, callId, memo }) =>
    new FileVersions(place, memo ?? localMemo(sessionId), callId);
}

function digestOf(content: Bytes | string): string {
  return content === undefined ? 'absent' : hash('sha256', content, 'base64url').slice(0, 22);
}
