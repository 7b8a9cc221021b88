// What a person's start, pause, resume and cancel do to a session. A refusal is a `DetentError`.
import { DetentError } from '../../guardrails/errors.ts';
import { digestOf } from '../environment.ts';
import { stageFile } from '../journal/files.ts';
import { activeRun, findLoop, type LoopActor, loopOf, sessionOf } from './active-run.ts';
import { recordHooks } from './hooks.ts';
import { sessionOfAncestor } from './family.ts';
import type { MessageOf } from './messages.ts';
import { decodeRow, findRow } from './rows.ts';
import type { Profile, Transaction } from './services.ts';

/** Opens the session if need be, and queues the run. */
export async function startRun(tx: Transaction, start: MessageOf<'start'>): Promise<void> {
  const { runId, input, goals, digest, context, contextDigest, onBusy, by, labels } = start;
  // Checked inside the transaction, which is tried again if another start takes the id first.
  if (start.mayBeRepeat && (await isRepeat(tx, start))) return;
  const session = sessionOf(tx.tree);
  const isNew = session.getSnapshot().can({ type: 'open' });
  const parent = start.ancestors?.at(-1);
  // A child's ids follow from its call's, so a caller may have taken them. Nobody would hear of a refusal.
  if (parent && (!isNew || (await isTakenElsewhere(tx, runId)))) {
    const error = `The child's id, "${runId}", or that of its session, is taken.`;
    return tx.post(sessionOfAncestor(parent, start.tenant), {
      type: 'unstarted',
      runId: parent.runId,
      callId: parent.callId,
      error,
    });
  }
  if (isNew) {
    tx.send(session, { type: 'open' }, runId);
    tx.updateProfile({ context, contextDigest, ancestors: start.ancestors, parentSpan: start.parentSpan });
  }
  checkSession(tx, start);
  if (start.history && !isNew) {
    throw new DetentError(
      'conflict',
      `Session "${tx.state.key.id}" exists, and history is only for a new one. Leave history out, or use a new session.`,
    );
  }
  for (const message of start.history ?? []) tx.write({ type: 'imported', ...message }, '');
  recordHooks(tx);
  const loop = findLoop(tx.tree);
  if (onBusy === 'interrupt' && loop) tx.trySend(loop, { type: 'cancel' });
  const files = start.files?.map((file) => stageFile(tx.staged.blobs, file));
  tx.write({ type: 'submitted', input, files, goals, digest, by, labels }, runId);
  if (start.cautions) tx.write({ type: 'cautioned', ...start.cautions }, runId);
  if (start.untrusted) tx.write({ type: 'tainted', source: start.untrusted }, runId);
  tx.send(session, { type: 'submit', runId, urgent: onBusy === 'interrupt' }, runId);
}

async function isTakenElsewhere({ services, state }: Transaction, runId: string): Promise<boolean> {
  const stored = await services.store.run(runId);
  return stored !== undefined && decodeRow(stored).run.sessionId !== state.key.id;
}

async function isRepeat(
  { services, view }: Transaction,
  { runId, digest }: MessageOf<'start'>,
): Promise<boolean> {
  const stored = await services.store.run(runId);
  const earlier = stored ? decodeRow(stored).digest : view.runs.get(runId)?.submitted.digest;
  if (earlier === undefined || earlier === digest) return earlier !== undefined;
  throw new DetentError(
    'conflict',
    `The run id "${runId}" is taken by a run with another input or other options. Use a new id.`,
  );
}

function hasContextOf(profile: Profile, { context, contextDigest }: MessageOf<'start'>): boolean {
  if (context === undefined || digestOf(context) === digestOf(profile.context ?? null)) return true;
  return contextDigest !== undefined && contextDigest === profile.contextDigest;
}

function checkSession({ state, tree, services }: Transaction, wanted: MessageOf<'start'>): void {
  const { key, profile } = state;
  const { status, context } = sessionOf(tree).getSnapshot();
  const refuse = (why: string): never => {
    throw new DetentError('conflict', `Session "${key.id}" ${why}`);
  };
  // First, so that one tenant learns nothing more of another's session.
  if (wanted.tenant !== undefined && wanted.tenant !== key.tenant) refuse('is taken. Use another id.');
  if (wanted.agent !== key.agent) refuse(`belongs to agent "${key.agent}". Use a new session.`);
  if (!hasContextOf(profile, wanted)) {
    refuse('has another context, which is fixed when it opens. Leave context out, or use a new session.');
  }
  if (profile.ancestors && !wanted.ancestors) refuse('belongs to a child run. Use a new session.');
  if (status === 'done') refuse('has ended. Use a new session.');
  if (wanted.onBusy === 'reject' && context.runId !== undefined) {
    refuse(`is busy with run "${context.runId}". Wait for it, or start with onBusy 'queue' or 'interrupt'.`);
  }
  const { queuedRuns } = services.limits;
  if (context.queue.length >= queuedRuns) {
    throw new DetentError(
      'too_large',
      `Session "${key.id}" has ${queuedRuns} runs queued, which is the limit. ` +
        'Wait for some, or raise limits.queuedRuns.',
    );
  }
}

/** The loop of that run, which must be the active one. `done` completes the refusal, as in "cannot be paused". */
export function loopOfActive(tx: Transaction, runId: string, done: string): LoopActor {
  if (tx.tree.work.runId === runId) return loopOf(tx);
  const run = tx.view.runs.get(runId);
  const why = run && !run.ended ? 'is still queued' : 'has ended';
  throw new DetentError('conflict', `Run "${runId}" ${why}, so it cannot be ${done}.`);
}

export function pauseRun(tx: Transaction, { runId }: MessageOf<'pause'>): void {
  const loop = loopOfActive(tx, runId, 'paused');
  if (!loop.getSnapshot().context.pausing) tx.send(loop, { type: 'pause' });
}

export function resumeRun(tx: Transaction, { runId }: MessageOf<'resume'>): void {
  if (tx.trySend(loopOfActive(tx, runId, 'resumed'), { type: 'resume' })) return;
  throw new DetentError('conflict', `Run "${runId}" is not paused.`);
}

export async function cancelRun(tx: Transaction, { runId }: MessageOf<'cancel'>): Promise<void> {
  if (tx.tree.work.runId === runId) {
    if (tx.trySend(loopOf(tx), { type: 'cancel' })) return;
    throw new DetentError('conflict', `Run "${runId}" is already ending, so it cannot be cancelled.`);
  }
  if (tx.trySend(sessionOf(tx.tree), { type: 'withdraw', runId }, runId)) {
    return tx.write({ type: 'run.ended', status: 'cancelled', finishReason: 'cancelled' }, runId);
  }
  const { status } = tx.view.runs.get(runId)?.ended?.entry ?? (await findRow(tx.services, runId)).run;
  if (status === 'cancelled') return;
  throw new DetentError('conflict', `Run "${runId}" has already ${status}, so it cannot be cancelled.`);
}

/** The loop passes through its pause again whenever a call ends during one, and that is no news. */
export function recordPause(tx: Transaction, { type }: { type: 'run.paused' | 'run.resumed' }): void {
  if ((type === 'run.paused') !== (activeRun(tx).isPaused ?? false)) tx.write({ type });
}
