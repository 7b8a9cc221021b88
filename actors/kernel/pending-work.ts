// What the states of a tree mean to the host: what to work out, what to run, and what to wait for.
import { timesOutAt } from '../../machines/tool-call.ts';
import type { RunStatus } from '../api/shapes.ts';
import {
  type ApprovalActor,
  approvalOf,
  type CallActor,
  type LoopActor,
  type RetryActor,
  retryOf,
  stateOf,
  type Tree,
} from './tree.ts';

export type Decision =
  | 'begin'
  | 'prepare'
  | 'measure'
  | 'normalize'
  | 'judge'
  | 'search'
  | 'simulate'
  | 'record'
  | 'draft'
  | 'evaluate'
  | 'close';

const LOOP_DECISIONS: Record<string, Decision> = {
  prepareContext: 'prepare',
  'planner.measuring': 'measure',
  normalize: 'normalize',
  policy: 'judge',
  evidence: 'record',
  'generate.drafting': 'draft',
  evaluate: 'evaluate',
};

/** What the tree rests on that needs only to be worked out. */
export function pendingDecision(tree: Tree): Decision | undefined {
  const { loop, session } = tree;
  if (!loop) {
    if (stateOf(session) === 'running.closing') return 'close';
    return session.getSnapshot().context.queue.length > 0 ? 'begin' : undefined;
  }
  const state = stateOf(loop);
  if (state === 'retrieve') return loop.getSnapshot().context.calls[0]?.started ? undefined : 'search';
  if (state === 'toolNode') {
    return tree.calls.some((call) => stateOf(call) === 'running.simulating') ? 'simulate' : undefined;
  }
  return LOOP_DECISIONS[state];
}

/** Work in the world that a state stands for. Its `key` names one attempt, and is never used again. */
export type Effect = { key: string } & (
  | { kind: 'plan' | 'explain' | 'compact'; retry: RetryActor }
  | { kind: 'execute' | 'reconcile'; call: CallActor }
);

function modelCallOf(loop: LoopActor): 'plan' | 'explain' {
  return stateOf(loop) === 'planner.asking' ? 'plan' : 'explain';
}

export function effectsOf(tree: Tree): Effect[] {
  const { loop, session, runId } = tree;
  if (!loop) return [];
  const effects: Effect[] = [];
  const retry = retryOf(session) ?? retryOf(loop);
  if (retry?.getSnapshot().hasTag('inFlight')) {
    const kind = retryOf(session) ? 'compact' : modelCallOf(loop);
    const { requests } = loop.getSnapshot().context;
    const { attempt } = retry.getSnapshot().context;
    effects.push({ kind, key: `${kind} ${runId} ${requests} ${attempt}`, retry });
  }
  for (const call of tree.calls) {
    const snapshot = call.getSnapshot();
    const { id, attempt, checks } = snapshot.context;
    if (snapshot.hasTag('inFlight')) effects.push({ kind: 'execute', key: `execute ${id} ${attempt}`, call });
    if (stateOf(call) === 'running.inDoubt.reconciling') {
      effects.push({ kind: 'reconcile', key: `reconcile ${id} ${checks}`, call });
    }
  }
  return effects;
}

export type Deadline = { at: number } & (
  | { reason: 'retry'; actor: RetryActor }
  | { reason: 'approval'; actor: ApprovalActor }
  | { reason: 'reconcile'; actor: CallActor }
);

/** Earliest first. */
export function deadlinesOf(tree: Tree): Deadline[] {
  const deadlines: Deadline[] = [];
  const retry = retryOf(tree.session) ?? (tree.loop && retryOf(tree.loop));
  if (retry && stateOf(retry) === 'retrying.waiting') {
    deadlines.push({ reason: 'retry', actor: retry, at: retry.getSnapshot().context.retryAt });
  }
  for (const call of tree.calls) {
    const approval = approvalOf(call);
    if (approval && stateOf(approval) === 'waiting') {
      deadlines.push({ reason: 'approval', actor: approval, at: approval.getSnapshot().context.expiresAt });
    } else if (stateOf(call) === 'running.inDoubt.settling') {
      deadlines.push({ reason: 'reconcile', actor: call, at: timesOutAt(call.getSnapshot().context) });
    }
  }
  return deadlines.sort((a, b) => a.at - b.at);
}

export function isHeldAsUnknown(call: CallActor): boolean {
  return stateOf(call) === 'running.inDoubt.unknown';
}

/** Of a run that has not ended. */
export function statusOf(tree: Tree, runId: string): RunStatus {
  if (runId !== tree.runId) return 'queued';
  const state = tree.loop && stateOf(tree.loop);
  if (state === 'paused') return 'paused';
  return state === 'approval' || tree.calls.some(isHeldAsUnknown) ? 'waiting' : 'running';
}
