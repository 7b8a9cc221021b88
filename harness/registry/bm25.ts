import { terms } from './terms.ts';

/** A part of a document. Each of its terms counts `weight` times. */
export interface Field {
  text: string;
  weight: number;
}

interface Document<Key> {
  key: Key;
  /** Its place in the order of addition, which settles ties. */
  order: number;
  length: number;
  terms: string[];
  /** Scratch space of one search: a field is several times quicker than a map. */
  score: number;
}

/** BM25's usual constants: how soon repeats stop counting, and how much length is held against a text. */
const K1 = 1.2;
const B = 0.75;
/** Of a longer text only the two ends are read, which is where the request around a paste is. */
const LONGEST_TEXT = 16_000;

/** The one text index, for tools and for passages. It keeps only what top-k search needs. */
export class Bm25Index<Key> {
  readonly #documents = new Map<Key, Document<Key>>();
  /** For each term, its weighted count in each document that has it. */
  readonly #postings = new Map<string, Map<Document<Key>, number>>();
  #totalLength = 0;
  #added = 0;

  add(key: Key, fields: readonly Field[]): void {
    const document: Document<Key> = { key, order: this.#added++, length: 0, terms: [], score: 0 };
    for (const { text, weight } of fields) {
      for (const term of terms(headAndTail(text))) this.#count(document, term, weight);
    }
    this.#documents.set(key, document);
    this.#totalLength += document.length;
  }

  remove(key: Key): void {
    const document = this.#documents.get(key);
    if (!document) return;
    for (const term of document.terms) {
      const posting = this.#postings.get(term);
      posting?.delete(document);
      if (posting?.size === 0) this.#postings.delete(term);
    }
    this.#documents.delete(key);
    this.#totalLength -= document.length;
  }

  /** At most `limit` documents that share a term with the text, best first. */
  search(text: string, limit: number): { key: Key; score: number }[] {
    const total = this.#documents.size;
    const meanLength = this.#totalLength / total;
    const hits: Document<Key>[] = [];
    for (const term of new Set(terms(headAndTail(text)))) {
      const posting = this.#postings.get(term);
      if (!posting) continue;
      const rarity = Math.log(1 + (total - posting.size + 0.5) / (posting.size + 0.5));
      posting.forEach((count, document) => {
        if (document.score === 0) hits.push(document);
        const saturation = K1 * (1 - B + (B * document.length) / meanLength);
        document.score += (rarity * count * (K1 + 1)) / (count + saturation);
      });
    }
    const matches = best(hits, limit).map(({ key, score }) => ({ key, score }));
    for (const document of hits) document.score = 0;
    return matches;
  }

  #count(document: Document<Key>, term: string, weight: number): void {
    const posting = this.#postings.get(term) ?? new Map<Document<Key>, number>();
    if (posting.size === 0) this.#postings.set(term, posting);
    const count = posting.get(document) ?? 0;
    if (count === 0) document.terms.push(term);
    posting.set(document, count + weight);
    document.length += weight;
  }
}

/** The best few, without comparing thousands of hits through a callback. */
function best<Key>(hits: Document<Key>[], limit: number): Document<Key>[] {
  const lowest = new Float64Array(hits.map((hit) => hit.score)).sort().at(-limit) ?? 0;
  return hits
    .filter((hit) => hit.score >= lowest)
    .sort((a, b) => b.score - a.score || a.order - b.order)
    .slice(0, limit);
}

function headAndTail(text: string): string {
  if (text.length <= LONGEST_TEXT) return text;
  return `${text.slice(0, LONGEST_TEXT / 2)} ${text.slice(-LONGEST_TEXT / 2)}`;
}
