import { stat } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { Bm25Index } from '../registry/bm25.ts';
import type { Passage } from '../tools/tool.ts';
import type { Boundary, Place } from './boundary.ts';
import { decode, detectEncoding } from '../text/encoding.ts';
import { readWhole, WHOLE_FILE_BYTES } from './files.ts';
import { lineEndOf, withFeeds } from './line-ends.ts';
import { sectionsOf } from './passages.ts';
import { walk } from './walk.ts';

const MAX_HITS = 8;
/** A file's name and a heading say more than a word of the text. */
const TITLE_WEIGHT = 2;
const MAX_INDEXED_BYTES = 16 * 1024 * 1024;
/** What a file costs in the index however short it is. */
const FILE_OVERHEAD_BYTES = 256;
const MAX_FILES = 50_000;
/** Larger files that are not prose are data or build output. */
const MAX_OTHER_BYTES = 256 * 1024;
const PASSAGES_BETWEEN_PAUSES = 50;
const MARKDOWN = /\.(md|mdx|markdown)$/i;
const PROSE = /(\.(md|mdx|markdown|txt|text|rst|adoc|org)|(^|\/)readme)$/i;
const GENERATED = /(\.(lock|map|svg|min\.js|min\.css)|-lock\.(json|yaml))$/i;

interface Candidate extends Place {
  size: number;
  /** Changes whenever the file does. */
  stamp: string;
}

interface Indexed {
  stamp: string;
  cost: number;
  passages: Passage[];
}

/** A search index that catches up with its folder before each search. */
export class FolderIndex {
  readonly #boundary: Boundary;
  readonly #maxBytes: number;
  readonly #files = new Map<string, Indexed>();
  readonly #index = new Bm25Index<Passage>();
  #hasWarned = false;
  #lastRefresh: Promise<unknown> = Promise.resolve();

  constructor(boundary: Boundary, maxBytes = MAX_INDEXED_BYTES) {
    this.#boundary = boundary;
    this.#maxBytes = maxBytes;
  }

  async search(query: string, signal: AbortSignal): Promise<Passage[]> {
    const refresh = this.#lastRefresh.then(() => this.#refresh(signal));
    this.#lastRefresh = refresh.catch(() => {});
    await refresh;
    return this.#index.search(query, MAX_HITS).map(({ key }) => ({ ...key }));
  }

  /** An aborted refresh keeps the files that it finished, so the next search goes on from there. */
  async #refresh(signal: AbortSignal): Promise<void> {
    const candidates = await this.#candidates(signal);
    const stamps = new Map(candidates.map(({ name, stamp }) => [name, stamp]));
    for (const [name, { stamp }] of this.#files) {
      if (stamps.get(name) !== stamp) this.#remove(name);
    }
    let room = this.#maxBytes;
    for (const file of candidates) {
      signal.throwIfAborted();
      const known = this.#files.get(file.name);
      if ((known?.cost ?? file.size + FILE_OVERHEAD_BYTES) <= room) {
        room -= (known ?? (await this.#add(file))).cost;
      } else {
        this.#remove(file.name);
        this.#warnOfLimit(file.name);
      }
    }
  }

  /** Prose first, so that it is code that is left out of a folder too large to index. */
  async #candidates(signal: AbortSignal): Promise<Candidate[]> {
    const prose: Place[] = [];
    const others: Place[] = [];
    for await (const entry of walk(this.#boundary, this.#boundary.root, signal)) {
      if (entry.kind !== 'file' || GENERATED.test(entry.name)) continue;
      const list = PROSE.test(entry.name) ? prose : others;
      if (list.length < MAX_FILES) list.push(entry);
      else this.#warnOfLimit(entry.name);
    }
    const candidates: Candidate[] = [];
    for (const place of [...prose, ...others]) {
      const stats = await stat(place.real).catch(() => undefined);
      if (!stats) continue;
      const { size, ino, mtimeMs, ctimeMs } = stats;
      const isProse = PROSE.test(place.name);
      if (size <= (isProse ? WHOLE_FILE_BYTES : MAX_OTHER_BYTES)) {
        candidates.push({ ...place, size, stamp: [ino, size, mtimeMs, ctimeMs].join() });
      } else if (isProse) this.#warnOfLimit(place.name);
    }
    return candidates;
  }

  async #add(file: Candidate): Promise<Indexed> {
    const text = await textOf(file);
    const passages: Passage[] = [];
    for (const section of sectionsOf(text, MARKDOWN.test(file.name))) {
      const passage = { source: `${file.name}:${section.firstLine}-${section.lastLine}`, text: section.text };
      this.#index.add(passage, [
        { text: `${file.name} ${section.heading}`, weight: TITLE_WEIGHT },
        { text: section.text, weight: 1 },
      ]);
      // Other sessions share this thread.
      if (passages.push(passage) % PASSAGES_BETWEEN_PAUSES === 0) await setImmediate();
    }
    const cost = text === '' ? 0 : file.size + FILE_OVERHEAD_BYTES;
    const indexed = { stamp: file.stamp, cost, passages };
    this.#files.set(file.name, indexed);
    return indexed;
  }

  #remove(name: string): void {
    for (const passage of this.#files.get(name)?.passages ?? []) this.#index.remove(passage);
    this.#files.delete(name);
  }

  #warnOfLimit(name: string): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    const problem = `Not all of ${this.#boundary.root} fits in the knowledge index: ${JSON.stringify(name)} is the first file left out`;
    process.emitWarning(`${problem}. Name what is not needed in a .ignore file.`, {
      code: 'DETENT_KNOWLEDGE_LIMIT',
    });
  }
}

/** Empty for a binary, and for a file that vanished or cannot be read. */
async function textOf(place: Place): Promise<string> {
  const contents = await readWhole(place).catch(() => undefined);
  const encoding = contents && detectEncoding(contents.bytes);
  if (!contents || !encoding) return '';
  const text = decode(contents.bytes, encoding);
  return withFeeds(text, lineEndOf(text));
}
