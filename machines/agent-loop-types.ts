import type { Judgement, OpenCall } from './batch.ts';
import type { RetryEnding, RetryPolicy } from './retry.ts';
import type { CallEnding, CallInput, Dispatch } from './tool-call-types.ts';

export interface LoopLimits {
  steps: number;
  /** Failing steps in a row. */
  recoveries: number;
  tokens?: number;
  usd?: number;
  retry: RetryPolicy;
}

/** Why an answer goes back to the Planner. The third refusal guards the answer, for that reason. */
export type Objection = 'reflection_missing' | 'goals_open' | 'evaluation_failed';

export type GuardReason =
  | Objection
  | 'policy_denied'
  | 'budget_exhausted'
  | 'recovery_exhausted'
  | 'step_limit'
  | 'token_limit'
  | 'cost_limit'
  | 'no_progress'
  | 'goal_dropped';

export interface TerminalFailure {
  code: string;
  message: string;
}

/** What Normalize found out about an answer or a question. The loop decides what follows from it. */
export interface Answer {
  kind: 'answer' | 'question';
  /** A steer arrived that the model has not seen. */
  stale?: boolean;
  goalsOpen?: boolean;
  goalDropped?: boolean;
  /** It fails Evaluate. `again` is a slip that the model was already asked to mend. */
  flawed?: 'once' | 'again';
}

export interface LoopContext {
  limits?: LoopLimits;
  calls: OpenCall[];
  /** Calls that have ended and are not in the evidence yet. */
  ended: CallEnding[];
  /** Gives each model call's effect a key of its own. */
  modelCalls: number;
  steps: number;
  failingSteps: number;
  refusals: number;
  objection?: Objection;
  /** The ReflectGate. */
  mustReflect?: boolean;
  /** The context was compacted for this step: when it grew large, or because the provider refused it. */
  compacted?: 'early' | 'after_overflow';
  pausing?: boolean;
  cancelling?: boolean;
  answerKind?: Answer['kind'];
  guardReason?: GuardReason;
  error?: TerminalFailure;
}

export type LoopEvent =
  // From the decision handlers, one for each state that waits for one.
  | { type: 'prepared'; limits: LoopLimits }
  | { type: 'measured'; tokensUsed: number; usdUsed?: number; crowded: boolean }
  | { type: 'normalized'; calls: CallInput[]; answer?: Answer; reflected?: boolean; faulty?: boolean }
  | ({ type: 'judged' } & Judgement)
  | { type: 'search'; dispatch: Dispatch }
  | { type: 'recorded'; succeeded: boolean; mutated: boolean; repeats: number }
  | { type: 'drafted' }
  | { type: 'evaluated'; passed: boolean }
  // From effects.
  | { type: 'overflowed'; message: string }
  | { type: 'fail'; error: TerminalFailure }
  // From the session, the retry and the calls.
  | { type: 'compacted' }
  | { type: 'xstate.done.actor.retry'; output: RetryEnding }
  | { type: 'approved'; id: string }
  | { type: 'callChanged'; id: string; isWaiting: boolean }
  | { type: `xstate.done.actor.call.${number}`; output: CallEnding }
  // From a person.
  | { type: 'steer' }
  | { type: 'pause' }
  | { type: 'resume' }
  | { type: 'cancel' };

export type LoopFact = { type: 'run.paused' } | { type: 'run.resumed' };

export type LoopEnding =
  | { status: 'completed'; outputKind: Answer['kind'] | 'guarded'; guardReason?: GuardReason }
  | { status: 'failed'; error: TerminalFailure }
  | { status: 'cancelled' };
