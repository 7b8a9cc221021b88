import { type Event, EventType } from '@ag-ui/core';
import type { Json, RunEvent } from 'detent';
import type { CallResult } from '../child-calls.ts';
import { Drafts, type Piece } from '../drafts.ts';

/** Turns a run's events into AG-UI's. Those with no counterpart become `CUSTOM`, named `detent.<type>`. */
export class Translator {
  readonly #announced = new Set<string>();
  readonly #drafts: Drafts;

  constructor(idPrefix: string) {
    this.#drafts = new Drafts(idPrefix);
  }

  *take(event: RunEvent): Generator<Event> {
    yield* this.#drafts.take(event).flatMap(eventsOf);
    switch (event.type) {
      case 'message':
        if (event.kind === 'steer') yield custom(event.type, event);
        return;
      case 'request.opened':
        return yield* this.announce(event.request);
      case 'call.started':
        return yield* this.announce(event);
      case 'call.ended':
        yield* this.announce(event);
        return yield resultOf(event);
      case 'text.delta':
      case 'reasoning.delta':
      case 'run.started':
      case 'run.ended':
        return;
      default:
        yield custom(event.type, event);
    }
  }

  /** AG-UI lets no run finish with a message open. */
  *close(): Generator<Event> {
    yield* this.#drafts.close().flatMap(eventsOf);
  }

  *announce({ callId, tool, input }: { callId: string; tool: string; input: Json }): Generator<Event> {
    if (this.#announced.has(callId)) return;
    this.#announced.add(callId);
    yield { type: EventType.TOOL_CALL_START, toolCallId: callId, toolCallName: tool };
    yield { type: EventType.TOOL_CALL_ARGS, toolCallId: callId, delta: JSON.stringify(input) };
    yield { type: EventType.TOOL_CALL_END, toolCallId: callId };
  }
}

function eventsOf(piece: Piece): Event[] {
  const messageId = piece.id;
  switch (piece.type) {
    case 'text-start':
      return [{ type: EventType.TEXT_MESSAGE_START, messageId, role: 'assistant' }];
    case 'text-delta':
      return [{ type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta: piece.delta }];
    case 'text-end':
      return [{ type: EventType.TEXT_MESSAGE_END, messageId }];
    case 'text-discard':
      // AG-UI has no event that takes text back.
      return [{ type: EventType.TEXT_MESSAGE_END, messageId }, custom('discarded', { messageId })];
    case 'reasoning-start':
      return [
        { type: EventType.REASONING_START, messageId },
        { type: EventType.REASONING_MESSAGE_START, messageId, role: 'reasoning' },
      ];
    case 'reasoning-delta':
      return [{ type: EventType.REASONING_MESSAGE_CONTENT, messageId, delta: piece.delta }];
    case 'reasoning-end':
      return [
        { type: EventType.REASONING_MESSAGE_END, messageId },
        { type: EventType.REASONING_END, messageId },
      ];
  }
}

/** Anything but a success is told in Detent's words, so that a preview is never taken for a result. */
export function resultOf({ callId, outcome, output, summary, evidenceId }: CallResult): Event {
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
