import { assertEvent, assign, emit, enqueueActions, sendParent, sendTo, setup } from 'xstate';
import { type ApprovalContext, type ApprovalEnding, approval } from './approval.ts';
import type { EffectSpec, Meta, Payload } from './meta.ts';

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
  /** What the call reserves of the budget as it starts. */
  charge?: Payload;
}

/** Puts the call to a person. */
export interface Ask extends ApprovalContext {
  request?: Payload;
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
}

export interface CallContext extends CallInput {
  attempt: number;
  dispatch?: Omit<Dispatch, 'charge'>;
  loss?: Loss;
  /** How often `reconcile` was asked. */
  checks?: number;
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
  | { type: 'deadline'; at: number };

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
  | ({ type: 'call.ended'; result?: Payload } & CallEnding);

const MAX_REPLAYS = 3;
const MAX_RETRIEVAL_REPLAYS = 4;
const MAX_CHECKS = 4;

function timesOutAt({ dispatch }: CallContext): number {
  return dispatch ? dispatch.at + dispatch.timeoutMs : 0;
}

function attemptOf({ id, attempt, readOnly }: CallContext): EffectSpec {
  return { name: 'execute', key: `${id} ${attempt}`, isWrite: !readOnly };
}

function endingOf({ id, outcome = 'unknown', loss, cause, isOutOfAttempts }: CallContext): CallEnding {
  return { id, outcome, loss, cause, isOutOfAttempts };
}

const end = (state: 'done' | 'failed' | 'cancelled', outcome: CallOutcome) =>
  ({ target: `#toolCall.${state}`, actions: { type: 'setOutcome', params: outcome } }) as const;

const readTimedOut = { guard: 'isReadTimeout', ...end('failed', 'timed_out') } as const;
const abort = [{ guard: 'isReadOnly', ...end('cancelled', 'cancelled') }, { target: 'aborting' }] as const;

/** One frozen call, from Policy to its outcome. */
export const toolCall = setup({
  types: {} as {
    context: CallContext;
    input: CallInput;
    events: CallEvent;
    emitted: CallFact;
    output: CallEnding;
    meta: Meta<CallContext>;
    tags: 'approved';
  },
  actors: { approval },
  guards: {
    needsNoPerson: ({ event }) => event.type === 'dispatch' && event.dispatch.tier !== 'high',
    wasExecuted: ({ event }) => 'output' in event && event.output.outcome === 'executed',
    isSimulated: ({ context }) => context.dispatch?.simulate === true,
    isReadOnly: ({ context }) => context.readOnly,
    isReadTimeout: ({ context, event }) => context.readOnly && 'loss' in event && event.loss === 'timeout',
    isSafeToRepeat: ({ context }) => context.readOnly || context.dispatch?.idempotent === true,
    mayReplay: ({ context }) => context.attempt <= (context.retrieval ? MAX_RETRIEVAL_REPLAYS : MAX_REPLAYS),
    isLowTier: ({ context }) => context.dispatch?.tier === 'low',
    canReconcile: ({ context }) =>
      context.dispatch?.reconcilable === true && (context.checks ?? 0) < MAX_CHECKS,
    hasSucceeded: ({ event }) => 'outcome' in event && ['succeeded', 'simulated'].includes(event.outcome),
    isLatestAttempt: ({ context, event }) => 'attempt' in event && event.attempt === context.attempt,
    wasApplied: ({ event }) => 'outcome' in event && event.outcome === 'applied',
    cannotTell: ({ event }) => 'outcome' in event && event.outcome === 'unknown',
    // Until the attempt's timeout has passed, a frozen worker may still wake up and apply it.
    couldStillApply: ({ context, event }) => 'askedAt' in event && event.askedAt < timesOutAt(context),
    isDue: ({ context, event }) => 'at' in event && event.at >= timesOutAt(context),
  },
  actions: {
    setOutcome: assign((_, outcome: CallOutcome) => ({ outcome })),
    adoptOutcome: assign(({ event }) => {
      assertEvent(event, ['refuse', 'returned']);
      return { outcome: event.outcome, cause: event.type === 'refuse' ? event.cause : undefined };
    }),
    adoptRefusal: assign(({ event }) => {
      assertEvent(event, 'xstate.done.actor.approval');
      return { outcome: event.output.outcome as Refusal };
    }),
    adoptDigest: assign(({ event }) => {
      assertEvent(event, 'approved');
      return { digest: event.digest };
    }),
    reportApproval: sendParent(({ context }) => ({ type: 'approved', id: context.id })),
    useApproval: sendTo('approval', { type: 'dispatch' }),
    supersedeApproval: sendTo('approval', { type: 'supersede' }),
    start: enqueueActions(({ context: { id }, event, enqueue }) => {
      assertEvent(event, 'dispatch');
      const { charge, ...dispatch } = event.dispatch;
      enqueue.assign({ dispatch, attempt: 1 });
      if (!dispatch.simulate) enqueue.emit({ type: 'call.started', id, attempt: 1, charge });
    }),
    noteLoss: assign(({ event }) => {
      assertEvent(event, 'lost');
      return { loss: event.loss };
    }),
    startAgain: enqueueActions(({ context: { id, attempt, dispatch }, event, enqueue }) => {
      assertEvent(event, 'lost');
      enqueue.assign({ attempt: attempt + 1, dispatch: dispatch && { ...dispatch, at: event.at } });
      enqueue.emit({ type: 'call.started', id, attempt: attempt + 1 });
    }),
    emitAsked: emit(({ context: { id }, event }) => {
      assertEvent(event, 'ask');
      return { type: 'call.asked' as const, id, request: event.request };
    }),
    emitUnknown: enqueueActions(({ context: { id, dispatch, loss = 'crash' }, enqueue }) => {
      if (dispatch?.tier !== 'low') enqueue.emit({ type: 'call.unknown', id, loss });
    }),
    emitEnded: emit(({ context, event }) => ({
      type: 'call.ended' as const,
      ...endingOf(context),
      result: 'result' in event ? event.result : undefined,
    })),
    giveUp: assign({ outcome: 'failed', isOutOfAttempts: true }),
    countCheck: assign({ checks: ({ context }) => (context.checks ?? 0) + 1 }),
  },
}).createMachine({
  id: 'toolCall',
  context: ({ input }) => ({ ...input, attempt: 0 }),
  initial: 'idle',
  states: {
    idle: {
      initial: 'frozen',
      on: {
        refuse: { target: 'cancelled', actions: 'adoptOutcome' },
        cancel: end('cancelled', 'cancelled'),
      },
      states: {
        frozen: {
          on: {
            ask: 'gated',
            dispatch: [
              { guard: 'needsNoPerson', target: '#toolCall.running', actions: 'start' },
              end('cancelled', 'denied'),
            ],
          },
        },
        // The only way for a `high` call to run is for its approval to end as `executed`.
        gated: {
          entry: 'emitAsked',
          invoke: {
            id: 'approval',
            src: 'approval',
            input: ({ event }) => {
              assertEvent(event, 'ask');
              return { requestId: event.requestId, expiresAt: event.expiresAt };
            },
            onDone: [
              { guard: 'wasExecuted', target: '#toolCall.running' },
              { target: '#toolCall.cancelled', actions: 'adoptRefusal' },
            ],
          },
          on: {
            ask: { target: 'gated', reenter: true },
            supersede: { actions: 'supersedeApproval' },
          },
          initial: 'asking',
          states: {
            asking: { on: { approved: { target: 'approved', actions: ['adoptDigest', 'reportApproval'] } } },
            approved: { tags: 'approved', on: { dispatch: { actions: ['start', 'useApproval'] } } },
          },
        },
      },
    },

    running: {
      initial: 'executing',
      on: {
        // A result counts in any of the states below, however late: it settles the doubt.
        returned: [
          { guard: 'hasSucceeded', target: 'done', actions: 'adoptOutcome' },
          { guard: 'isLatestAttempt', target: 'failed', actions: 'adoptOutcome' },
        ],
      },
      states: {
        executing: {
          meta: { effect: attemptOf },
          always: { guard: 'isSimulated', target: 'simulating' },
          on: {
            lost: [
              readTimedOut,
              { guard: 'isSafeToRepeat', target: 'replaying', actions: ['noteLoss', 'startAgain'] },
              { target: 'inDoubt', actions: 'noteLoss' },
            ],
            cancel: abort,
          },
        },
        simulating: { meta: { decision: 'simulate' } },
        replaying: {
          meta: { effect: attemptOf },
          on: {
            lost: [
              readTimedOut,
              { guard: 'mayReplay', actions: ['noteLoss', 'startAgain'] },
              { guard: 'isReadOnly', target: '#toolCall.failed', actions: ['noteLoss', 'giveUp'] },
              { target: 'inDoubt', actions: 'noteLoss' },
            ],
            cancel: abort,
          },
        },
        aborting: {
          meta: { effect: (call) => ({ ...attemptOf(call), isAborted: true }) },
          on: { lost: end('cancelled', 'unknown') },
        },
        // A write whose result was lost is never repeated. Its `reconcile` is asked, and then a person.
        inDoubt: {
          initial: 'choosing',
          on: { cancel: end('cancelled', 'unknown') },
          states: {
            choosing: { always: [{ guard: 'canReconcile', target: 'reconciling' }, { target: 'unknown' }] },
            reconciling: {
              meta: { effect: ({ id, checks }) => ({ name: 'reconcile', key: `${id} ${checks}` }) },
              entry: 'countCheck',
              on: {
                reconciled: [
                  { guard: 'wasApplied', ...end('done', 'succeeded') },
                  { guard: 'cannotTell', target: 'unknown' },
                  { guard: 'couldStillApply', target: 'settling' },
                  end('failed', 'failed'),
                ],
                lost: 'choosing',
              },
            },
            settling: {
              meta: { deadline: (call) => ({ at: timesOutAt(call), reason: 'reconcile' }) },
              on: { deadline: { guard: 'isDue', target: 'choosing' } },
            },
            unknown: {
              meta: { status: 'waiting' },
              entry: 'emitUnknown',
              always: { guard: 'isLowTier', ...end('failed', 'unknown') },
              on: {
                resolve: [{ guard: 'wasApplied', ...end('done', 'succeeded') }, end('failed', 'failed')],
              },
            },
          },
        },
      },
    },

    done: { type: 'final', entry: 'emitEnded' },
    failed: { type: 'final', entry: 'emitEnded' },
    cancelled: { type: 'final', entry: 'emitEnded' },
  },
  output: ({ context }) => endingOf(context),
});
