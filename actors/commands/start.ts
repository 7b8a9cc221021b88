import { DetentError } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { checked, type StartOptions, startOptions } from '../api/inputs.ts';
import { checkedJson, checkSize } from '../api/limits.ts';
import { digestOf } from '../environment.ts';
import type { Transaction } from '../kernel/transaction.ts';
import type { Host } from '../kernel/worker.ts';
import { decodeRow } from '../runs/rows.ts';
import { agentNamed, type Services } from '../runs/services.ts';
import { newState } from '../kernel/state.ts';
import { stateOf } from '../kernel/tree.ts';
import { cancelActiveRun, checkRequired } from './control.ts';

/** Stores a run, in a new session or at the end of one's queue, and gives its id. */
export async function startRun(
  host: Host,
  agent: string,
  input: string,
  given: StartOptions = {},
): Promise<string> {
  const { services } = host;
  const { env, limits } = services;
  const compiled = agentNamed(services, agent);
  if (typeof input !== 'string' || input.trim() === '') {
    throw new DetentError(
      'invalid_input',
      'The input must be text, and not empty. Say what the agent should do.',
    );
  }
  checkSize(input, 'The input', limits, 'inputBytes');
  const options = checked(startOptions, given, 'options');
  const { tenant, goals = [], onBusy = 'queue' } = options;
  checkRequired(compiled, goals);
  const context =
    options.context === undefined
      ? undefined
      : checkedJson(options.context, 'The context', limits, 'inputBytes');
  const digest = digestOf({
    agent,
    input,
    sessionId: options.sessionId,
    tenant,
    context,
    goals,
    onBusy,
  } as Json);
  const runId = options.id ?? `run_${env.id()}`;
  const sessionId = options.sessionId ?? `ses_${env.id()}`;

  const submit = async (tx: Transaction): Promise<void> => {
    // Asked inside the change, which runs again if another start took the id first.
    if (options.id !== undefined && (await isRepeat(services, runId, digest))) return;
    const { session } = tx.tree;
    checkSession(tx, { agent, tenant, context, onBusy });
    if (stateOf(session) === 'initializing') tx.send(session, { type: 'open' }, runId);
    if (onBusy === 'interrupt' && tx.tree.loop) cancelActiveRun(tx);
    tx.write({ type: 'submitted', input, goals: options.goals, digest }, runId);
    tx.send(session, { type: 'submit', runId, urgent: onBusy === 'interrupt' }, runId);
  };
  await host.command(sessionId, submit, () => newState(services, { id: sessionId, agent, tenant }, context));
  return runId;
}

async function isRepeat({ store }: Services, runId: string, digest: string): Promise<boolean> {
  const stored = await store.run(runId);
  if (!stored) return false;
  if (decodeRow(stored).digest === digest) return true;
  throw new DetentError(
    'conflict',
    `The run id "${runId}" is taken by a run with another input or other options. Use a new id.`,
  );
}

function checkSession(
  { state, tree, services }: Transaction,
  wanted: StartOptions & { agent: string; context?: Json },
): void {
  const { key, profile } = state;
  const refuse = (why: string): never => {
    throw new DetentError('conflict', `Session "${key.id}" ${why}`);
  };
  // First, so that one tenant learns nothing more of another's session.
  if (wanted.tenant !== undefined && wanted.tenant !== key.tenant) refuse('is taken. Use another id.');
  if (wanted.agent !== key.agent) refuse(`belongs to agent "${key.agent}". Use a new session.`);
  if (wanted.context !== undefined && digestOf(wanted.context) !== digestOf(profile.context ?? null)) {
    refuse('has another context, which is fixed when it opens. Leave context out, or use a new session.');
  }
  if (stateOf(tree.session) === 'ended') refuse('has ended. Use a new session.');
  if (wanted.onBusy === 'reject' && tree.runId !== undefined) {
    refuse(`is busy with run "${tree.runId}". Wait for it, or start with onBusy 'queue' or 'interrupt'.`);
  }
  const { queuedRuns } = services.limits;
  if (tree.session.getSnapshot().context.queue.length >= queuedRuns) {
    throw new DetentError(
      'too_large',
      `Session "${key.id}" has ${queuedRuns} runs queued, which is the limit. ` +
        'Wait for some, or raise limits.queuedRuns.',
    );
  }
}
