// What OpenAI-style hosts send that the provider packages drop or rename, read from the raw chunks of a stream.
import type { JSONObject, SharedV4ProviderOptions } from '@ai-sdk/provider';
import { isJsonObject } from '../../guardrails/json.ts';

/** Where in a chat message a host puts reasoning. `think` is a tag in the text, and `content` a typed part. */
type Place = 'reasoning_content' | 'reasoning' | 'content' | 'think';

/** Stored with a reasoning part, under `providerOptions.host`. Without it, the place is `reasoning_content`. */
export type ReasoningForm = { places: Place[]; details?: JSONObject[] };

export const IN_THINK_TAG: SharedV4ProviderOptions = { host: { places: ['think'] } satisfies ReasoningForm };

export class HostFields {
  /** The text of a refusal. A package hides that it is one if the reply also holds a call. */
  refusal = '';
  characters = 0;
  readonly #places = new Set<Place>();
  readonly #details: JSONObject[] = [];

  /** Undefined for the usual form, which the packages send back by themselves. */
  get reasoningForm(): ReasoningForm | undefined {
    const places = [...this.#places];
    if (this.#details.length > 0) return { places, details: this.#details };
    return places.some((place) => place !== 'reasoning_content') ? { places } : undefined;
  }

  read(chunk: unknown): void {
    if (!isJsonObject(chunk)) return;
    if (chunk.type === 'response.refusal.done' && typeof chunk.refusal === 'string') {
      this.refusal = chunk.refusal;
    }
    if (chunk.type === 'response.refusal.delta' && typeof chunk.delta === 'string')
      this.refusal += chunk.delta;
    const [choice] = objectsIn(chunk.choices);
    const delta = choice?.delta;
    if (!isJsonObject(delta)) return;
    if (typeof delta.refusal === 'string') this.refusal += delta.refusal;
    if (delta.reasoning_content) this.#places.add('reasoning_content');
    if (delta.reasoning) this.#places.add('reasoning');
    if (objectsIn(delta.content).some(({ type }) => type === 'thinking')) this.#places.add('content');
    for (const detail of objectsIn(delta.reasoning_details)) this.#addDetail(detail);
  }

  /** A block of text is streamed in pieces, and its signature covers the whole, so the pieces are joined. */
  #addDetail(piece: JSONObject): void {
    this.characters += JSON.stringify(piece).length;
    const last = this.#details.at(-1);
    const field = piece.type === 'reasoning.summary' ? 'summary' : 'text';
    const isText = piece.type === 'reasoning.text' || piece.type === 'reasoning.summary';
    if (!isText || !last || last.type !== piece.type || last.index !== piece.index || last.signature) {
      this.#details.push({ ...piece });
      return;
    }
    const text = [last[field], piece[field]].filter((value) => typeof value === 'string').join('');
    for (const [name, value] of Object.entries(piece)) last[name] ||= value;
    last[field] = text;
  }
}

function objectsIn(list: unknown): JSONObject[] {
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

interface StoredPart {
  type: string;
  text?: string;
  providerOptions?: SharedV4ProviderOptions;
}

function formOf({ providerOptions }: StoredPart): ReasoningForm | undefined {
  return providerOptions?.host as ReasoningForm | undefined;
}

export function isInThinkTag(part: StoredPart): boolean {
  return formOf(part)?.places.includes('think') === true;
}

/** Options for a reply's message. `@ai-sdk/openai-compatible` writes them over the fields that it would send. */
export function hostFieldsOf(parts: readonly StoredPart[]): SharedV4ProviderOptions | undefined {
  const thoughts = parts.filter((part) => part.type === 'reasoning' && !isInThinkTag(part));
  const form = thoughts.map(formOf).find(Boolean);
  if (!form) return undefined;
  const joined = (some: readonly StoredPart[]): string =>
    some
      .map(({ text }) => text)
      .join('')
      .toWellFormed();
  const reasoning = joined(thoughts);
  const fields: JSONObject = { reasoning_content: undefined, reasoning_details: form.details };
  for (const place of form.places) fields[place] = reasoning;
  if (form.places.includes('content')) {
    const text = joined(parts.filter(({ type }) => type === 'text'));
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text: reasoning }] };
    fields.content = text ? [thinking, { type: 'text', text }] : [thinking];
  }
  return { openaiCompatible: fields };
}
