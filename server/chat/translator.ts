import type { Json, Outcome, Request, Run, RunEvent } from 'detent';
import type { CallResult } from '../child-calls.ts';
import { Drafts, type Piece } from '../drafts.ts';
import type { Chunk } from './chunks.ts';
import type { Shown } from './input.ts';

type Call = { callId: string; tool: string; input: Json; effectiveInput?: Json };
type Closing = Extract<RunEvent, { type: 'request.closed' }>;

const UNAPPROVED: readonly Outcome[] = ['rejected', 'expired', 'superseded', 'cancelled'];

/**
 * Turns a run's events into the chunks of one assistant's message. The protocol can take back only a whole step,
 * so a draft never shares its step with anything that is stored.
 */
export class Translator {
  readonly #drafts: Drafts;
  readonly #shown: Shown;
  readonly #announced: Set<unknown>;
  /** By call: the request that it last made, and the approval that the client shows with no verdict of ours. */
  readonly #requests = new Map<string, Request>();
  readonly #undecided: Map<string, string>;
  readonly #denied = new Set<string>();
  readonly #running = new Set<string>();
  #step: 'none' | 'draft' | 'stored' = 'none';

  constructor(runId: string, shown: Shown) {
    this.#drafts = new Drafts(runId);
    this.#shown = shown;
    this.#announced = new Set(shown.known);
    this.#undecided = new Map(shown.approvals);
  }

  *take(event: RunEvent): Generator<Chunk> {
    yield* this.#write(this.#drafts.take(event));
    switch (event.type) {
      case 'text.delta':
      case 'reasoning.delta':
      case 'run.started':
      case 'run.ended':
        return;
      case 'message':
        if (event.kind !== 'steer') return;
        yield* this.#store();
        return yield {
          type: 'steering-message',
          id: `${event.id}`,
          parts: [{ type: 'text', text: event.text }],
        };
      case 'call.started':
        this.#running.add(event.callId);
        return yield* this.#announce(event);
      case 'call.ended':
        return yield* this.result(event);
      case 'request.opened':
        this.#requests.set(event.request.callId, event.request);
        // Its call is announced when the request closes, or with the approval at the end of the stream.
        yield* this.#store();
        break;
      case 'request.closed':
        yield* this.#decide(event);
        break;
      case 'retry':
        yield* this.#write(this.#drafts.close());
        break;
      default:
    }
    yield { type: 'data-event', data: event, transient: true };
  }

  /** Anything but a success is an error in Detent's words, so that a preview is never taken for a result. */
  *result(result: CallResult): Generator<Chunk> {
    const { callId: toolCallId, outcome, evidenceId, summary, output = summary } = result;
    this.#running.delete(toolCallId);
    yield* this.#announce(result);
    if (this.#shown.settled.has(toolCallId)) return;
    // A child's request closes without an event of this run.
    yield* this.#verdict(toolCallId, !UNAPPROVED.includes(outcome));
    const toolMetadata = { outcome, evidenceId };
    if (this.#denied.has(toolCallId)) yield { type: 'tool-output-denied', toolCallId };
    else if (outcome === 'succeeded')
      yield { type: 'tool-output-available', toolCallId, output, toolMetadata };
    else yield { type: 'tool-output-error', toolCallId, errorText: summary, toolMetadata };
    for (const { mediaType, base64 } of result.artifacts) {
      if (mediaType && base64) yield { type: 'file', mediaType, url: `data:${mediaType};base64,${base64}` };
    }
  }

  /** Approvals are asked for only here. One that is short of its quorum is asked for again. */
  *close(run: Run): Generator<Chunk> {
    yield* this.#write(this.#drafts.close());
    // The client sends its replies only if no other call of the last step is still running.
    if (this.#running.size > 0 && run.requests.some(({ callId }) => !this.#announced.has(callId))) {
      yield* this.#beginStep();
    }
    for (const request of run.requests) {
      yield* this.#announce(request);
      if (request.type === 'approval') yield approvalOf(request);
    }
    if (this.#step !== 'none') yield { type: 'finish-step' };
    yield { type: 'data-run', id: run.id, data: run };
  }

  *#write(pieces: Iterable<Piece>): Generator<Chunk> {
    for (const piece of pieces) {
      if (piece.type === 'text-start' || piece.type === 'reasoning-start') yield* this.#beginStep();
      if (piece.type === 'text-end') this.#step = 'stored';
      yield piece.type === 'text-discard' ? { type: 'reset-step' } : piece;
    }
  }

  *#beginStep(): Generator<Chunk> {
    if (this.#step === 'stored') yield { type: 'finish-step' };
    if (this.#step !== 'draft') yield { type: 'start-step' };
    this.#step = 'draft';
  }

  /** Comes before anything that must not be taken back. */
  *#store(): Generator<Chunk> {
    yield* this.#write(this.#drafts.close());
    if (this.#step === 'none') yield { type: 'start-step' };
    this.#step = 'stored';
  }

  *#announce(call: Call): Generator<Chunk> {
    yield* this.#store();
    if (!this.#announced.has(call.callId)) yield inputOf(call);
    this.#announced.add(call.callId);
  }

  *#decide({ callId, resolution, reply }: Closing): Generator<Chunk> {
    const request = this.#requests.get(callId);
    if (request?.type !== 'approval' || this.#shown.settled.has(callId)) return;
    yield* this.#announce(request);
    if (reply?.type === 'approve' && reply.input !== undefined) {
      yield inputOf({ callId, tool: request.tool, input: reply.input as Json });
    }
    if (this.#undecided.get(callId) !== request.id) yield approvalOf(request);
    this.#undecided.set(callId, request.id);
    const reason = reply ? (reply.type === 'reject' ? reply.reason : undefined) : resolution;
    yield* this.#verdict(callId, resolution === 'approved', reason);
  }

  *#verdict(callId: string, approved: boolean, reason?: string): Generator<Chunk> {
    const approvalId = this.#undecided.get(callId);
    if (approvalId === undefined) return;
    this.#undecided.delete(callId);
    if (approved) this.#denied.delete(callId);
    else this.#denied.add(callId);
    yield { type: 'tool-approval-response', approvalId, approved, reason };
  }
}

/** `providerExecuted` tells the client that the call is not its to run. */
function inputOf({ callId, tool, input, effectiveInput = input }: Call): Chunk {
  return {
    type: 'tool-input-available',
    toolCallId: callId,
    toolName: tool,
    input: effectiveInput,
    providerExecuted: true,
  };
}

function approvalOf(request: Request): Chunk {
  const { id: approvalId, callId: toolCallId, reason } = request;
  return { type: 'tool-approval-request', approvalId, toolCallId, reason, approvalDescriptor: request };
}
