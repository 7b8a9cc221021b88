// A reply's deltas are provisional: the model call may fail, or its answer may be sent back. Only the stored
// message says what stands. The streaming protocols share this reading of the two.
import type { RunEvent } from 'detent';
import type { DeltaEvent } from '../actors/api/events.ts';

/** A step in the life of a text or a reasoning. `text-discard` ends a text that no longer stands. */
export type Piece =
  | { type: 'text-start' | 'text-end' | 'text-discard' | 'reasoning-start' | 'reasoning-end'; id: string }
  | { type: 'text-delta' | 'reasoning-delta'; id: string; delta: string };

export class Drafts {
  readonly #idPrefix: string;
  #count = 0;
  /** The text that is being streamed, and what has been sent of it. */
  #text?: { id: string; sent: string };
  #reasoningId?: string;

  constructor(idPrefix: string) {
    this.#idPrefix = idPrefix;
  }

  *take(event: RunEvent): Generator<Piece> {
    if (event.type === 'reasoning.delta') return yield* this.#reason(event);
    yield* this.#endReasoning();
    if (event.type === 'message' && event.role === 'assistant') yield* this.#say(event.text);
    if (event.type !== 'text.delta') return;
    if (event.offset === 0) yield* this.#discardText();
    // After a gap, the rest comes with the stored message.
    if (event.offset === (this.#text?.sent.length ?? 0)) yield* this.#write(event.text);
  }

  /** Ends what is open. A text that no message has confirmed is discarded. */
  *close(): Generator<Piece> {
    yield* this.#endReasoning();
    yield* this.#discardText();
  }

  *#say(text: string): Generator<Piece> {
    // The stored text is trimmed, and the streamed text is not.
    const streamed = this.#text?.sent.trim() ?? '';
    if (!text.trimStart().startsWith(streamed)) yield* this.#discardText();
    yield* this.#write(text.trimStart().slice(this.#text?.sent.trimStart().length ?? 0));
    if (this.#text) yield { type: 'text-end', id: this.#text.id };
    this.#text = undefined;
  }

  *#write(delta: string): Generator<Piece> {
    if (delta === '') return;
    if (!this.#text) {
      this.#text = { id: this.#nextId(), sent: '' };
      yield { type: 'text-start', id: this.#text.id };
    }
    this.#text.sent += delta;
    yield { type: 'text-delta', id: this.#text.id, delta };
  }

  *#discardText(): Generator<Piece> {
    if (this.#text) yield { type: 'text-discard', id: this.#text.id };
    this.#text = undefined;
  }

  *#reason({ text, offset }: DeltaEvent): Generator<Piece> {
    if (offset === 0) yield* this.close();
    if (text === '') return;
    if (!this.#reasoningId) {
      this.#reasoningId = this.#nextId();
      yield { type: 'reasoning-start', id: this.#reasoningId };
    }
    yield { type: 'reasoning-delta', id: this.#reasoningId, delta: text };
  }

  *#endReasoning(): Generator<Piece> {
    if (this.#reasoningId) yield { type: 'reasoning-end', id: this.#reasoningId };
    this.#reasoningId = undefined;
  }

  #nextId(): string {
    return `${this.#idPrefix}-${++this.#count}`;
  }
}
