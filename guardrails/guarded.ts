import type { Goal, GuardReason, ReceiptLine } from './types.ts';
import { abridge, clip } from './wording.ts';

const LISTED = 10;

const WHY: Record<GuardReason, string> = {
  policy_denied: 'a rule denied a call',
  budget_exhausted: 'the daily budget does not allow the next call',
  recovery_exhausted: 'too many steps in a row failed',
  step_limit: 'it reached its step limit',
  token_limit: 'it reached its token limit',
  cost_limit: 'it reached its cost limit',
  no_progress: 'the same call kept giving the same result',
  goals_open: 'the agent kept answering with goals still open',
  reflection_missing: 'the agent did not check the result of its changes',
  evaluation_failed: 'the answer kept failing its checks',
  goal_dropped: 'the agent gave up a goal that it was set',
};

const CHANGES = ['Changed', 'May have changed', 'Only simulated', 'Not applied'] as const;

const UNMET = [
  ['open', 'Still open'],
  ['simulated', 'Goals only simulated'],
  ['dropped', 'Dropped'],
] as const;

/** Detent's own account of a guarded answer: why the run stopped, what changed and what is left. */
export function guardedFacts(facts: {
  reason: GuardReason;
  detail?: string;
  goals: readonly Goal[];
  receipt: readonly ReceiptLine[];
}): string {
  const detail = facts.detail ? ` ${clip(facts.detail, 500)}` : '';
  const why = `The run stopped because ${WHY[facts.reason]}.${detail}`;
  return `${why}\n${describeProgress(facts)}`;
}

/** What a run has changed so far, and which of its goals are not met. */
export function describeProgress(run: { goals: readonly Goal[]; receipt: readonly ReceiptLine[] }): string {
  return [...changeLines(run.receipt), ...goalLines(run.goals)].join('\n');
}

function changeOf({ outcome, mayHaveApplied }: ReceiptLine): (typeof CHANGES)[number] {
  if (outcome === 'succeeded') return 'Changed';
  if (outcome === 'simulated') return 'Only simulated';
  const isInDoubt = mayHaveApplied || ['unknown', 'timed_out', 'pending'].includes(outcome);
  return isInDoubt ? 'May have changed' : 'Not applied';
}

function changeLines(receipt: readonly ReceiptLine[]): string[] {
  const changes = new Set(receipt.map(changeOf));
  const lines = CHANGES.filter((change) => changes.has(change)).map((change) => {
    return `${change}: ${tally(receipt.filter((line) => changeOf(line) === change))}.`;
  });
  return changes.has('Changed') || changes.has('May have changed')
    ? lines
    : ['Nothing was changed.', ...lines];
}

function tally(lines: readonly ReceiptLine[]): string {
  const counts = new Map<string, number>();
  for (const { tool, outcome } of lines) {
    const isPlain = outcome === 'succeeded' || outcome === 'simulated';
    const label = clip(tool, 64) + (isPlain ? '' : ` (${outcome.replace('_', ' ')})`);
    counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  const listed = abridge([...counts], LISTED, ([label, count]) => (count > 1 ? `${label} ×${count}` : label));
  return listed.join(', ');
}

function goalLines(goals: readonly Goal[]): string[] {
  return UNMET.flatMap(([status, heading]) => {
    const unmet = goals.filter((goal) => goal.status === status);
    return unmet.length > 0 ? [`${heading}: ${abridge(unmet, LISTED, describeGoal).join('; ')}.`] : [];
  });
}

/** Only a dropped goal's reason is given: any other may claim a success that the facts deny. */
function describeGoal({ text, status, reason }: Goal): string {
  return `"${clip(text, 120)}"${status === 'dropped' && reason ? ` (${clip(reason, 120)})` : ''}`;
}
