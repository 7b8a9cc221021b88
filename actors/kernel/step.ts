import type { Refusal } from '../journal/chunks.ts';
import { type Continuation, continuationOf } from './continuation.ts';
import { handlerOf } from './effects.ts';
import { takeMail } from './mailbox.ts';
import type { Change, Types } from './program.ts';
import { settle } from './settle.ts';
import type { Transaction } from './transaction.ts';

/** Whether the lease's holder may start effects, must keep the lease and wait, or must give the session up. */
export type Turn = 'go' | 'wait' | 'leave';

export interface StepOptions {
  turn: Turn;
  /** Whether this worker is running the effect of that key. */
  isRunning: (key: string) => boolean;
  /** The messages that earlier tries at this step found to be refused. */
  refusals: Map<string, Refusal>;
}

/**
 * Fills a transaction: the session's mail, then the change, then all that follows from them. Gives nothing if
 * the step has to be tried again on a fresh transaction.
 */
export async function step<T extends Types>(
  tx: Transaction<T>,
  change: Change<T>,
  { turn, isRunning, refusals }: StepOptions,
): Promise<Continuation | undefined> {
  const { state, services, holdsLease } = tx;
  const stored = new Set(tx.workBefore.effects.map(({ key }) => key));
  if (state.hasMail && !(await takeMail(tx, refusals))) return undefined;
  await change(tx);
  const orphans = new Set([...stored].filter((key) => !isRunning(key)));

  const isClosing = holdsLease && (turn === 'leave' || services.closing.aborted);
  const crowded = turn === 'wait' ? { reason: 'worker' } : undefined;
  const blocker = holdsLease && !isClosing ? (crowded ?? state.program.blockedOn?.(tx)) : undefined;
  const mayStartWork = holdsLease && !isClosing && !blocker;
  await settle(tx, { now: tx.now(), mayStartWork, isClosing, orphans });

  // A new effect that this worker may not start is stored all the same. The next worker finds it as an orphan.
  const starting = mayStartWork ? tx.tree.work.effects.filter(({ key }) => !stored.has(key)) : [];
  for (const effect of starting) {
    for (const fold of handlerOf(state, effect).needs?.(services) ?? []) await tx.load(fold);
  }
  return continuationOf(tx, { starting: new Set(starting.map(({ key }) => key)), isRunning }, blocker);
}
