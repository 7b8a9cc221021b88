import type { Blocker } from '../../machines/meta.ts';
import type { Types } from './program.ts';
import type { Transaction } from './transaction.ts';

/** Who goes on with a session after a commit, and when. */
export interface Continuation {
  /** This worker has effects to run, or waits until it can start them. */
  keepsLease: boolean;
  /** When a worker must wake the session, if nobody holds it by then. */
  dueAt?: number;
  /** What holds the active run up. */
  blockedOn?: Blocker;
  /** The keys of the effects that this worker starts once the commit has landed. */
  starting: ReadonlySet<string>;
}

/** `blocker` is the program's reason for not starting effects in this transaction. */
export function continuationOf<T extends Types>(
  tx: Transaction<T>,
  { starting, isRunning }: { starting: ReadonlySet<string>; isRunning: (key: string) => boolean },
  blocker: Blocker | undefined,
): Continuation {
  const { holdsLease, state } = tx;
  const { decision, effects, deadlines, blockedOn } = tx.tree.work;
  const now = tx.now();
  // The effects that this worker runs, or is about to.
  const attended = effects.filter(({ key }) => starting.has(key) || isRunning(key));
  // Something is due that this transaction was not allowed to do.
  const isStalled =
    decision !== undefined ||
    (deadlines[0]?.at ?? Infinity) <= now ||
    (holdsLease && attended.length < effects.length);
  const dueAt = isStalled || effects.length > 0 ? now : deadlines[0]?.at;
  if (isStalled && blocker) return { keepsLease: true, dueAt, starting, blockedOn: blocker };

  const keepsLease = holdsLease && attended.length > 0;
  const isHeld = holdsLease ? keepsLease : state.lease?.expired === false;
  const needsWorker = dueAt === now && !isHeld;
  return { keepsLease, dueAt, starting, blockedOn: needsWorker ? { reason: 'worker' } : blockedOn };
}
