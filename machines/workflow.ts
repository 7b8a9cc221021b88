import type { Blocker } from './meta.ts';
import { type WorkflowContext, workflowSetup } from './workflow-setup.ts';

/** While calls are open, each says for itself what it waits for. */
function blockerOf({ calls, awaited: { events, timerAt: until } }: WorkflowContext): Blocker | undefined {
  if (calls.length > 0) return undefined;
  if (events.length === 0 && until !== undefined) return { reason: 'timer', until };
  return { reason: 'event', detail: events.join(', ') || undefined, until };
}

const stop = { target: 'stopping', actions: 'noteEnding' } as const;
const endAs = (status: 'completed' | 'failed' | 'cancelled') =>
  ({ guard: { type: 'hasEndedAs', params: status }, target: status }) as const;

/**
 * One run of a user's machine. That machine is data, which the `step` decision advances. This chart runs its
 * calls, each independently of the others, and keeps its earliest timer. So a process that lacks the user's
 * machine can still read, approve and cancel.
 */
export const workflow = workflowSetup.createMachine({
  id: 'workflow',
  context: { calls: [], awaited: { events: [] } },
  initial: 'active',
  meta: { spawned: ({ calls }) => calls.map(({ slot }) => slot) },
  on: { 'xstate.done.actor.call.*': { actions: 'collectCall' } },

  states: {
    active: {
      tags: 'live',
      initial: 'stepping',
      on: {
        stepped: { target: '.stepping', actions: 'applyStep' },
        'xstate.done.actor.call.*': { target: '.stepping', actions: 'collectCall' },
        // The machine may leave the call's state on an overdue timer, so it steps before Policy judges again.
        approved: { target: '.stepping', actions: 'noteApproval' },
        pause: 'paused',
        complete: stop,
        fail: stop,
        cancel: stop,
      },
      states: {
        stepping: { meta: { decision: 'step', needsLease: true }, on: { rested: 'judging' } },
        // One call at a time, so that each verdict sees what the last one reserved of the budget.
        judging: {
          meta: { decision: 'judge', needsLease: true },
          always: { guard: 'areAllJudged', target: 'waiting' },
          on: { judged: { guard: 'isJudgedCallDue', actions: 'applyVerdict' } },
        },
        waiting: {
          meta: { status: 'waiting', deadline: ({ awaited }) => awaited.timerAt, blockedOn: blockerOf },
          on: { deadline: { guard: 'isTimerDue', target: 'stepping' } },
        },
      },
    },

    // Calls that have begun go on. Their results and the timers wait for the resume.
    paused: {
      meta: { status: 'paused' },
      entry: [{ type: 'setPausing', params: true }, { type: 'tellCalls', params: 'pause' }, 'emitPaused'],
      on: {
        approved: { actions: 'noteApproval' },
        resume: {
          target: 'active',
          actions: [
            { type: 'setPausing', params: false },
            { type: 'tellCalls', params: 'resume' },
            'emitResumed',
          ],
        },
        fail: stop,
        cancel: stop,
      },
    },

    // No run ends before each of its calls has a result. The first reason to end stands.
    stopping: {
      meta: { status: 'running' },
      entry: [{ type: 'tellCalls', params: 'cancel' }, 'emitStopped'],
      always: [endAs('completed'), endAs('failed'), endAs('cancelled')],
      on: { cancel: { guard: 'isCancelled', actions: { type: 'tellCalls', params: 'cancel' } } },
    },

    completed: { type: 'final' },
    failed: { type: 'final' },
    cancelled: { type: 'final' },
  },
  output: ({ context }) => context.ending ?? { status: 'cancelled' },
});
