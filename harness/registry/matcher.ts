import { isJsonObject } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { Bm25Index } from './bm25.ts';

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

/** A name says more than a description, and a description more than a parameter's text. */
const WEIGHTS = { name: 3, description: 2, parameters: 1 };

/** Ranks tools by how well their words fit a text. */
export class Matcher {
  readonly #index = new Bm25Index<string>();

  add({ name, description, schema }: Capability): void {
    this.#index.add(name, [
      { text: name, weight: WEIGHTS.name },
      { text: description, weight: WEIGHTS.description },
      { text: parameterText(schema).join(' '), weight: WEIGHTS.parameters },
    ]);
  }

  remove(name: string): void {
    this.#index.remove(name);
  }

  /** At most `limit` tools that share a term with the text, best first. */
  search(text: string, limit: number): Match[] {
    return this.#index.search(text, limit).map(({ key, score }) => ({ name: key, score }));
  }
}

/** The words of a schema that a person wrote: names, titles, descriptions and allowed values. */
function parameterText(schema: Json): string[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties, title, description, enum: choices, const: only } = isJsonObject(schema) ? schema : {};
  const own = [title, description, only, choices].flat().filter((value) => typeof value === 'string');
  const names = isJsonObject(properties) ? Object.keys(properties) : [];
  return [...names, ...own, ...Object.values(schema).flatMap(parameterText)];
}
