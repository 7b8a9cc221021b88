import { assertEvent, assign, sendParent, sendTo, setup } from 'xstate';
import { type ApprovalContext, type ApprovalEnding, approval } from './approval.ts';
import { onlyAfterCrashes, retry } from './retry.ts';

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
  dispatch?: Dispatch;
  loss?: Loss;
  /** How often `reconcile` was asked. */
  checks?: number;
  outcome?: CallOutcome;
  cause?: string;
}

export type CallEvent =
  | ({ type: 'ask' } & ApprovalContext)
  | { type: 'approved'; digest: string }
  | { type: 'xstate.done.actor.approval'; output: ApprovalEnding }
  | { type: 'dispatch'; dispatch: Dispatch }
  | { type: 'refuse'; outcome: Refusal; cause?: string }
  | { type: 'supersede' }
  | { type: 'cancel' }
  | { type: 'returned'; attempt: number; outcome: 'succeeded' | 'simulated' | 'failed' | 'timed_out' }
  | { type: 'lost'; at: number; loss: Loss }
  | { type: 'reconciled'; askedAt: number; outcome: 'applied' | 'not_applied' | 'unknown' }
  | { type: 'resolve'; outcome: 'applied' | 'not_applied' }
  | { type: 'deadline'; at: number };

export interface CallEnding {
  id: string;
  outcome: CallOutcome;
  loss?: Loss;
  /** For a stale write, the id of the earlier write that it was cancelled for. */
  cause?: string;
}

const MAX_REPLAYS = 3;
const MAX_RETRIEVAL_REPLAYS = 4;
const MAX_CHECKS = 4;

export function timesOutAt({ dispatch }: CallContext): number {
  return dispatch ? dispatch.at + dispatch.timeoutMs : 0;
}

const end = (state: 'done' | 'failed' | 'cancelled', outcome: CallOutcome) =>
  ({ target: `#toolCall.${state}`, actions: { type: 'setOutcome', params: outcome } }) as const;

const readTimedOut = { guard: 'isReadTimeout', ...end('failed', 'timed_out') } as const;
const abort = [{ guard: 'isReadOnly', ...end('cancelled', 'cancelled') }, { target: 'aborting' }] as const;

/** One frozen call, from Policy to its outcome. */
export const toolCall = setup({
  types: {} as { context: CallContext; input: CallInput; events: CallEvent; output: CallEnding },
  actors: { approval, retry },
  guards: {
    needsNoPerson: ({ event }) => event.type === 'dispatch' && event.dispatch.tier !== 'high',
    wasExecuted: ({ event }) => 'output' in event && event.output.outcome === 'executed',
    isSimulated: ({ context }) => context.dispatch?.simulate === true,
    isReadOnly: ({ context }) => context.readOnly,
    isReadTimeout: ({ context, event }) => context.readOnly && 'loss' in event && event.loss === 'timeout',
    isSafeToRepeat: ({ context }) => context.readOnly || context.dispatch?.idempotent === true,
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
    countReplay: sendTo('retry', { type: 'lose' }),
    noteDispatch: assign(({ event }) => {
      assertEvent(event, 'dispatch');
      return { dispatch: event.dispatch, attempt: 1 };
    }),
    noteLoss: assign(({ event }) => {
      assertEvent(event, 'lost');
      return { loss: event.loss };
    }),
    startAgain: assign(({ context: { attempt, dispatch }, event }) => {
      assertEvent(event, 'lost');
      return { attempt: attempt + 1, dispatch: dispatch && { ...dispatch, at: event.at } };
    }),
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
              { guard: 'needsNoPerson', target: '#toolCall.running', actions: 'noteDispatch' },
              end('cancelled', 'denied'),
            ],
          },
        },
        // The only way for a `high` call to run is for its approval to end as `executed`.
        gated: {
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
            approved: { on: { dispatch: { actions: ['noteDispatch', 'useApproval'] } } },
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
          tags: 'inFlight',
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
        simulating: {},
        replaying: {
          tags: 'inFlight',
          invoke: {
            id: 'retry',
            src: 'retry',
            input: ({ context }) => onlyAfterCrashes(context.retrieval ? MAX_RETRIEVAL_REPLAYS : MAX_REPLAYS),
            onDone: [{ guard: 'isReadOnly', ...end('failed', 'failed') }, { target: 'inDoubt' }],
          },
          on: {
            lost: [readTimedOut, { actions: ['noteLoss', 'startAgain', 'countReplay'] }],
            cancel: abort,
          },
        },
        aborting: { tags: 'inFlight', on: { lost: end('cancelled', 'unknown') } },
        // A write whose result was lost is never repeated. Its `reconcile` is asked, and then a person.
        inDoubt: {
          initial: 'choosing',
          on: { cancel: end('cancelled', 'unknown') },
          states: {
            choosing: { always: [{ guard: 'canReconcile', target: 'reconciling' }, { target: 'unknown' }] },
            reconciling: {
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
            settling: { on: { deadline: { guard: 'isDue', target: 'choosing' } } },
            unknown: {
              always: { guard: 'isLowTier', ...end('failed', 'unknown') },
              on: {
                resolve: [{ guard: 'wasApplied', ...end('done', 'succeeded') }, end('failed', 'failed')],
              },
            },
          },
        },
      },
    },

    done: { type: 'final' },
    failed: { type: 'final' },
    cancelled: { type: 'final' },
  },
  output: ({ context: { id, outcome = 'unknown', loss, cause } }) => ({ id, outcome, loss, cause }),
});
