// Imported by name, so that a test's fake timers do not hold a commit back.
import { setImmediate } from 'node:timers';
import type { Database } from './database.ts';

interface Write {
  sync: boolean;
  work: () => unknown;
  resolve: (result: never) => void;
  reject: (error: unknown) => void;
}

const groupsWaiting = new Set<GroupCommit>();

/** Commits all that waits in this process, on any connection. */
export function flushGroups(): void {
  for (const group of groupsWaiting) void group.flush();
}

/**
 * Puts the commits that are ready in one turn of the event loop into one transaction, where they share the
 * lock, the pages that they all change and one sync. None is reported before that transaction has committed.
 */
export class GroupCommit {
  readonly #db: Database;
  readonly #waiting: Write[] = [];
  #lastSessionId: string | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  /** `work` may run more than once, and must change nothing but the database. */
  write<Result>(sessionId: string, sync: boolean, work: () => Result): Promise<Result> {
    // A session that commits twice in a row has nobody to wait for, and a database in memory has nothing to share.
    const isAlone = this.#waiting.length === 0 && sessionId === this.#lastSessionId;
    this.#lastSessionId = sessionId;
    if (isAlone || !this.#db.isFile) return this.#db.write(sync, work);
    return new Promise((resolve, reject) => {
      if (groupsWaiting.size === 0) setImmediate(flushGroups);
      groupsWaiting.add(this);
      this.#waiting.push({ sync, work, resolve, reject });
    });
  }

  flush(): Promise<void> {
    groupsWaiting.delete(this);
    return this.#commit(this.#waiting.splice(0));
  }

  async #commit(group: Write[]): Promise<void> {
    if (group.length === 0) return;
    let hasBegun = false;
    try {
      const needsSync = group.some(({ sync }) => sync);
      const results = await this.#db.write(needsSync, () => {
        hasBegun = true;
        return group.map(({ work }) => work());
      });
      for (const [index, { resolve }] of group.entries()) resolve(results[index] as never);
    } catch (error) {
      // The fault may be one commit's, such as a result too large for the disk, and must not fail the others.
      if (hasBegun && group.length > 1) await Promise.all(group.map((write) => this.#commit([write])));
      else for (const { reject } of group) reject(error);
    }
  }
}
