import yoctoSpinner from 'yocto-spinner';
import { print } from './output.ts';
import { dim } from './text.ts';

/** Quick work shows no spinner, so that nothing flickers. */
const SPINNER_DELAY_MS = 300;

/** Lays out lines, blocks and streamed text, with one blank line between unlike things and a spinner below. */
export class Screen {
  readonly #spinner = yoctoSpinner({ stream: process.stdout, handleSignals: false });
  #delay: NodeJS.Timeout | undefined;
  #last: 'nothing' | 'lines' | 'block' | 'stream' = 'nothing';

  /** Lines that stay together with the lines before them. */
  lines(lines: string[]): void {
    this.#begin('lines');
    print(...lines);
  }

  block(lines: string[]): void {
    this.#begin('block');
    print(...lines);
  }

  stream(text: string): void {
    this.#begin('stream');
    process.stdout.write(text);
  }

  /** Ends the streamed text, if there is any, and clears the spinner. */
  settle(): void {
    this.#stopSpinner();
    if (this.#last !== 'stream') return;
    print();
    this.#last = 'block';
  }

  /** Makes room for something that writes by itself, such as a prompt. */
  handOver(): void {
    this.#begin('block');
  }

  busy(activity: string): void {
    if (!process.stdout.isTTY || process.env.TERM === 'dumb' || 'CI' in process.env) return;
    if (this.#last === 'stream') return;
    this.#stopSpinner();
    this.#delay = setTimeout(() => this.#spinner.start(dim(activity)), SPINNER_DELAY_MS).unref();
  }

  /** As `busy`, for work that reports often. The spinner goes on, and only its text changes. */
  progress(activity: string): void {
    if (this.#delay === undefined) this.busy(activity);
    else this.#spinner.text = dim(activity);
  }

  #begin(next: 'lines' | 'block' | 'stream'): void {
    if (next === this.#last && next !== 'block') return this.#stopSpinner();
    this.settle();
    if (this.#last !== 'nothing') print();
    this.#last = next;
  }

  #stopSpinner(): void {
    clearTimeout(this.#delay);
    this.#delay = undefined;
    this.#spinner.stop();
  }
}
