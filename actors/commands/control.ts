// What a person can do to a run or a session, besides answering its requests.
import { DetentError } from '../../guardrails/errors.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import { checked, type GoalInput, type Steer, steer as steerSchema } from '../api/inputs.ts';
import { checkSize } from '../api/limits.ts';
import { addGoals } from '../agent/prepare.ts';
import type { Change } from '../kernel/program.ts';
import { noteLostModelCall } from '../agent/model.ts';
import type { Transaction } from '../kernel/transaction.ts';
import type { Host } from '../kernel/worker.ts';
import { effectsOf } from '../kernel/pending-work.ts';
import { loadState, noSuchSession, restore } from '../kernel/state.ts';
import { stateOf } from '../kernel/tree.ts';
import { findRow } from '../queries/runs.ts';
import { CorruptError } from '../stores/format.ts';
import { topic } from '../stores/topics.ts';

async function changeRun(host: Host, runId: string, change: Change): Promise<void> {
  const { run } = await findRow(host.services, runId);
  await host.command(run.sessionId, change);
}

function changeActiveRun(host: Host, runId: string, done: string, change: Change): Promise<void> {
  return changeRun(host, runId, (tx) => {
    if (tx.tree.runId === runId) return change(tx);
    const why = tx.view.runs.has(runId) ? 'is still queued' : 'has ended';
    throw new DetentError('conflict', `Run "${runId}" ${why}, so it cannot be ${done}.`);
  });
}

/** A process that does not know the agent cannot tell, and takes the goals on trust. */
export function checkRequired(agent: CompiledAgent | undefined, goals: GoalInput[]): void {
  const required = goals.flatMap((goal) => (typeof goal === 'string' ? [] : (goal.requires ?? [])));
  agent?.checkToolNames(required, 'for a goal to require');
}

export async function steerRun(host: Host, runId: string, given: Steer): Promise<void> {
  const { message, goals = [] } = checked(steerSchema, given, 'steer');
  if (!message?.trim() && goals.length === 0) {
    throw new DetentError('invalid_input', 'A steer needs a message, or goals.');
  }
  if (message) checkSize(message, 'The message', host.services.limits, 'inputBytes');
  await changeActiveRun(host, runId, 'steered', (tx) => {
    checkRequired(tx.services.agents.get(tx.state.key.agent), goals);
    if (!tx.trySend(tx.loop, { type: 'steer' })) {
      throw new DetentError(
        'conflict',
        `Run "${runId}" is already ending. Start another run in its session.`,
      );
    }
    if (message?.trim()) tx.write({ type: 'message', role: 'user', kind: 'steer', text: message });
    if (goals.length > 0) addGoals(tx, tx.run.goals, goals);
  });
}

export function pauseRun(host: Host, runId: string): Promise<void> {
  return changeActiveRun(host, runId, 'paused', (tx) => {
    if (!tx.loop.getSnapshot().context.pausing) tx.send(tx.loop, { type: 'pause' });
  });
}

export function resumeRun(host: Host, runId: string): Promise<void> {
  return changeActiveRun(host, runId, 'resumed', (tx) => {
    if (!tx.trySend(tx.loop, { type: 'resume' })) {
      throw new DetentError('conflict', `Run "${runId}" is not paused.`);
    }
  });
}

export function cancelActiveRun(tx: Transaction): void {
  if (effectsOf(tx.tree).some((effect) => 'retry' in effect)) noteLostModelCall(tx);
  tx.send(tx.loop, { type: 'cancel' });
}

export function cancelRun(host: Host, runId: string): Promise<void> {
  return changeRun(host, runId, async (tx) => {
    if (tx.tree.runId === runId) return cancelActiveRun(tx);
    if (tx.trySend(tx.tree.session, { type: 'withdraw', runId }, runId)) {
      return tx.write({ type: 'run.ended', status: 'cancelled', finishReason: 'cancelled' }, runId);
    }
    const { status } = (await findRow(host.services, runId)).run;
    if (status !== 'cancelled') {
      throw new DetentError('conflict', `Run "${runId}" has already ${status}, so it cannot be cancelled.`);
    }
  });
}

function stillBusy(sessionId: string, runId: string | undefined): DetentError {
  return new DetentError(
    'conflict',
    `Session "${sessionId}" has an unfinished run, "${runId}". Wait for it, or cancel it.`,
  );
}

export function endSession(host: Host, sessionId: string): Promise<void> {
  return host.command(sessionId, (tx) => {
    const { session, runId } = tx.tree;
    if (stateOf(session) !== 'ended' && !tx.trySend(session, { type: 'end' })) {
      throw stillBusy(sessionId, runId);
    }
  });
}

export async function deleteSession({ services }: Host, sessionId: string): Promise<void> {
  const { store } = services;
  for (;;) {
    const stored = await store.session(sessionId);
    if (!stored) throw noSuchSession(sessionId);
    let runId: string | undefined;
    try {
      const active = restore(stored).tree.runId;
      // A run whose journal cannot be read cannot be cancelled either, so it does not count.
      if (active !== undefined) await loadState(services, sessionId);
      runId = active;
    } catch (error) {
      // Deleting is the one thing that can be done with a corrupt session. A newer one is left alone.
      if (!(error instanceof CorruptError)) throw error;
    }
    if (runId !== undefined) throw stillBusy(sessionId, runId);
    if (await store.delete(stored, stored.version))
      return store.notifier.publish(topic.session(sessionId), sessionId);
  }
}
