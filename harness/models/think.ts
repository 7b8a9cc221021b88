export type TextKind = 'text' | 'reasoning';

const OPEN_TAG = '<think>';
const CLOSE_TAG = '</think>';

/** How many characters at the end of the text could be the start of the closing tag. */
function partialCloseLength(text: string): number {
  const tail = text.slice(-CLOSE_TAG.length);
  const start = tail.lastIndexOf('<');
  return start >= 0 && CLOSE_TAG.startsWith(tail.slice(start)) ? tail.length - start : 0;
}

/** Turns a `<think>` block that leads streamed text into reasoning. Only the two tags are dropped. */
export class ThinkSplitter {
  readonly #emit: (kind: TextKind, text: string) => void;
  #state: 'leading' | 'thinking' | 'answering' = 'leading';
  /** What may yet turn out to be a tag. */
  #held = '';

  constructor(emit: (kind: TextKind, text: string) => void) {
    this.#emit = (kind, text) => {
      if (text) emit(kind, text);
    };
  }

  write(chunk: string): void {
    const text = this.#held + chunk;
    this.#held = '';
    if (this.#state === 'leading') this.#lookForOpenTag(text);
    else if (this.#state === 'thinking') this.#lookForCloseTag(text);
    else this.#emit('text', text);
  }

  end(): void {
    this.#emit(this.#state === 'thinking' ? 'reasoning' : 'text', this.#held);
    this.#held = '';
  }

  #lookForOpenTag(text: string): void {
    const rest = text.trimStart();
    if (!rest.startsWith(OPEN_TAG) && !OPEN_TAG.startsWith(rest)) {
      this.#state = 'answering';
      this.#emit('text', text);
      return;
    }
    this.#emit('text', text.slice(0, text.length - rest.length));
    if (rest.length < OPEN_TAG.length) {
      this.#held = rest;
      return;
    }
    this.#state = 'thinking';
    this.#lookForCloseTag(rest.slice(OPEN_TAG.length));
  }

  #lookForCloseTag(text: string): void {
    const close = text.indexOf(CLOSE_TAG);
    if (close >= 0) {
      this.#state = 'answering';
      this.#emit('reasoning', text.slice(0, close));
      this.#emit('text', text.slice(close + CLOSE_TAG.length));
      return;
    }
    const certain = text.length - partialCloseLength(text);
    this.#held = text.slice(certain);
    this.#emit('reasoning', text.slice(0, certain));
  }
}
