import { shownText } from '../../harness/tools/evidence.ts';
import { filesOf } from '../../harness/models/files.ts';
import type { Origin, Part } from '../../harness/models/history.ts';
import type { Entry, JournalRecord } from '../journal/entries.ts';
import type { Fold } from '../journal/projection.ts';
import type { Services, Transaction } from '../runs/services.ts';
import { compacted, type Result, sizeOf, type Turn, withoutRefusedInput } from './turns.ts';

/** A reply that still awaits some of its results. */
interface OpenExchange {
  id: number;
  parts: Part[];
  origin?: Origin;
  actions: string[];
  /** By action id. */
  results: Map<string, Result>;
}

/** What a session has learned of how much one model takes. */
export interface Capacity {
  /** The largest transcript that it has answered. */
  acceptedTokens?: number;
  /** What an overflow showed of its window. */
  window?: { tokens: number; isStated: boolean };
}

/** Format 1 entries name no model. What they show holds for any model, but only until the next run starts. */
const UNNAMED_MODEL = '';

/**
 * What the model has seen, folded from the journal. Its public fields are all of its state, and are plain data.
 * It only grows at its end, except at a compaction or a refusal.
 */
export class Transcript {
  turns: Turn[] = [];
  /** An estimate, as are all the counts here. */
  tokens = 0;
  /** Whether any turn has had a file. */
  hasFiles = false;
  /** By `provider:model`. */
  capacities: Record<string, Capacity> = {};
  /** Steers and corrections wait here for the next Planner step: nothing may come between a call and its result. */
  inbox: Turn[] = [];
  open: OpenExchange | undefined;

  readonly #shownChars: number;

  constructor(shownChars: number) {
    this.#shownChars = shownChars;
  }

  capacityOf(model: string): Capacity {
    return { ...this.capacities[UNNAMED_MODEL], ...this.capacities[model] };
  }

  apply({ id, runId, entry }: JournalRecord): void {
    switch (entry.type) {
      case 'run.started':
        delete this.capacities[UNNAMED_MODEL];
        return;
      case 'message':
        if (entry.kind === 'request')
          this.#push({ id, kind: 'user', runId, text: entry.text, files: entry.files });
        if (entry.kind === 'steer') this.inbox.push({ id, kind: 'user', runId, text: entry.text });
        return;
      case 'inherited':
        return this.apply(entry.record);
      case 'imported': {
        const { role, text } = entry;
        if (role === 'user') return this.#push({ id, kind: 'user', runId, text });
        // Some providers refuse a conversation that the assistant opens.
        if (this.turns.length === 0) this.#push({ id, kind: 'note', text: 'The conversation begins.' });
        return this.#push({ id, kind: 'exchange', parts: [{ type: 'text', text }], results: [] });
      }
      case 'noted':
        return void this.inbox[entry.isFirst ? 'unshift' : 'push']({ id, kind: 'note', text: entry.text });
      case 'joined':
        for (const turn of this.inbox.splice(0)) this.#push({ ...turn, id });
        return;
      case 'replied': {
        const { parts, origin, actions } = entry;
        const capacity = this.#capacity(origin?.model);
        capacity.acceptedTokens = Math.max(capacity.acceptedTokens ?? 0, this.tokens);
        this.open = { id, parts, origin, actions, results: new Map() };
        return this.#closeIfAnswered();
      }
      case 'acknowledged':
        return this.#answer({ actionId: entry.actionId, text: entry.text });
      case 'call.ended': {
        const { notes, reader, textField } = entry.own ?? {};
        const text =
          entry.own?.blob?.shown ?? shownText({ ...entry, notes, reader, textField }, this.#shownChars);
        const { callId: actionId, outcome, evidenceId } = entry;
        if (this.open?.actions.includes(actionId)) {
          const files = entry.own?.files?.map((file) => ({ ...file, from: evidenceId }));
          return this.#answer({ actionId, text, outcome, evidenceId, reader, files });
        }
        // A fault of the whole reply, which has no call to answer.
        return void this.inbox.push({ id, kind: 'note', text });
      }
      case 'overflowed':
        this.#capacity(entry.model).window = { tokens: entry.windowTokens, isStated: entry.isStated };
        return;
      case 'refused':
        return this.#replace(withoutRefusedInput(this.turns, id));
      case 'compacted':
        return entry.own && this.#replace(compacted(this.turns, entry.own, runId));
      default:
    }
  }

  #capacity(model = UNNAMED_MODEL): Capacity {
    return (this.capacities[model] ??= {});
  }

  #answer(result: Result): void {
    this.open?.results.set(result.actionId, result);
    this.#closeIfAnswered();
  }

  #closeIfAnswered(): void {
    if (!this.open) return;
    const { id, parts, origin, actions, results } = this.open;
    if (!actions.every((action) => results.has(action))) return;
    this.open = undefined;
    const inOrder = actions.flatMap((action) => results.get(action) ?? []);
    this.#push({ id, kind: 'exchange', parts, origin, results: inOrder });
  }

  #push(turn: Turn): void {
    this.turns.push(turn);
    this.tokens += sizeOf([turn]);
    this.hasFiles ||= filesOf(turn).length > 0;
  }

  #replace(turns: Turn[]): void {
    this.turns = turns;
    this.tokens = sizeOf(turns);
  }
}

export function transcriptFold({
  limits: { shownChars },
}: Pick<Services, 'limits'>): Fold<Transcript, Entry> {
  return {
    name: 'transcript',
    version: `3 ${shownChars}`,
    create: (saved?: Transcript) => Object.assign(new Transcript(shownChars), saved),
    save: (transcript) => transcript,
    apply: (transcript, record) => transcript.apply(record),
  };
}

/** Only a step that leads to a model call, or follows one, loads the transcript. */
export function transcriptOf(tx: Transaction): Promise<Transcript> {
  return tx.load(transcriptFold(tx.services));
}
