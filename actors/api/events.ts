import type { ReflectCard, ThinkCard } from '../../guardrails/reflect.ts';
import type { Json, Outcome, Tier } from '../../guardrails/types.ts';
import type { Reply } from './inputs.ts';
import type { Evidence, Message, Request, Run } from './shapes.ts';
import type { StateValue } from './workflow.ts';

/** How a run ended: the fields that `Run` has from then on. */
export type Ending = Pick<
  Run,
  'finishReason' | 'output' | 'object' | 'outputKind' | 'guardReason' | 'error'
> & {
  status: 'completed' | 'failed' | 'cancelled';
};

export type Resolution =
  | 'approved'
  | 'rejected'
  | 'resolved'
  | 'expired'
  | 'superseded'
  | 'cancelled'
  | 'settled';

/** The stored events, without the `id`, `at` and `runId` that each of them has. */
export type Happening =
  | { type: 'run.started'; agent: string; sessionId: string; tenant?: string }
  | { type: 'run.paused' }
  | { type: 'run.resumed' }
  | ({ type: 'run.ended' } & Ending)
  /** A late result contradicted, settled or added to what the evidence said. It may follow `run.ended`. */
  | {
      type: 'run.corrected';
      callId: string;
      tool: string;
      outcome: Outcome;
      mayHaveApplied?: true;
      output?: Json;
      error?: string;
      artifacts?: Evidence['artifacts'];
      summary: string;
      /** The child run that made the call, if this run did not. */
      childRunId?: string;
    }
  | ({ type: 'message' } & Pick<Message, 'role' | 'kind' | 'text' | 'files'>)
  | ({ type: 'think'; missingPerspectives: string[] } & ThinkCard)
  | ({ type: 'reflect' } & Omit<ReflectCard, 'answer'>)
  | { type: 'goals'; goals: Run['goals'] }
  | {
      type: 'call.decided';
      callId: string;
      tool: string;
      tier: Tier;
      decision: 'allow' | 'ask' | 'deny' | 'block' | 'supersede' | 'reject';
      reason: string;
      shadow?: true;
    }
  | { type: 'call.started'; callId: string; tool: string; input: Json; attempt: number }
  /** A running tool, or its MCP server, has said how far it has come. */
  | {
      type: 'call.progress';
      callId: string;
      tool: string;
      progress: number;
      total?: number;
      message?: string;
    }
  | { type: 'call.suspended'; callId: string; tool: string; until: string; note?: string }
  /** A child run was started, or its status, requests or receipt changed. */
  | { type: 'child.changed'; callId: string; childRunId: string; status: Run['status'] }
  | ({ type: 'call.ended'; evidenceId: string } & Omit<Evidence, 'id'>)
  | { type: 'request.opened'; requestId: string; request: Request }
  | { type: 'request.closed'; requestId: string; callId: string; resolution: Resolution; reply?: Reply }
  /** A workflow was sent an event. A `deferred` one waits for a state that takes it. */
  | { type: 'event.received'; event: Json; eventId?: string; deferred?: true }
  /** A workflow's machine took a step. `timers` has the earliest 20 that are set. */
  | { type: 'state.changed'; state: StateValue; timers: { event: string; until: string }[] }
  /** Somebody approved, short of the quorum; or further roles became eligible. `request` is as it now stands. */
  | { type: 'request.approved' | 'request.escalated'; requestId: string; request: Request }
  /** In the feed only, with an empty `runId`: the store has lost events up to `from`, which the reader was given. */
  | { type: 'feed.rewound'; from: number }
  /** A model call failed. `fallback` names the model that takes over, if one does. */
  | { type: 'retry'; attempt: number; until: string; reason: string; fallback?: string }
  | { type: 'compacted'; tokensBefore: number; tokensAfter: number };

export type StoredEvent = Happening & { id: number; at: string; runId: string };

/**
 * Live only, and never stored: the `message` that follows has the whole text. `offset` counts the
 * characters before this piece, so 0 begins a new reply, and a gap shows that the reader joined late.
 * When a model call fails, an empty piece at 0 takes back what it had sent.
 */
export interface DeltaEvent {
  type: 'text.delta' | 'reasoning.delta';
  id?: undefined;
  at: string;
  runId: string;
  text: string;
  offset: number;
}

/** An open set: skip the types that you do not know. Ids rise strictly, but not by one. */
export type RunEvent = StoredEvent | DeltaEvent;
