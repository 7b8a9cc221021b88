// A step is one instant scripted model call and one tool call that returns 1 KB.
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';

export interface Setup {
  folder: string;
  redisUrl: string;
  postgresUrl?: string;
}

export interface Contender {
  /** One whole run. It throws unless the tool ran exactly that often and the run answered. */
  run(steps: number): Promise<void>;
  stored?(): Promise<{ bytes: number; snapshotBytes?: number }>;
  close?(): Promise<void>;
}

export const ANSWER = 'Done.';
const FILLER = createHash('shake256', { outputLength: 768 }).update('page').digest('base64');

/** What a run's model asks for and its tool has given. The run's id travels in the arguments. */
export class Script {
  readonly #runs = new Map<number, { steps: number; asked: number; served: number }>();

  async play(steps: number, run: (id: number) => Promise<unknown>): Promise<void> {
    const progress = { steps, asked: 0, served: 0 };
    const id = this.#runs.size;
    this.#runs.set(id, progress);
    const answer = await run(id);
    if (answer !== ANSWER || progress.served !== steps) {
      throw new Error(`A run of ${steps} steps made ${progress.served}, and ended with: ${String(answer)}`);
    }
  }

  /** The arguments of the next call, which differ each time, or nothing when it is time to answer. */
  next(run: number): { run: number; page: number } | undefined {
    const progress = this.#runs.get(run)!;
    return progress.asked < progress.steps ? { run, page: progress.asked++ } : undefined;
  }

  readonly serve = ({ run, page }: { run: number; page: number }): string => {
    this.#runs.get(run)!.served++;
    return `${page} ${FILLER}`.slice(0, 1024);
  };
}

/** The request is the run's id. A compacted history keeps it, though not at the top. */
export function runOf(prompt: { role: string; content: unknown }[]): number | undefined {
  for (const { role, content } of prompt) {
    const id = role === 'user' ? Number((content as { text: string }[])[0]?.text) : NaN;
    if (!Number.isNaN(id)) return id;
  }
  return undefined;
}

/** Closing the last connection folds the write-ahead log into the file. */
export function fileBytes(path: string): number {
  return statSync(path).size + (statSync(`${path}-wal`, { throwIfNoEntry: false })?.size ?? 0);
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

export async function timeMs(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
