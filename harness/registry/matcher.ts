import { isJsonObject } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { terms } from './terms.ts';

export interface Match {
  name: string;
  score: number;
}

/** What the matcher reads of a tool. */
interface Capability {
  name: string;
  description: string;
  schema: JsonObject;
}

interface Document {
  name: string;
  /** Its place in the order of registration, which settles ties. */
  order: number;
  length: number;
  terms: string[];
  /** Scratch space of one search: a field is several times quicker than a map. */
  score: number;
}

/** BM25's usual constants: how soon repeats stop counting, and how much length is held against a text. */
const K1 = 1.2;
const B = 0.75;
/** A name says more than a description, and a description more than a parameter's text. */
const WEIGHTS = { name: 3, description: 2, parameters: 1 };
/** Of a longer text only the two ends are read, which is where the request around a paste is. */
const LONGEST_TEXT = 16_000;

/** A BM25 index of tools. It keeps only what top-k search needs, which makes it quick at 10,000. */
export class Matcher {
  readonly #documents = new Map<string, Document>();
  /** For each term, its weighted count in each document that has it. */
  readonly #postings = new Map<string, Map<Document, number>>();
  #totalLength = 0;
  #added = 0;

  add({ name, description, schema }: Capability): void {
    const fields = [
      { text: name, weight: WEIGHTS.name },
      { text: description, weight: WEIGHTS.description },
      { text: parameterText(schema).join(' '), weight: WEIGHTS.parameters },
    ];
    const document: Document = { name, order: this.#added++, length: 0, terms: [], score: 0 };
    for (const { text, weight } of fields) {
      for (const term of terms(headAndTail(text))) this.#count(document, term, weight);
    }
    this.#documents.set(name, document);
    this.#totalLength += document.length;
  }

  remove(name: string): void {
    const document = this.#documents.get(name);
    if (!document) return;
    for (const term of document.terms) {
      const posting = this.#postings.get(term);
      posting?.delete(document);
      if (posting?.size === 0) this.#postings.delete(term);
    }
    this.#documents.delete(name);
    this.#totalLength -= document.length;
  }

  /** At most `limit` tools that share a term with the text, best first. */
  search(text: string, limit: number): Match[] {
    const total = this.#documents.size;
    const meanLength = this.#totalLength / total;
    const hits: Document[] = [];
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
    const matches = best(hits, limit).map(({ name, score }) => ({ name, score }));
    for (const document of hits) document.score = 0;
    return matches;
  }

  #count(document: Document, term: string, weight: number): void {
    const posting = this.#postings.get(term) ?? new Map<Document, number>();
    if (posting.size === 0) this.#postings.set(term, posting);
    const count = posting.get(document) ?? 0;
    if (count === 0) document.terms.push(term);
    posting.set(document, count + weight);
    document.length += weight;
  }
}

/** The best few, without comparing thousands of hits through a callback. */
function best(hits: Document[], limit: number): Document[] {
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

/** The words of a schema that a person wrote: names, titles, descriptions and allowed values. */
function parameterText(schema: Json): string[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties, title, description, enum: choices, const: only } = isJsonObject(schema) ? schema : {};
  const own = [title, description, only, choices].flat().filter((value) => typeof value === 'string');
  const names = isJsonObject(properties) ? Object.keys(properties) : [];
  return [...names, ...own, ...Object.values(schema).flatMap(parameterText)];
}
