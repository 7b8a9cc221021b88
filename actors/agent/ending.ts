// Generate, Evaluate, and the record of how a run ended.
import { activeRun, agentOf, loopOf, sessionOf } from '../runs/active-run.ts';
import { type Evaluation, evaluate } from '../../guardrails/evaluate.ts';
import { guardedFacts } from '../../guardrails/guarded.ts';
import type { GuardReason } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import { delimit, escapeImitations } from '../../harness/tools/delimiter.ts';
import type { LoopEnding } from '../../machines/agent-loop-types.ts';
import type { Ending } from '../api/events.ts';
import type { Transaction } from '../runs/services.ts';
import { joinInbox } from './prepare.ts';

const EXPLAIN =
  'Tell the user in a few plain sentences what was done, what was not, and what they can do next. ' +
  'Do not claim that the task is complete, and call no tool until they write again.';

const CANCELLED = 'The user cancelled that request. Do not go on with it unless they ask again.';

/** Evaluate's checks. Only a plain answer has to fit the agent's `output`. */
export function checkAnswer(
  tx: Transaction,
  kind: 'answer' | 'question' | 'guarded',
  text: string,
): Evaluation {
  const agent = agentOf(tx);
  const output = kind === 'answer' ? agent.output : undefined;
  return evaluate(text, {
    hasEvidence: (id) => /^e[1-9]\d*$/.test(id) && Number(id.slice(1)) <= tx.view.evidenceCount,
    isTool: (name) => agent.registry.get(name) !== undefined,
    output,
  });
}

/** `quote` marks a tool's own words, for a model. */
function factsOf(tx: Transaction, reason: GuardReason, quote = (text: string) => text): string {
  const run = activeRun(tx);
  const details: Partial<Record<GuardReason, string>> = {
    policy_denied: run.refusal,
    budget_exhausted: run.refusal,
    recovery_exhausted: run.lastFailure && `The last failure was ${quote(run.lastFailure)}`,
  };
  return guardedFacts({ reason, detail: details[reason], goals: run.goals, receipt: run.receipt });
}

/** The Planner's text is adopted as it is. For a guarded answer, the model is told the facts to explain. */
export async function draftAnswer(tx: Transaction): Promise<void> {
  const { guardReason } = loopOf(tx).getSnapshot().context;
  if (guardReason) {
    tx.write({ type: 'drafted', text: '' });
    const { protocol, output } = agentOf(tx).definition;
    const form = protocol === 'json' || output ? ' Write prose this time, not JSON.' : '';
    // Short enough that the facts, which are clipped, keep its closing tag.
    const facts = factsOf(tx, guardReason, (text) => delimit(clip(escapeImitations(text), 400)));
    tx.write({ type: 'noted', text: `${facts}\n\n${EXPLAIN}${form}` });
    await joinInbox(tx);
  }
  tx.send(loopOf(tx), { type: 'drafted' });
}

export function evaluateAnswer(tx: Transaction): void {
  const { guardReason, answerKind = 'answer' } = loopOf(tx).getSnapshot().context;
  const text = activeRun(tx).draft?.text ?? '';
  const evaluation = checkAnswer(tx, guardReason ? 'guarded' : answerKind, text);
  if (guardReason) {
    const facts = factsOf(tx, guardReason);
    tx.write({ type: 'drafted', text: evaluation.ok ? `${text.trim()}\n\n${facts}` : facts });
  } else if (evaluation.ok && evaluation.object !== undefined) {
    tx.write({ type: 'drafted', text, object: evaluation.object });
  }
  tx.send(loopOf(tx), { type: 'evaluated', passed: evaluation.ok });
}

function toEnding(tx: Transaction, ending: LoopEnding): Ending {
  const answer = activeRun(tx).draft;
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
  const session = sessionOf(tx.tree);
  const ending = toEnding(tx, session.getSnapshot().context.ending ?? { status: 'cancelled' });
  if (ending.outputKind) {
    tx.write({ type: 'message', role: 'assistant', kind: ending.outputKind, text: ending.output ?? '' });
  }
  // Its request stays in the history, where it would read as work still to do.
  if (ending.status === 'cancelled') tx.write({ type: 'noted', text: CANCELLED });
  tx.write({ type: 'run.ended', ...ending });
  tx.send(session, { type: 'closed' });
}
