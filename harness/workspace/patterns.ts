import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import picomatch from 'picomatch';
import { messageOf, ToolError } from '../../guardrails/errors.ts';

const PATIENCE_MS = 5000;

const THREAD = `
  const { parentPort } = require('node:worker_threads');
  parentPort.on('message', ({ pattern, texts }) => {
    parentPort.postMessage(Int32Array.from(texts, (text) => text.search(pattern)));
  });
`;

/** Runs a model's patterns on a thread of their own, the only place where endless backtracking can be stopped. */
export class PatternThread {
  readonly #signal: AbortSignal;
  #thread: Worker | undefined;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** Where `pattern` first matches in each text, or -1. */
  async search(pattern: RegExp, texts: string[]): Promise<Int32Array> {
    this.#thread ??= new Worker(THREAD, { eval: true, execArgv: [], env: {} });
    const overdue = new AbortController();
    const timer = setTimeout(() => overdue.abort(), PATIENCE_MS);
    try {
      this.#thread.postMessage({ pattern, texts });
      const signal = AbortSignal.any([this.#signal, overdue.signal]);
      const [columns] = await once(this.#thread, 'message', { signal });
      return columns;
    } catch (error) {
      this.#signal.throwIfAborted();
      const cause = overdue.signal.aborted ? 'takes too long' : `failed (${messageOf(error)})`;
      throw new ToolError(`The pattern ${cause}. Simplify it: avoid nested repeats such as (a+)+.`);
    } finally {
      clearTimeout(timer);
    }
  }

  async matches(pattern: RegExp, text: string): Promise<boolean> {
    const [column] = await this.search(pattern, [text]);
    return column !== -1;
  }

  async close(): Promise<void> {
    await this.#thread?.terminate();
  }
}

/** A glob for paths from the workspace's root, which may also be written from `folder`. With no slash, any depth. */
export function globPattern(glob: string, root: string, folder: string): RegExp {
  const negation = glob.startsWith('!') && !glob.startsWith('!(') ? '!' : '';
  const written = glob.slice(negation.length);
  const body = written.startsWith(`${root}/`)
    ? written.slice(root.length + 1)
    : written.replace(/^\.?\//, '');
  const starts = folder === '.' ? [''] : ['', `${folder.replace(/[^\w/]/g, '\\$&')}/`];
  const source = (written.includes('/') ? starts : ['**/'])
    .flatMap((start) => readingsOf(body || '**').map((reading) => start + reading))
    .map((one) => picomatch.makeRe(one, { dot: true }).source)
    .join('|');
  return new RegExp(negation ? `^(?!${source})` : source);
}

/** Brackets are glob syntax, and also part of names such as `app/(auth)/[...slug]`. Either reading matches. */
function readingsOf(glob: string): string[] {
  const literal = [/(?<!\\)[()]/g, /(?<!\\)[()[\]]/g].map((brackets) => glob.replace(brackets, '\\$&'));
  return [...new Set([glob, ...literal])];
}
