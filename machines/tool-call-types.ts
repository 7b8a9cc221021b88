import type { ApprovalInput, ApprovalEnding } from './approval.ts';
import type { Payload } from './meta.ts';

/** What Policy knew of the tool at dispatch. The chart recovers by this, whatever the code says by then. */
export interface Dispatch {
  at: number;
  timeoutMs: number;
  tier: 'low' | 'mid' | 'high';
  /** Absent in format 1, and for a search. */
  effects?: string[];
  /** Shadow mode: record a preview, and run nothing. */
  simulate?: boolean;
  idempotent?: boolean;
  reconcilable?: boolean;
  /** The tool has an `onCancel`. */
  cancellable?: boolean;
  /** The id of the child run that does the work, in place of a tool. */
  childRunId?: string;
  /** What the call reserves of the budget as it starts. */
  charge?: Payload;
}

/** Puts the call to a person. */
export interface Ask extends ApprovalInput {
  request?: Payload;
  /** Of the arguments, if a person's edit is what is asked about. */
  digest?: string;
}

/** Why nobody knows how an attempt ended. */
export type Loss = 'crash' | 'timeout' | 'disconnect' | 'cancel';

export type Refusal = 'denied' | 'blocked' | 'rejected' | 'expired' | 'superseded' | 'cancelled';
export type CallOutcome = Refusal | 'succeeded' | 'simulated' | 'failed' | 'timed_out' | 'unknown';

export interface CallInput {
  id: string;
  /** Of the tool and its arguments, which stay in the journal. */
  digest: string;
  readOnly: boolean;
  /** A search of the agent's knowledge. It does not pass through Policy. */
  retrieval?: boolean;
  /** It starts a child run. */
  delegates?: boolean;
}

export interface CallContext extends CallInput {
  attempt: number;
  dispatch?: Omit<Dispatch, 'charge'>;
  loss?: Loss;
  /** How often `reconcile` was asked. */
  checks?: number;
  /** What a suspended call says that it waits for. */
  note?: string;
  /** `finishCall` gave its result before the tool had suspended. The journal holds it. */
  isFinished?: true;
  /** How often `onCancel` was started. */
  cancels?: number;
  outcome?: CallOutcome;
  cause?: string;
  isOutOfAttempts?: true;
}

export type CallEvent =
  | ({ type: 'ask' } & Ask)
  | { type: 'approved'; digest: string }
  | { type: 'xstate.done.actor.approval'; output: ApprovalEnding }
  | { type: 'dispatch'; dispatch: Dispatch }
  | { type: 'refuse'; outcome: Refusal; cause?: string }
  | { type: 'supersede' }
  | { type: 'cancel' }
  | {
      type: 'returned';
      attempt: number;
      outcome: 'succeeded' | 'simulated' | 'failed' | 'timed_out';
      result?: Payload;
    }
  | { type: 'lost'; at: number; loss: Loss }
  | { type: 'reconciled'; askedAt: number; outcome: 'applied' | 'not_applied' | 'unknown'; result?: Payload }
  | { type: 'resolve'; outcome: 'applied' | 'not_applied'; result?: Payload }
  | { type: 'deadline'; at: number }
  | { type: 'suspend'; at: number; timeoutMs: number; note?: string; sofar?: Payload }
  /** A result from outside, through `finishCall`. */
  | { type: 'finish'; outcome: 'succeeded' | 'failed'; result?: Payload }
  /** The tool's `onCancel` has run. */
  | { type: 'notified' }
  /** `isWaiting`: only something from outside can advance the child. */
  | { type: 'childChanged'; isWaiting: boolean }
  | { type: 'pause' }
  | { type: 'resume' };

export interface CallEnding {
  id: string;
  outcome: CallOutcome;
  loss?: Loss;
  /** The earlier call of the same reply that this one was cancelled for. */
  cause?: string;
  /** It is a read, and its worker died during every attempt. */
  isOutOfAttempts?: true;
}

export type CallFact =
  | { type: 'call.asked'; id: string; request?: Payload }
  | { type: 'call.started'; id: string; attempt: number; charge?: Payload }
  | { type: 'call.unknown'; id: string; loss: Loss }
  | { type: 'call.suspended'; id: string; until: number; note?: string; sofar?: Payload }
  | { type: 'call.finishedEarly'; id: string; result?: Payload }
  | { type: 'child.start'; id: string }
  | { type: 'child.control'; id: string; command: 'pause' | 'resume' | 'cancel' }
  | ({ type: 'call.ended'; result?: Payload } & CallEnding);
