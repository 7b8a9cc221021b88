import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { listOpen, MAX_GOALS } from '../../guardrails/goals.ts';
import type { Goal } from '../../guardrails/types.ts';
import { MAX_CRASHES } from '../../machines/agent-loop.ts';
import type { GoalInput } from '../api/inputs.ts';
import { type PromptPrefix, prefixFor } from './prompt-prefix.ts';
import { isCrowded } from './window.ts';
import type { Transaction } from '../kernel/transaction.ts';

/** Gives the next run of the queue its turn. */
export function beginRun(tx: Transaction): void {
  const { carriedGoals } = tx.view;
  const { id: sessionId, agent, tenant } = tx.state.key;
  tx.send(tx.tree.session, { type: 'begin' });
  const { input, goals = [] } = tx.run.submitted;
  // Whatever the run before this one had yet to hear.
  joinInbox(tx);
  tx.write({ type: 'run.started', agent, sessionId, tenant });
  tx.write({ type: 'message', role: 'user', kind: 'request', text: input });
  addGoals(tx, carriedGoals.slice(0, MAX_GOALS - goals.length), goals);
}

/** Adds a caller's goals to those given, and tells the model of the open ones that are new to the run. */
export function addGoals(tx: Transaction, existing: readonly Goal[], inputs: readonly GoalInput[]): void {
  if (existing.length + inputs.length > MAX_GOALS) {
    throw new DetentError(
      'too_large',
      `A run can have at most ${MAX_GOALS} goals, and this one has ${existing.length}.`,
    );
  }
  const goals = [...existing];
  for (const input of inputs) {
    let number = goals.length + 1;
    while (goals.some(({ id }) => id === `g${number}`)) number++;
    const evidenceBefore = tx.view.evidence.size;
    const given = typeof input === 'string' ? { text: input } : { ...input, evidenceBefore };
    goals.push({ id: `g${number}`, ...given, status: 'open', evidence: [], source: 'caller' });
  }
  if (goals.length === 0) return;
  const reminder = remindOf(goals.slice(tx.run.goals.length));
  tx.write({ type: 'goals', goals });
  if (reminder) tx.write({ type: 'noted', text: reminder });
}

/** It names no tool, since a process that does not know the agent may write it. The instructions say which. */
export function remindOf(goals: readonly Goal[]): string {
  const open = listOpen(goals);
  return open && `Close each of these goals before you answer.\n${open}`;
}

export function joinInbox(tx: Transaction): void {
  if (tx.view.transcript.inbox.length > 0) tx.write({ type: 'joined' });
}

/** Matches capabilities and builds the exposure. Fails the run if the agent's instructions do. */
async function brief(tx: Transaction): Promise<PromptPrefix | undefined> {
  try {
    return await prefixFor(tx.agent, tx.state, tx.run);
  } catch (error) {
    tx.fail('model_request', messageOf(error));
    return undefined;
  }
}

export async function prepareContext(tx: Transaction): Promise<void> {
  const { limits, retry } = tx.agent;
  const { steps, recoveries, tokens } = limits;
  // A frozen call goes straight to Policy, and needs nothing that the Planner would.
  if (tx.tree.calls.length === 0 && !(await brief(tx))) return;
  tx.send(tx.loop, {
    type: 'prepared',
    limits: { steps, recoveries, tokens, retry: { ...retry, crashes: MAX_CRASHES } },
  });
}

/** Completes the next prompt, and tells the loop how large it and the run have grown. */
export async function measurePrompt(tx: Transaction): Promise<void> {
  joinInbox(tx);
  const prefix = await brief(tx);
  if (!prefix) return;
  const { id: runId, usage } = tx.run;
  const crowded = isCrowded({
    agent: tx.agent,
    transcript: tx.view.transcript,
    runId,
    prefixTokens: prefix.tokens,
  });
  tx.send(tx.loop, { type: 'measured', tokensUsed: usage.inputTokens + usage.outputTokens, crowded });
}

export function startSearch(tx: Transaction): void {
  const timeoutMs = tx.services.limits.toolTimeoutMs;
  tx.send(tx.loop, { type: 'search', dispatch: { at: tx.now(), timeoutMs, tier: 'low' } });
}
