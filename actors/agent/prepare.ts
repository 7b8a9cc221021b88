import { DetentError } from '../../guardrails/errors.ts';
import { listOpen, MAX_GOALS } from '../../guardrails/goals.ts';
import type { Goal } from '../../guardrails/types.ts';
import { MAX_CRASHES } from '../../machines/agent-loop.ts';
import type { GoalInput } from '../api/inputs.ts';
import { callsIn } from '../calls/call.ts';
import { judgeCalls } from '../calls/policy.ts';
import { activeRun, agentOf, type LoopActor, loopOf, sessionOf } from '../runs/active-run.ts';
import { loopOfActive } from '../runs/commands.ts';
import type { MessageOf } from '../runs/messages.ts';
import { prefixTokensOf } from './prompt-prefix.ts';
import { transcriptOf } from './transcript.ts';
import { isCrowded } from './window.ts';
import type { Transaction } from '../runs/services.ts';

/** Gives the next run of the queue its turn. */
export function beginRun(tx: Transaction): void {
  const { carriedGoals } = tx.view;
  const { id: sessionId, agent, tenant } = tx.state.key;
  tx.send(sessionOf(tx.tree), { type: 'begin' });
  const { input, files, goals = [] } = activeRun(tx).submitted;
  // Whatever the run before this one had yet to hear. Unlike `joinInbox`, this needs no transcript.
  tx.write({ type: 'joined' });
  tx.write({ type: 'run.started', agent, sessionId, tenant });
  tx.write({ type: 'message', role: 'user', kind: 'request', text: input, ...(files && { files }) });
  addGoals(tx, carriedGoals.slice(0, MAX_GOALS - goals.length), goals);
}

export function steerRun(tx: Transaction, { runId, message, goals }: MessageOf<'steer'>): void {
  if (!tx.trySend(loopOfActive(tx, runId, 'steered'), { type: 'steer' })) {
    throw new DetentError('conflict', `Run "${runId}" is already ending. Start another run in its session.`);
  }
  if (message?.trim()) tx.write({ type: 'message', role: 'user', kind: 'steer', text: message });
  if (goals.length > 0) addGoals(tx, activeRun(tx).goals, goals);
}

/** Adds a caller's goals to those given, and tells the model of the open ones that are new to the run. */
function addGoals(tx: Transaction, existing: readonly Goal[], inputs: readonly GoalInput[]): void {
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
    const evidenceBefore = tx.view.evidenceCount;
    const given = typeof input === 'string' ? { text: input } : { ...input, evidenceBefore };
    goals.push({ id: `g${number}`, ...given, status: 'open', evidence: [], source: 'caller' });
  }
  if (goals.length === 0) return;
  const reminder = remindOf(goals.slice(activeRun(tx).goals.length));
  tx.write({ type: 'goals', goals });
  if (reminder) tx.write({ type: 'noted', text: reminder });
}

/** It names no tool, since a process that does not know the agent may write it. The instructions say which. */
export function remindOf(goals: readonly Goal[]): string {
  const open = listOpen(goals);
  return open && `Close each of these goals before you answer.\n${open}`;
}

export async function joinInbox(tx: Transaction): Promise<void> {
  if ((await transcriptOf(tx)).inbox.length > 0) tx.write({ type: 'joined' });
}

export function prepareContext(tx: Transaction, loop: LoopActor): void {
  const { limits, retry } = agentOf(tx);
  const { steps, recoveries, tokens, usd } = limits;
  tx.send(loop, {
    type: 'prepared',
    limits: { steps, recoveries, tokens, usd, retry: { ...retry, crashes: MAX_CRASHES } },
  });
}

/** Completes the next prompt, and tells the loop how large it and the run have grown. */
export async function measurePrompt(tx: Transaction, loop: LoopActor): Promise<void> {
  await joinInbox(tx);
  const { id: runId, usage } = activeRun(tx);
  const [transcript, prefixTokens] = [await transcriptOf(tx), await prefixTokensOf(tx)];
  const crowded = isCrowded({ agent: agentOf(tx), transcript, runId, prefixTokens });
  const tokensUsed = usage.inputTokens + usage.outputTokens;
  if (agentOf(tx).limits.usd !== undefined) warnOfUnpriced(tx);
  tx.send(loop, { type: 'measured', tokensUsed, usdUsed: usage.usd, crowded });
}

/** `createRuntime` cannot check a child that a plugin brings, or the model of an earlier deploy. */
function warnOfUnpriced(tx: Transaction): void {
  const { id: runId, usage } = activeRun(tx);
  const models = Object.keys(usage.models).filter((name) => usage.models[name]?.usd === undefined);
  if (models.length === 0) return;
  tx.services.logger.warn({ runId, models }, 'limits.usd leaves out what models without prices have used.');
}

/** Puts the open calls of the latest reply before Policy. A search of the agent's knowledge needs no verdict. */
export async function judgeReply(tx: Transaction, loop: LoopActor): Promise<void> {
  const calls = callsIn(tx.tree).filter((call) => !call.getSnapshot().context.retrieval);
  const verdicts = await judgeCalls(tx, calls);
  const writes = activeRun(tx).writes.map(({ id, ended, request, isEdited = false }) => {
    const outcome = ended?.outcome === 'pending' ? undefined : (ended?.own?.countsAs ?? ended?.outcome);
    return { id, outcome, asked: request !== undefined, edited: isEdited };
  });
  if (verdicts) tx.send(loop, { type: 'judged', verdicts, writes });
}

export function startSearch(tx: Transaction): void {
  const timeoutMs = tx.services.limits.toolTimeoutMs;
  tx.send(loopOf(tx), { type: 'search', dispatch: { at: tx.now(), timeoutMs, tier: 'low' } });
}
