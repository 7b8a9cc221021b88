import { z } from 'zod';
import type { Goal, Outcome } from './types.ts';
import { clip } from './wording.ts';

export const MAX_GOALS = 100;

export const planCard = z.object({
  goals: z.array(
    z.object({
      id: z.string().min(1).max(100),
      text: z.string().min(1),
      status: z.enum(['open', 'covered', 'answered', 'dropped']),
      evidence: z.array(z.string()).optional(),
      reason: z.string().optional(),
    }),
  ),
  answer: z.string().optional(),
});
export type PlanCard = z.infer<typeof planCard>;

type Update = PlanCard['goals'][number];
type EvidenceOf = (id: string) => { tool: string; outcome: Outcome } | undefined;
/** `next` is absent when the goal stays as it was. */
type Change = { next?: Goal; refusal?: string };

/** Models copy an id as they saw it: `[e3]`. */
function withoutBrackets(id: string): string {
  return id.replace(/^\[(e\d+)\]$/, '$1');
}

/** The ids of all the evidence that these goals cite. */
export function citedIn(goals: readonly { evidence?: readonly string[] }[]): Set<string> {
  return new Set(goals.flatMap(({ evidence = [] }) => evidence.map(withoutBrackets)));
}

/** The goals after a `plan`, and a sentence for the model on each update that did not get its way. */
export function applyPlan(
  goals: readonly Goal[],
  updates: PlanCard['goals'],
  evidenceOf: EvidenceOf,
): { goals: Goal[]; refusals: string[] } {
  const byId = new Map(goals.map((goal) => [goal.id, goal]));
  const refusals: string[] = [];
  let surplus = 0;
  for (const update of updates) {
    const { id, text } = update;
    if (!byId.has(id) && byId.size >= MAX_GOALS) {
      surplus += 1;
      continue;
    }
    const goal = byId.get(id) ?? { id, text, status: 'open', evidence: [], source: 'planner' };
    const { next, refusal } = change(goal, update, evidenceOf);
    byId.set(id, next ?? goal);
    if (refusal) refusals.push(`Goal "${id}" ${refusal}`);
  }
  if (surplus > 0) refusals.push(`There can be at most ${MAX_GOALS} goals, so ${surplus} were not added.`);
  return { goals: [...byId.values()], refusals };
}

function change(goal: Goal, update: Update, evidenceOf: EvidenceOf): Change {
  const { reason: earlier, ...kept } = goal;
  // Models paraphrase. The caller's words stand, and the rest of the update still counts.
  const text = goal.source === 'caller' ? goal.text : update.text;
  // Models repeat the whole list, often without the reasons that they gave before.
  const reason = update.reason?.trim() || (update.status === goal.status ? earlier : undefined);
  const next: Goal = { ...kept, text, status: update.status, evidence: [], ...(reason && { reason }) };
  switch (update.status) {
    case 'open':
      return { next };
    case 'dropped':
      return reason ? { next } : { refusal: 'cannot be dropped without a reason.' };
    case 'answered':
      if (goal.requires) {
        return { refusal: `cannot be met by an answer: it needs a succeeded call of ${goal.requires}.` };
      }
      return goal.status === 'simulated' ? { refusal: 'was only simulated, and stays so.' } : { next };
    case 'covered': {
      // Results show their id as [e3], and models copy that.
      const evidence = update.evidence?.map(withoutBrackets) ?? goal.evidence;
      return cover({ ...next, evidence: [...new Set(evidence)] }, evidenceOf);
    }
  }
}

function cover(goal: Goal, evidenceOf: EvidenceOf): Change {
  const refuse = (why: string): Change => ({ refusal: `is not covered: ${why}.` });
  if (goal.evidence.length === 0) return refuse('give the id of a succeeded result as its evidence');

  let simulated: string | undefined;
  let hasRequired = goal.requires === undefined;
  for (const id of goal.evidence) {
    const evidence = evidenceOf(id);
    if (!evidence) return refuse(`there is no evidence "${clip(id, 40)}"`);
    if (evidence.outcome === 'simulated') {
      simulated = id;
    } else if (evidence.outcome !== 'succeeded') {
      return refuse(`the outcome of ${id} is ${evidence.outcome}, and only succeeded evidence counts`);
    }
    hasRequired ||= evidence.tool === goal.requires && Number(id.slice(1)) > (goal.evidenceBefore ?? 0);
  }
  if (!hasRequired)
    return refuse(`it needs evidence from a succeeded call of ${goal.requires}, made since it was set`);
  if (!simulated) return { next: goal };
  return {
    ...refuse(
      `${simulated} was only simulated. It needs no more work, but tell the user that it was not done`,
    ),
    next: { ...goal, status: 'simulated' },
  };
}

/** The open goals, a line each, for the model to read. */
export function listOpen(goals: readonly Goal[]): string {
  return goals
    .filter(({ status }) => status === 'open')
    .map(
      ({ id, text, requires }) =>
        `- ${id}: ${text}${requires ? ` (needs a succeeded call of ${requires})` : ''}`,
    )
    .join('\n');
}

/** The ids of the open goals that the caller added between two lists. */
export function addedByCaller(before: readonly Goal[], after: readonly Goal[]): string[] {
  const known = new Set(before.map(({ id }) => id));
  return after
    .filter(({ id, source, status }) => source === 'caller' && status === 'open' && !known.has(id))
    .map(({ id }) => id);
}

/** The caller asked for it and the Planner gave it up, so the answer will be guarded. */
export function isDroppedOnCaller({ status, source }: Goal): boolean {
  return status === 'dropped' && source === 'caller';
}
