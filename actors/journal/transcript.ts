import type { LanguageModelV4Message } from '@ai-sdk/provider';
import { shownText } from '../../harness/tools/evidence.ts';
import type { Part, Stamped } from './entries.ts';
import { compacted, messagesOf, type Result, tokensOf, type Turn } from './turns.ts';

interface OpenExchange {
  id: number;
  parts: Part[];
  actions: string[];
  results: Map<string, Result>;
}

/** What the model has seen, folded from the journal. Between compactions it only grows at its end. */
export class Transcript {
  turns: Turn[] = [];
  messages: LanguageModelV4Message[] = [];
  /** An estimate, as are all the counts here. */
  tokens = 0;
  /** The largest that the provider has taken. */
  acceptedTokens = 0;
  /** What an overflow showed of the model's window. */
  window: { tokens: number; isStated: boolean } | undefined;
  /** Steers and corrections wait here for the next Planner step: nothing may come between a call and its result. */
  inbox: Turn[] = [];

  readonly #shownChars: number;
  #open: OpenExchange | undefined;

  constructor(shownChars: number) {
    this.#shownChars = shownChars;
  }

  apply({ id, runId, entry }: Stamped): void {
    switch (entry.type) {
      case 'message':
        if (entry.kind === 'request') this.#push({ id, kind: 'user', runId, text: entry.text });
        if (entry.kind === 'steer') this.inbox.push({ id, kind: 'user', runId, text: entry.text });
        return;
      case 'noted':
        return void this.inbox[entry.isFirst ? 'unshift' : 'push']({ id, kind: 'note', text: entry.text });
      case 'joined':
        for (const turn of this.inbox.splice(0)) this.#push({ ...turn, id });
        return;
      case 'replied':
        this.acceptedTokens = Math.max(this.acceptedTokens, this.tokens);
        this.#open = { id, parts: entry.parts, actions: entry.actions, results: new Map() };
        return this.#closeIfAnswered();
      case 'acknowledged':
        return this.#answer({ actionId: entry.actionId, text: entry.text });
      case 'call.ended': {
        const { notes, reader, textField } = entry.own ?? {};
        const text = shownText({ ...entry, notes, reader, textField }, this.#shownChars);
        if (this.#open?.actions.includes(entry.callId)) {
          return this.#answer({ actionId: entry.callId, text, evidenceId: entry.evidenceId, reader });
        }
        // A fault of the whole reply, which has no call to answer.
        return void this.inbox.push({ id, kind: 'note', text });
      }
      case 'overflowed':
        this.window = { tokens: entry.windowTokens, isStated: entry.isStated };
        return;
      case 'compacted':
        return entry.own && this.#replace(compacted(this.turns, entry.own, runId));
      default:
    }
  }

  #answer(result: Result): void {
    this.#open?.results.set(result.actionId, result);
    this.#closeIfAnswered();
  }

  #closeIfAnswered(): void {
    if (!this.#open || this.#open.results.size < this.#open.actions.length) return;
    const { id, parts, actions, results } = this.#open;
    this.#open = undefined;
    this.#push({
      id,
      kind: 'exchange',
      parts,
      results: actions.flatMap((action) => results.get(action) ?? []),
    });
  }

  #push(turn: Turn): void {
    const messages = messagesOf(turn);
    this.turns.push(turn);
    this.messages.push(...messages);
    this.tokens += tokensOf(messages);
  }

  #replace(turns: Turn[]): void {
    this.turns = [];
    this.messages = [];
    this.tokens = 0;
    for (const turn of turns) this.#push(turn);
  }
}
