import { iso } from '../environment.ts';
import type { Types } from './program.ts';
import type { Transaction } from './transaction.ts';

/** Who goes on with a session after a commit, and when. */
export interface Continuation {
  /** This worker has effects to run, or waits until it can start them. */
  keepsLease: boolean;
  /** When a worker must wake the session, if nobody holds it by then. */
  dueAt?: number;
  /** What holds the active run up. */
  blockedOn?: { reason: string; detail?: string; until?: string };
}

/** `blocker` is the program's reason for not starting effects in this transaction. */
export function continuationOf<T extends Types>(
  tx: Transaction<T>,
  orphans: ReadonlySet<string>,
  blocker: Continuation['blockedOn'],
): Continuation {
  const { holdsLease, state } = tx;
  const { decision, effects, deadlines } = tx.tree.work;
  const now = tx.now();
  // Something is due that this transaction was not allowed to do.
  const isStalled =
    decision !== undefined ||
    (deadlines[0]?.at ?? Infinity) <= now ||
    (holdsLease && effects.some(({ key }) => orphans.has(key)));
  const dueAt = isStalled || effects.length > 0 ? now : deadlines[0]?.at;
  if (isStalled && blocker) return { keepsLease: true, dueAt, blockedOn: blocker };

  const keepsLease = holdsLease && effects.some(({ key }) => !orphans.has(key));
  const wait = deadlines.find(({ reason, at }) => reason !== undefined && at > now);
  if (wait?.reason) return { keepsLease, dueAt, blockedOn: { reason: wait.reason, until: iso(wait.at) } };
  const isHeld = holdsLease ? keepsLease : state.lease?.expired === false;
  return { keepsLease, dueAt, blockedOn: dueAt === now && !isHeld ? { reason: 'worker' } : undefined };
}
