// The Planner's own actions. Each is answered at once, in the commit of the reply that holds it.
import { applyPlan, listOpen } from '../../guardrails/goals.ts';
import { missingPerspectives } from '../../guardrails/reflect.ts';
import type { JsonObject } from '../../guardrails/types.ts';
import { bodyOf, textOf } from '../../harness/tools/evidence.ts';
import type { ControlInput, ControlName } from '../../harness/planner/controls.ts';
import { findTools } from '../../harness/planner/find-tools.ts';
import { readEvidence } from '../../harness/planner/read-evidence.ts';
import type { Transaction } from '../kernel/transaction.ts';
import { readJournal } from '../journal/chunks.ts';

export interface Acknowledgement {
  text: string;
  /** An answer or a question that the action carries. */
  carried?: { kind: 'answer' | 'question'; text: string };
  reflected?: true;
  /** The model asked for something, and has yet to read it. */
  awaitsReading?: true;
  found?: string[];
}

type Handled = Exclude<ControlName, 'retrieve'>;
type Handlers = {
  [Name in Handled]: (
    tx: Transaction,
    input: ControlInput<Name>,
  ) => Acknowledgement | Promise<Acknowledgement>;
};

function carrying(answer: string | undefined): Pick<Acknowledgement, 'carried'> {
  return answer?.trim() ? { carried: { kind: 'answer', text: answer } } : {};
}

const HANDLERS: Handlers = {
  think(tx, card) {
    const missing = missingPerspectives(card);
    tx.write({ type: 'think', ...card, missingPerspectives: missing });
    return {
      text: missing.length > 0 ? `Noted. Perspectives that you left out: ${missing.join(', ')}.` : 'Noted.',
    };
  },

  reflect(tx, { answer, ...card }) {
    tx.write({ type: 'reflect', ...card });
    return { text: 'Noted.', reflected: true, ...carrying(answer) };
  },

  plan(tx, card) {
    // The model may have picked, for a goal of its own, the id that a steer took meanwhile.
    const taken = tx.run.unseenGoals.filter((unseen) => card.goals.some(({ id }) => id === unseen));
    const updates = card.goals.filter(({ id }) => !taken.includes(id));
    const { goals, refusals } = applyPlan(tx.run.goals, updates, (id) => tx.view.evidence.get(id));
    for (const id of taken)
      refusals.push(`Goal "${id}" was not changed: the user has just added one with that id.`);
    tx.write({ type: 'goals', goals });
    const open = listOpen(goals);
    return {
      text: [...refusals, open ? `Still open:\n${open}` : 'No goal is open.'].join('\n'),
      ...carrying(card.answer),
    };
  },

  ask_user: (_tx, { question }) => ({ text: 'Noted.', carried: { kind: 'question', text: question } }),

  async find_tools({ agent: { registry, limits } }, { query }) {
    return { ...(await findTools(registry, query, limits.exposedTools)), awaitsReading: true };
  },

  async read_evidence(tx, input) {
    const whole = await storedOutput(tx, input.id);
    return { text: readEvidence(whole, input, tx.services.limits.shownChars), awaitsReading: true };
  },
};

/** `input` has passed the control's own schema. */
export function acknowledge(
  tx: Transaction,
  control: Handled,
  input: JsonObject,
): Acknowledgement | Promise<Acknowledgement> {
  return HANDLERS[control](tx, input as never);
}

/** A view keeps only what the model saw of a result. The rest is read back from the journal. */
async function storedOutput(
  { view, services, state }: Transaction,
  evidenceId: string,
): Promise<string | undefined> {
  const entryId = view.evidence.get(evidenceId)?.entryId;
  if (entryId === undefined) return undefined;
  for await (const [record] of readJournal(services.store, state.key.id, entryId - 1, 1)) {
    const entry = record?.entry;
    if (entry?.type === 'call.ended') {
      return entry.output === undefined
        ? (entry.error ?? entry.summary)
        : bodyOf(entry.output, entry.own?.textField);
    }
    return entry?.type === 'run.corrected' ? textOf(entry.output) : undefined;
  }
  return undefined;
}
