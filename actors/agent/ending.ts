// Generate, Evaluate, and the record of how a run ended.
import { type Evaluation, evaluate } from '../../guardrails/evaluate.ts';
import { guardedFacts } from '../../guardrails/guarded.ts';
import type { GuardReason } from '../../guardrails/types.ts';
import type { LoopEnding } from '../../machines/agent-loop-types.ts';
import type { Ending } from '../api/events.ts';
import type { Transaction } from '../kernel/transaction.ts';
import { joinInbox } from './prepare.ts';

const EXPLAIN =
  'Tell the user in a few plain sentences what was done, what was not, and what they can do next. ' +
  'Do not claim that the task is complete, and call no tool until they write again.';

const CANCELLED = 'The user cancelled that request. Do not go on with it unless they ask again.';

/** Evaluate's checks. Only a plain answer has to fit the agent's `output`. */
export function checkAnswer(
  { agent, view }: Transaction,
  kind: 'answer' | 'question' | 'guarded',
  text: string,
): Evaluation {
  const output = kind === 'answer' ? agent.definition.output : undefined;
  return evaluate(text, {
    hasEvidence: (id) => view.evidence.has(id),
    isTool: (name) => agent.registry.get(name) !== undefined,
    output,
  });
}

function factsOf({ run }: Transaction, reason: GuardReason): string {
  const details: Partial<Record<GuardReason, string>> = {
    policy_denied: run.refusal,
    budget_exhausted: run.refusal,
    recovery_exhausted: run.lastFailure && `The last failure was ${run.lastFailure}`,
  };
  return guardedFacts({ reason, detail: details[reason], goals: run.goals, receipt: run.receipt });
}

/** The Planner's text is adopted as it is. For a guarded answer, the model is told the facts to explain. */
export function draftAnswer(tx: Transaction): void {
  const { guardReason } = tx.loop.getSnapshot().context;
  if (guardReason) {
    tx.answer = undefined;
    const { protocol, output } = tx.agent.definition;
    const form = protocol === 'json' || output ? ' Write prose this time, not JSON.' : '';
    tx.write({ type: 'noted', text: `${factsOf(tx, guardReason)}\n\n${EXPLAIN}${form}` });
    joinInbox(tx);
  }
  tx.send(tx.loop, { type: 'drafted' });
}

export function evaluateAnswer(tx: Transaction): void {
  const { guardReason, answerKind = 'answer' } = tx.loop.getSnapshot().context;
  const text = tx.answer?.text ?? '';
  const evaluation = checkAnswer(tx, guardReason ? 'guarded' : answerKind, text);
  if (guardReason) {
    const facts = factsOf(tx, guardReason);
    tx.answer = { text: evaluation.ok ? `${text.trim()}\n\n${facts}` : facts };
  } else if (evaluation.ok) {
    tx.answer = { text, object: evaluation.object };
  }
  tx.send(tx.loop, { type: 'evaluated', passed: evaluation.ok });
}

function toEnding({ answer }: Transaction, ending: LoopEnding): Ending {
  switch (ending.status) {
    case 'completed':
      return { ...ending, finishReason: 'stop', output: answer?.text, object: answer?.object };
    case 'failed':
      return { ...ending, finishReason: 'error' };
    case 'cancelled':
      return { ...ending, finishReason: 'cancelled' };
  }
}

export function closeRun(tx: Transaction): void {
  const { session } = tx.tree;
  const ending = toEnding(tx, session.getSnapshot().context.ending ?? { status: 'cancelled' });
  if (ending.outputKind) {
    tx.write({ type: 'message', role: 'assistant', kind: ending.outputKind, text: ending.output ?? '' });
  }
  // Its request stays in the history, where it would read as work still to do.
  if (ending.status === 'cancelled') tx.write({ type: 'noted', text: CANCELLED });
  tx.write({ type: 'run.ended', ...ending });
  tx.answer = undefined;
  tx.send(session, { type: 'closed' });
}
