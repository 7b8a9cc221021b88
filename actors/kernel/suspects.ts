// A worker's death costs every session on it an attempt, and nothing says which one caused it. So a session whose
// step keeps being lost is retried in ever smaller company, and its last attempts have the worker to themselves.
import type { PendingWork } from './pending-work.ts';

/** From this many losses of one step, a worker takes only `GROUP` such sessions at once. */
const SUSPECT_LOSSES = 2;
const GROUP = 16;
/** From this many, it runs nothing else. No chart may give up on a step before its next loss. */
const ALONE_LOSSES = 3;

/** How many attempts were lost before those that the tree declares. -1 if it declares none. */
export function lossesOf({ effects }: PendingWork): number {
  return Math.max(-1, ...effects.map(({ losses = 0 }) => losses));
}

/** The suspects that one worker is retrying, and those that it has turned away. All by session id. */
export class Suspects {
  readonly #retrying = new Set<string>();
  readonly #waiting = new Set<string>();
  #isolated: string | undefined;

  /** The session that has the worker to itself, or will once the others have left. */
  get isolated(): string | undefined {
    return this.#isolated;
  }

  /** Whether a session may be taken now. `losses` includes the attempt that it is about to find lost. */
  admit(id: string, losses: number): boolean {
    if (losses < SUSPECT_LOSSES) return true;
    if (this.#retrying.size >= GROUP) {
      this.#waiting.add(id);
      return false;
    }
    this.#retrying.add(id);
    if (losses >= ALONE_LOSSES) this.#isolated = id;
    return true;
  }

  /** Ends a session's retry, unless its step is still in flight. Says whether it did. */
  release(id: string, losses = 0): boolean {
    if (losses >= SUSPECT_LOSSES || !this.#retrying.delete(id)) return false;
    if (this.#isolated === id) this.#isolated = undefined;
    return true;
  }

  /** Takes out those that were turned away, oldest first, for as long as there is a slot for one. */
  *next(): Generator<string> {
    for (const id of this.#waiting) {
      if (this.#retrying.size >= GROUP) return;
      this.#waiting.delete(id);
      yield id;
    }
  }
}
