import { assertEvent } from 'xstate';
import type { Blocker, EffectSpec } from './meta.ts';
import { callSetup, endingOf, timesOutAt } from './tool-call-setup.ts';
import type { CallContext, CallOutcome } from './tool-call-types.ts';

function attemptOf({ id, attempt, readOnly }: CallContext): EffectSpec {
  return { name: 'execute', key: `${id} ${attempt}`, isWrite: !readOnly, losses: attempt - 1 };
}

function nthTry(name: string, id: string, count = 1): EffectSpec {
  return { name, key: `${id} ${count}`, losses: count - 1 };
}

function childOf({ dispatch }: CallContext): Blocker {
  return { reason: 'child', detail: dispatch?.childRunId };
}

const end = (state: 'done' | 'failed' | 'cancelled', outcome: CallOutcome) =>
  ({ target: `#toolCall.${state}`, actions: { type: 'setOutcome', params: outcome } }) as const;

const readTimedOut = { guard: 'isReadTimeout', ...end('failed', 'timed_out') } as const;
const collect = { guard: 'isFinished', target: '#toolCall.running.collecting' } as const;
const suspend = { target: 'suspended', actions: 'noteSuspension' } as const;
const finishEarly = { actions: 'keepResult' } as const;

/** Tells the parent while only something from outside can advance the call. */
const reportsWaiting = {
  entry: { type: 'reportWaiting', params: true },
  exit: { type: 'reportWaiting', params: false },
} as const;

/** One frozen call, from Policy to its outcome. */
export const toolCall = callSetup.createMachine({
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
              return { requestId: event.requestId, expiresAt: event.expiresAt, needs: event.needs };
            },
            onDone: [
              { guard: 'wasExecuted', target: '#toolCall.running' },
              { target: '#toolCall.cancelled', actions: 'adoptRefusal' },
            ],
          },
          on: {
            ask: { target: 'gated', reenter: true, actions: 'adoptDigest' },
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
          // The work's own result outranks an error of the tool that started it.
          { ...collect, guard: 'isOutranked' },
          { guard: 'isLatestAttempt', target: 'failed', actions: 'adoptOutcome' },
        ],
        finish: [
          { guard: 'hasSucceeded', target: 'done', actions: 'adoptOutcome' },
          { target: 'failed', actions: 'adoptOutcome' },
        ],
      },
      states: {
        executing: {
          meta: { effect: attemptOf },
          always: [
            { guard: 'isSimulated', target: 'simulating' },
            { guard: 'isDelegated', target: '#toolCall.delegated' },
          ],
          on: {
            suspend,
            finish: finishEarly,
            lost: [
              collect,
              readTimedOut,
              { guard: 'isSafeToRepeat', target: 'replaying', actions: ['noteLoss', 'startAgain'] },
              { target: 'inDoubt', actions: 'noteLoss' },
            ],
            cancel: 'aborting',
          },
        },
        simulating: { meta: { decision: 'simulate' } },
        replaying: {
          meta: { effect: attemptOf },
          on: {
            suspend,
            finish: finishEarly,
            lost: [
              collect,
              readTimedOut,
              { guard: 'mayReplay', actions: ['noteLoss', 'startAgain'] },
              { guard: 'isReadOnly', target: '#toolCall.failed', actions: ['noteLoss', 'giveUp'] },
              { target: 'inDoubt', actions: 'noteLoss' },
            ],
            cancel: 'aborting',
          },
        },
        aborting: {
          meta: { effect: (call) => ({ ...attemptOf(call), isAborted: true }) },
          // A write gets a moment to return. A read is not waited for.
          always: [collect, { guard: 'isReadOnly', target: 'stopping' }],
          on: { suspend: 'stopping', lost: 'stopping' },
        },
        // A cancelled call with no result ends once its tool has been told.
        stopping: {
          always: [
            { guard: 'mustNotify', target: 'notifying' },
            { guard: 'isReadOnly', ...end('cancelled', 'cancelled') },
            end('cancelled', 'unknown'),
          ],
        },
        notifying: {
          meta: { effect: ({ id, cancels }) => nthTry('onCancel', id, cancels) },
          entry: 'countCancel',
          on: { notified: { target: 'stopping', actions: 'noteNotified' }, lost: 'stopping' },
        },
        // The tool has started something, and whoever learns how it ended calls `finishCall`.
        suspended: {
          meta: {
            status: 'waiting',
            deadline: timesOutAt,
            blockedOn: (call) => ({ reason: 'call', detail: call.note, until: timesOutAt(call) }),
          },
          ...reportsWaiting,
          always: collect,
          on: {
            deadline: [
              { guard: 'isOverdueRead', ...end('failed', 'timed_out') },
              { guard: 'isDue', target: 'inDoubt', actions: 'noteTimeout' },
            ],
            cancel: 'stopping',
          },
        },
        collecting: { meta: { decision: 'collect' } },
        // A write whose result was lost is never repeated. Its `reconcile` is asked, and then a person.
        inDoubt: {
          initial: 'choosing',
          on: { cancel: 'stopping' },
          states: {
            choosing: { always: [{ guard: 'canReconcile', target: 'reconciling' }, { target: 'unknown' }] },
            reconciling: {
              meta: { effect: ({ id, checks }) => nthTry('reconcile', id, checks) },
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
              meta: {
                status: 'running',
                deadline: timesOutAt,
                blockedOn: (call) => ({ reason: 'reconcile', until: timesOutAt(call) }),
              },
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

    // The child starts in the commit that stores this state, so there is no attempt to lose.
    delegated: {
      entry: 'startChild',
      initial: 'working',
      on: {
        returned: [
          { guard: 'hasSucceeded', target: 'done', actions: 'adoptOutcome' },
          { target: 'failed', actions: 'adoptOutcome' },
        ],
        pause: { actions: 'tellChild' },
        resume: { actions: 'tellChild' },
        cancel: { target: '.cancelling', actions: 'tellChild' },
      },
      states: {
        working: {
          meta: { status: 'running', blockedOn: childOf },
          on: { childChanged: { guard: 'isChildWaiting', target: 'waiting' } },
        },
        waiting: {
          meta: { status: 'waiting', blockedOn: childOf },
          ...reportsWaiting,
          on: { childChanged: { guard: 'isChildWorking', target: 'working' } },
        },
        // The call ends only after its child has, so no child outlives its parent.
        cancelling: {
          meta: { status: 'running', blockedOn: childOf },
          on: {
            returned: [
              { guard: 'hasSucceeded', target: '#toolCall.done', actions: 'adoptOutcome' },
              end('cancelled', 'cancelled'),
            ],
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
