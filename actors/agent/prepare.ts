import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { listOpen, MAX_GOALS } from '../../guardrails/goals.ts';
import type { Goal } from '../../guardrails/types.ts';
import { MAX_CRASHES } from '../../machines/agent-loop.ts';
import type { GoalInput } from '../api/inputs.ts';
import { type Briefing, briefingFor } from './prompt-prefix.ts';
import { isCrowded } from './window.ts';
import type { Draft } from '../kernel/transaction.ts';

/** Gives the next run of the queue its turn. */
export function beginRun(draft: Draft): void {
  const { carriedGoals } = draft.view;
  const { id: sessionId, agent, tenant } = draft.state.key;
  draft.send(draft.tree.session, { type: 'begin' });
  const { input, goals = [] } = draft.run.submitted;
  // Whatever the run before this one had yet to hear.
  joinInbox(draft);
  draft.write({ type: 'run.started', agent, sessionId, tenant });
  draft.write({ type: 'message', role: 'user', kind: 'request', text: input });
  addGoals(draft, carriedGoals.slice(0, MAX_GOALS - goals.length), goals);
}

/** Adds a caller's goals to those given, and tells the model of the open ones that are new to the run. */
export function addGoals(draft: Draft, existing: readonly Goal[], inputs: readonly GoalInput[]): void {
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
    const evidenceBefore = draft.view.evidence.size;
    const given = typeof input === 'string' ? { text: input } : { ...input, evidenceBefore };
    goals.push({ id: `g${number}`, ...given, status: 'open', evidence: [], source: 'caller' });
  }
  if (goals.length === 0) return;
  const reminder = remindOf(goals.slice(draft.run.goals.length));
  draft.write({ type: 'goals', goals });
  if (reminder) draft.write({ type: 'noted', text: reminder });
}

/** It names no tool, since a process that does not know the agent may write it. The instructions say which. */
export function remindOf(goals: readonly Goal[]): string {
  const open = listOpen(goals);
  return open && `Close each of these goals before you answer.\n${open}`;
}

export function joinInbox(draft: Draft): void {
  if (draft.view.transcript.inbox.length > 0) draft.write({ type: 'joined' });
}

/** Matches capabilities and builds the exposure. Fails the run if the agent's instructions do. */
async function brief(draft: Draft): Promise<Briefing | undefined> {
  try {
    return await briefingFor(draft.agent, draft.state, draft.run);
  } catch (error) {
    draft.fail('model_request', messageOf(error));
    return undefined;
  }
}

export async function prepareContext(draft: Draft): Promise<void> {
  const { limits, retry } = draft.agent;
  const { steps, recoveries, tokens } = limits;
  // A frozen call goes straight to Policy, and needs nothing that the Planner would.
  if (draft.tree.calls.length === 0 && !(await brief(draft))) return;
  draft.send(draft.loop, {
    type: 'prepared',
    limits: { steps, recoveries, tokens, retry: { ...retry, crashes: MAX_CRASHES } },
  });
}

/** Completes the next prompt, and tells the loop how large it and the run have grown. */
export async function measurePrompt(draft: Draft): Promise<void> {
  joinInbox(draft);
  const briefing = await brief(draft);
  if (!briefing) return;
  const { id: runId, usage } = draft.run;
  const crowded = isCrowded({
    agent: draft.agent,
    transcript: draft.view.transcript,
    runId,
    briefingTokens: briefing.tokens,
  });
  draft.send(draft.loop, { type: 'measured', tokensUsed: usage.inputTokens + usage.outputTokens, crowded });
}

export function startSearch(draft: Draft): void {
  const timeoutMs = draft.services.limits.toolTimeoutMs;
  draft.send(draft.loop, { type: 'search', dispatch: { at: draft.now(), timeoutMs, tier: 'low' } });
}
