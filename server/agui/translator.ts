import { type Event, EventType } from '@ag-ui/core';
import type { Evidence, Json, RunEvent } from 'detent';
import type { DeltaEvent } from '../../actors/api/events.ts';

type Result = Pick<Evidence, 'callId' | 'outcome' | 'output' | 'summary'> & { evidenceId: string };

/** A message that is being streamed, and what has been sent of it. */
interface Draft {
  messageId: string;
  text: string;
}

/** Turns a run's events into AG-UI's. Those with no counterpart become `CUSTOM`, named `detent.<type>`. */
export class Translator {
  readonly #announced = new Set<string>();
  readonly #idPrefix: string;
  #messages = 0;
  #text?: Draft;
  #reasoningId?: string;

  constructor(idPrefix: string) {
    this.#idPrefix = idPrefix;
  }

  *take(event: RunEvent): Generator<Event> {
    if (event.type !== 'reasoning.delta') yield* this.#endReasoning();
    switch (event.type) {
      case 'reasoning.delta':
        return yield* this.#reason(event);
      case 'text.delta':
        if (event.offset === 0) yield* this.#discardText();
        // After a gap, the rest comes with the stored message.
        if (event.offset === (this.#text?.text.length ?? 0)) yield* this.#write(event.text);
        return;
      case 'message':
        if (event.role === 'assistant') yield* this.#say(event.text);
        else if (event.kind === 'steer') yield custom(event.type, event);
        return;
      case 'request.opened':
        return yield* this.announce(event.request);
      case 'call.started':
        return yield* this.announce(event);
      case 'call.ended':
        yield* this.announce(event);
        return yield resultOf(event);
      case 'run.started':
      case 'run.ended':
        return;
      default:
        yield custom(event.type, event);
    }
  }

  /** AG-UI lets no run finish with a message open. */
  *close(): Generator<Event> {
    yield* this.#endReasoning();
    yield* this.#discardText();
  }

  *#say(text: string): Generator<Event> {
    // The stored text is trimmed, and the streamed text is not.
    const streamed = this.#text?.text.trim() ?? '';
    if (!text.trimStart().startsWith(streamed)) yield* this.#discardText();
    yield* this.#write(text.trimStart().slice(this.#text?.text.trimStart().length ?? 0));
    if (this.#text) yield { type: EventType.TEXT_MESSAGE_END, messageId: this.#text.messageId };
    this.#text = undefined;
  }

  *#write(delta: string): Generator<Event> {
    if (delta === '') return;
    if (!this.#text) {
      this.#text = { messageId: this.#nextId(), text: '' };
      yield { type: EventType.TEXT_MESSAGE_START, messageId: this.#text.messageId, role: 'assistant' };
    }
    this.#text.text += delta;
    yield { type: EventType.TEXT_MESSAGE_CONTENT, messageId: this.#text.messageId, delta };
  }

  /** The model call failed, or its answer was sent back. AG-UI has no event that takes text back. */
  *#discardText(): Generator<Event> {
    if (!this.#text) return;
    const { messageId } = this.#text;
    this.#text = undefined;
    yield { type: EventType.TEXT_MESSAGE_END, messageId };
    yield custom('discarded', { messageId });
  }

  *#reason({ text, offset }: DeltaEvent): Generator<Event> {
    if (offset === 0) yield* this.#endReasoning();
    if (text === '') return;
    if (!this.#reasoningId) {
      const messageId = this.#nextId();
      this.#reasoningId = messageId;
      yield { type: EventType.REASONING_START, messageId };
      yield { type: EventType.REASONING_MESSAGE_START, messageId, role: 'reasoning' };
    }
    yield { type: EventType.REASONING_MESSAGE_CONTENT, messageId: this.#reasoningId, delta: text };
  }

  *#endReasoning(): Generator<Event> {
    if (!this.#reasoningId) return;
    const messageId = this.#reasoningId;
    this.#reasoningId = undefined;
    yield { type: EventType.REASONING_MESSAGE_END, messageId };
    yield { type: EventType.REASONING_END, messageId };
  }

  *announce({ callId, tool, input }: { callId: string; tool: string; input: Json }): Generator<Event> {
    if (this.#announced.has(callId)) return;
    this.#announced.add(callId);
    yield { type: EventType.TOOL_CALL_START, toolCallId: callId, toolCallName: tool };
    yield { type: EventType.TOOL_CALL_ARGS, toolCallId: callId, delta: JSON.stringify(input) };
    yield { type: EventType.TOOL_CALL_END, toolCallId: callId };
  }

  #nextId(): string {
    return `${this.#idPrefix}-${++this.#messages}`;
  }
}

/** Anything but a success is told in Detent's words, so that a preview is never taken for a result. */
export function resultOf({ callId, outcome, output, summary, evidenceId }: Result): Event {
  const shown = outcome === 'succeeded' ? (output ?? summary) : summary;
  return {
    type: EventType.TOOL_CALL_RESULT,
    messageId: `${callId}-result`,
    toolCallId: callId,
    content: typeof shown === 'string' ? shown : JSON.stringify(shown),
    metadata: { outcome, evidenceId },
  };
}

function custom(name: string, value: object): Event {
  return { type: EventType.CUSTOM, name: `detent.${name}`, value };
}
