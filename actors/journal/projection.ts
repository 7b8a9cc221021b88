import { deserialize, serialize } from 'node:v8';
import { deflateSync, inflateSync } from 'node:zlib';
import type { Commit, Connection } from '../stores/store.ts';
import { type JournalRecord, readChunks } from './chunks.ts';
import { Index } from './lookup.ts';

/** How to derive a view from the journal. */
export interface Fold<View, Entry> {
  name: string;
  /** Change it whenever the view's shape or meaning changes. A checkpoint of another version is ignored. */
  version: string;
  /** Makes an empty view, or restores one from what `save` gave. */
  create(saved?: never): View;
  /** Plain data, in which `Map` and `Set` are allowed. */
  save(view: View): unknown;
  /** Whatever would make the view grow with the session belongs in the `index`. */
  apply(view: View, record: JournalRecord<Entry>, index: Index): void;
  /** Drops what the view keeps only for the commit in progress. */
  endCommit?(view: View): void;
}

interface Checkpoint {
  fold: string;
  /** The id of the last entry that it includes. */
  through: number;
  view: unknown;
}

/**
 * The shortest tails that are worth a checkpoint, in characters. A session at rest is read again before its next
 * step. One at work is read only after a crash, or for a command from another process.
 */
const TAIL_AT_REST = 2048;
const TAIL_AT_WORK = 262_144;

/**
 * One fold of one session's journal, read from a checkpoint and the entries since. A checkpoint is only a
 * cache: if it is missing, damaged or of another version, the whole journal gives the same view.
 */
export class Projection<View, Entry extends { type: string }> {
  view: View;
  readonly index: Index;

  readonly #store: Connection;
  readonly #sessionId: string;
  readonly #fold: Fold<View, Entry>;
  #checkpointSize = 0;
  #tailSize = 0;

  constructor(store: Connection, sessionId: string, fold: Fold<View, Entry>) {
    this.#store = store;
    this.#sessionId = sessionId;
    this.#fold = fold;
    this.view = fold.create();
    this.index = new Index(store, sessionId, fold.name);
  }

  /** Folds the journal up to that version. False if the journal does not end a commit there. */
  async load(version: number): Promise<boolean> {
    let reached = version > 0 ? await this.#restore(version) : 0;
    if (reached === version) return true;
    for await (const { records, size } of readChunks<Entry>(this.#store, this.#sessionId, reached)) {
      for (const record of records) this.apply(record);
      this.endCommit(size);
      reached = records.at(-1)?.id ?? reached;
      if (reached >= version) break;
    }
    return reached === version;
  }

  apply(record: JournalRecord<Entry>): void {
    this.#fold.apply(this.view, record, this.index);
  }

  endCommit(chunkSize: number): void {
    this.#fold.endCommit?.(this.view);
    this.#tailSize += chunkSize;
  }

  /**
   * The blobs to store with the commit of that version, if a checkpoint is due. It waits for a tail in
   * proportion to its own size, so on average it adds a constant to each step however large the view is.
   */
  checkpoint(through: number, { isResting }: { isResting: boolean }): Commit['blobs'] {
    const longestTail = isResting
      ? Math.max(TAIL_AT_REST, this.#checkpointSize / 4)
      : Math.max(TAIL_AT_WORK, this.#checkpointSize * 4);
    if (this.#tailSize < longestTail) return [];
    const fold = this.#fold;
    const bytes = serialize({ fold: fold.version, through, view: fold.save(this.view) } satisfies Checkpoint);
    this.#checkpointSize = bytes.length;
    this.#tailSize = 0;
    return [{ key: this.#key, bytes: deflateSync(bytes, { level: 1 }) }, ...this.index.flush()];
  }

  get #key(): string {
    return `checkpoint:${this.#fold.name}`;
  }

  /** Gives the id of the last entry that the restored view includes. */
  async #restore(version: number): Promise<number> {
    const stored = await this.#store.blob(this.#sessionId, this.#key);
    if (!stored) return 0;
    try {
      // zlib's checksum catches damage.
      const bytes = inflateSync(stored);
      const { fold, through, view } = deserialize(bytes) as Checkpoint;
      // It is ahead if another process has committed since that version was read.
      if (fold !== this.#fold.version || through > version) return 0;
      this.view = this.#fold.create(view as never);
      this.#checkpointSize = bytes.length;
      return through;
    } catch {
      return 0;
    }
  }
}
