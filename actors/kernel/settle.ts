import { closeRun, draftAnswer, evaluateAnswer } from '../agent/ending.ts';
import { recordEvidence } from '../calls/evidence.ts';
import { normalizeReply } from '../agent/normalize.ts';
import { judgeCalls, simulateCall } from '../calls/policy.ts';
import { beginRun, measurePrompt, prepareContext, startSearch } from '../agent/prepare.ts';
import { announceCalls } from '../calls/requests.ts';
import { noteLostModelCall } from '../agent/model.ts';
import type { Transaction } from './transaction.ts';
import { type Decision, deadlinesOf, effectsOf, pendingDecision } from './pending-work.ts';
import { stateOf } from './tree.ts';

const DECIDERS: Record<Decision, (tx: Transaction) => void | Promise<void>> = {
  begin: beginRun,
  prepare: prepareContext,
  measure: measurePrompt,
  normalize: normalizeReply,
  judge: judgeCalls,
  search: startSearch,
  simulate: simulateCall,
  record: recordEvidence,
  draft: draftAnswer,
  evaluate: evaluateAnswer,
  close: closeRun,
};

/** These can start an effect, so they wait for a worker that may run it. Any process makes the others. */
function startsWork(decision: Decision, tx: Transaction): boolean {
  if (decision === 'draft') return tx.loop.getSnapshot().context.guardReason !== undefined;
  return decision === 'prepare' || decision === 'measure' || decision === 'judge' || decision === 'search';
}

/** The plugin whose tools the session has to wait for. */
export function awaitedPlugin({ holdsLease, services, state }: Transaction): string | undefined {
  return holdsLease ? services.plugins.loading(state.key.agent) : undefined;
}

function mayStartWork(tx: Transaction): boolean {
  return tx.holdsLease && !tx.services.closing.aborted && awaitedPlugin(tx) === undefined;
}

/**
 * Steps the tree for as long as it rests on something that can be worked out. `orphans` are the keys of
 * the effects that the tree stands for, and that this worker is not running.
 */
export async function settle(tx: Transaction, orphans: ReadonlySet<string>): Promise<void> {
  if (mayStartWork(tx)) {
    if (orphans.size > 0) reportLost(tx, orphans);
    fireDeadlines(tx);
  }
  for (let next = pendingDecision(tx.tree); next; next = pendingDecision(tx.tree)) {
    if (startsWork(next, tx) && !mayStartWork(tx)) break;
    await DECIDERS[next](tx);
  }
  if (tx.holdsLease && tx.services.closing.aborted) interruptModelCalls(tx, orphans);
  announceCalls(tx);
  announcePause(tx);
}

function announcePause(tx: Transaction): void {
  const { loop } = tx.tree;
  const isPaused = loop !== undefined && stateOf(loop) === 'paused';
  if (loop && isPaused !== (tx.run.isPaused ?? false)) {
    tx.write({ type: isPaused ? 'run.paused' : 'run.resumed' });
  }
}

function reportLost(tx: Transaction, orphans: ReadonlySet<string>): void {
  for (const effect of effectsOf(tx.tree)) {
    if (!orphans.has(effect.key)) continue;
    if ('call' in effect) {
      tx.send(effect.call, { type: 'lost', loss: 'crash', at: tx.now() });
    } else {
      noteLostModelCall(tx);
      tx.send(effect.retry, { type: 'lose' });
    }
  }
}

function fireDeadlines(tx: Transaction): void {
  const at = tx.now();
  for (const deadline of deadlinesOf(tx.tree)) {
    if (deadline.at <= at) tx.send(deadline.actor, { type: 'deadline', at });
  }
}

/** A worker that closes waits for its tools, and leaves its model calls to the next. */
function interruptModelCalls(tx: Transaction, orphans: ReadonlySet<string>): void {
  for (const effect of effectsOf(tx.tree)) {
    if ('call' in effect || orphans.has(effect.key)) continue;
    noteLostModelCall(tx);
    tx.send(effect.retry, { type: 'interrupt' });
  }
}
