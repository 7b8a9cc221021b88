// The Planner's own actions. Each is answered at once, in the commit of the reply that holds it.
import { CorruptError } from '../stores/format.ts';
import { applyPlan, citedIn, listOpen } from '../../guardrails/goals.ts';
import { missingPerspectives } from '../../guardrails/reflect.ts';
import type { JsonObject } from '../../guardrails/types.ts';
import { bodyOf } from '../../harness/tools/evidence.ts';
import type { ControlInput, ControlName } from '../../harness/planner/controls.ts';
import { findTools } from '../../harness/planner/find-tools.ts';
import { readEvidence } from '../../harness/planner/read-evidence.ts';
import type { Transaction } from '../runs/services.ts';
import type { EntryOf } from '../journal/entries.ts';
import { activeRun, agentOf } from '../runs/active-run.ts';
import { findEvidence, readRecord, toEvidence } from '../runs/evidence.ts';

import type { EvidenceView } from '../runs/view.ts';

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

  async plan(tx, card) {
    // The model may have picked, for a goal of its own, the id that a steer took meanwhile.
    const taken = activeRun(tx).unseenGoals.filter((unseen) => card.goals.some(({ id }) => id === unseen));
    const updates = card.goals.filter(({ id }) => !taken.includes(id));
    const cited = new Map<string, EvidenceView | undefined>();
    for (const id of citedIn([...updates, ...activeRun(tx).goals])) {
      cited.set(id, await findEvidence(tx.state.control.index, id));
    }
    const { goals, refusals } = applyPlan(activeRun(tx).goals, updates, (id) => cited.get(id));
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

  async find_tools(tx, { query }) {
    const { registry, limits } = agentOf(tx);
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

/** The transcript keeps only what the model saw of a result. The rest is read back from the store. */
async function storedOutput(
  { services: { store }, state }: Transaction,
  id: string,
): Promise<string | undefined> {
  const found = await findEvidence(state.control.index, id);
  // Evidence of this very reply, such as that of an invalid call, is not stored yet.
  if (!found || found.entryId > state.version) return undefined;
  const record = await readRecord(store, state.key.id, found.entryId);
  const { own } = record.entry as EntryOf<'call.ended'>;
  try {
    const { output, error, summary } = await toEvidence(store, state.key.id, record, found.correctionId);
    return output === undefined ? (error ?? summary) : bodyOf(output, own?.textField);
  } catch (error) {
    // One damaged result need not stop the session.
    if (error instanceof CorruptError) return 'The stored result is damaged, and cannot be read.';
    throw error;
  }
}
