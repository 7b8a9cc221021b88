import { closeRun, draftAnswer, evaluateAnswer } from '../agent/ending.ts';
import { recordEvidence } from '../calls/evidence.ts';
import { normalizeReply } from '../agent/normalize.ts';
import { judgeCalls, simulateCall } from '../calls/policy.ts';
import { beginRun, measurePrompt, prepareContext, startSearch } from '../agent/prepare.ts';
import { announceCalls } from '../calls/requests.ts';
import { noteLostModelCall } from '../agent/model.ts';
import type { Draft } from './transaction.ts';
import { type Decision, deadlinesOf, effectsOf, pendingDecision } from './pending-work.ts';
import { stateOf } from './tree.ts';

const DECIDERS: Record<Decision, (draft: Draft) => void | Promise<void>> = {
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
function startsWork(decision: Decision, draft: Draft): boolean {
  if (decision === 'draft') return draft.loop.getSnapshot().context.guardReason !== undefined;
  return decision === 'prepare' || decision === 'measure' || decision === 'judge' || decision === 'search';
}

/** The plugin whose tools the session has to wait for. */
export function awaitedPlugin({ acts, services, state }: Draft): string | undefined {
  return acts ? services.plugins.loading(state.key.agent) : undefined;
}

function mayStartWork(draft: Draft): boolean {
  return draft.acts && !draft.services.closing.aborted && awaitedPlugin(draft) === undefined;
}

/**
 * Steps the tree for as long as it rests on something that can be worked out. `orphans` are the keys of
 * the effects that the tree stands for, and that this worker is not running.
 */
export async function settle(draft: Draft, orphans: ReadonlySet<string>): Promise<void> {
  if (mayStartWork(draft)) {
    if (orphans.size > 0) reportLost(draft, orphans);
    fireDeadlines(draft);
  }
  for (let next = pendingDecision(draft.tree); next; next = pendingDecision(draft.tree)) {
    if (startsWork(next, draft) && !mayStartWork(draft)) break;
    await DECIDERS[next](draft);
  }
  if (draft.acts && draft.services.closing.aborted) interruptModelCalls(draft, orphans);
  announceCalls(draft);
  announcePause(draft);
}

function announcePause(draft: Draft): void {
  const { loop } = draft.tree;
  const isPaused = loop !== undefined && stateOf(loop) === 'paused';
  if (loop && isPaused !== (draft.run.isPaused ?? false)) {
    draft.write({ type: isPaused ? 'run.paused' : 'run.resumed' });
  }
}

function reportLost(draft: Draft, orphans: ReadonlySet<string>): void {
  for (const effect of effectsOf(draft.tree)) {
    if (!orphans.has(effect.key)) continue;
    if ('call' in effect) {
      draft.send(effect.call, { type: 'lost', loss: 'crash', at: draft.now() });
    } else {
      noteLostModelCall(draft);
      draft.send(effect.retry, { type: 'lose' });
    }
  }
}

function fireDeadlines(draft: Draft): void {
  const at = draft.now();
  for (const deadline of deadlinesOf(draft.tree)) {
    if (deadline.at <= at) draft.send(deadline.actor, { type: 'deadline', at });
  }
}

/** A worker that closes waits for its tools, and leaves its model calls to the next. */
function interruptModelCalls(draft: Draft, orphans: ReadonlySet<string>): void {
  for (const effect of effectsOf(draft.tree)) {
    if ('call' in effect || orphans.has(effect.key)) continue;
    noteLostModelCall(draft);
    draft.send(effect.retry, { type: 'interrupt' });
  }
}
