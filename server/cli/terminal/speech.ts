import type { Screen } from './screen.ts';
import { dim, safe } from './text.ts';

/**
 * Prints each of the model's messages exactly once. Its deltas may all arrive, stop short, or never come,
 * and a reply that was streamed may be retried or sent back. The stored message is the authority.
 */
export class Speech {
  readonly #screen: Pick<Screen, 'stream' | 'settle' | 'lines'>;
  #received = '';
  #printed = '';
  #lastMessageAt = '';

  constructor(screen: Pick<Screen, 'stream' | 'settle' | 'lines'>) {
    this.#screen = screen;
  }

  delta({ text, offset, at }: { text: string; offset: number; at: string }): void {
    // Deltas travel apart from the journal, and can arrive after their message.
    if (at <= this.#lastMessageAt) return;
    if (offset === 0) this.withdraw();
    if (offset !== this.#received.length) return;
    this.#received += text;
    // Half a character waits for its other half.
    if (text.isWellFormed()) this.#extendTo(this.#received.trim());
  }

  message({ text, at }: { text: string; at: string }): void {
    if (!text.trim().startsWith(this.#printed)) this.withdraw();
    this.#extendTo(text.trim());
    this.#screen.settle();
    this.#received = this.#printed = '';
    this.#lastMessageAt = at;
  }

  /** Says that what was streamed did not become a message. */
  withdraw(): void {
    if (this.#printed !== '') this.#screen.lines([dim('(The text above was a draft, and does not stand.)')]);
    this.#received = this.#printed = '';
  }

  #extendTo(text: string): void {
    if (text.length > this.#printed.length) this.#screen.stream(safe(text.slice(this.#printed.length)));
    this.#printed = text;
  }
}
