import type { Run } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import type { Transaction } from './transaction.ts';
import { type Deadline, deadlinesOf, type Effect, effectsOf, pendingDecision } from './pending-work.ts';
import { awaitedPlugin } from './settle.ts';

/** What a settled tree still needs. */
export interface Outlook {
  effects: Effect[];
  /** Whether this worker holds the lease after the commit. */
  holds: boolean;
  /** When a worker must look at the session, should nobody hold it. */
  dueAt?: number;
  blockedOn?: Run['blockedOn'];
}

export function outlookOf(tx: Transaction, orphans: ReadonlySet<string>): Outlook {
  const { tree, state, holdsLease } = tx;
  const effects = effectsOf(tree);
  const deadlines = deadlinesOf(tree);
  const now = tx.now();
  const isBusy = effects.some(({ key }) => !orphans.has(key));
  // Something is due that this tx was not allowed to do.
  const isStalled =
    pendingDecision(tree) !== undefined ||
    (deadlines[0]?.at ?? Infinity) <= now ||
    (holdsLease && effects.some(({ key }) => orphans.has(key)));
  const plugin = isStalled && !tx.services.closing.aborted ? awaitedPlugin(tx) : undefined;
  const holds = holdsLease && (isBusy || plugin !== undefined);
  const dueAt = isStalled || effects.length > 0 ? now : deadlines[0]?.at;

  const isAttended = holdsLease ? holds : state.lease?.expired === false;
  const wait = deadlines.find(({ reason, at }) => reason !== 'approval' && at > now);
  return { effects, holds, dueAt, blockedOn: blockerOf(plugin, wait, dueAt === now && !isAttended) };
}

function blockerOf(
  plugin: string | undefined,
  wait: Deadline | undefined,
  needsWorker: boolean,
): Run['blockedOn'] {
  if (plugin) return { reason: 'plugin', detail: plugin };
  if (wait) return { reason: wait.reason, until: iso(wait.at) };
  return needsWorker ? { reason: 'worker' } : undefined;
}
