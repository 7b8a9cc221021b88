import { assign } from 'xstate';
import { loopSetup } from './agent-loop-setup.ts';
import type { GuardReason, LoopEnding, TerminalFailure } from './agent-loop-types.ts';
import { onlyAfterCrashes, type RetryEnding } from './retry.ts';

export const MAX_CRASHES = 5;

export const CRASH_LOOP: TerminalFailure = {
  code: 'crash_loop',
  message: `The worker died ${MAX_CRASHES} times on one step. Look in its logs for the cause.`,
};

function failureAfter({
  result,
  lastFailure = '',
  lastCode = 'model_unavailable',
}: RetryEnding): TerminalFailure {
  return result === 'crash_loop' ? CRASH_LOOP : { code: lastCode, message: lastFailure };
}

const guarded = (reason: GuardReason) =>
  ({ target: '#agentLoop.generate', actions: { type: 'guardAnswer', params: reason } }) as const;

const pauseHere = { guard: 'isPausing', target: '#agentLoop.paused' } as const;
const resume = [{ type: 'setPausing', params: false }, 'emitResumed'] as const;
const cancelCalls = { type: 'tellCalls', params: 'cancel' } as const;

/**
 * One run. Most states name a `decision`: a handler that works something out and reports it, in an event such
 * as `measured` or `judged`. What follows from the report is decided here.
 */
export const agentLoop = loopSetup.createMachine({
  id: 'agentLoop',
  context: { calls: [], ended: [], modelCalls: 0, steps: 0, failingSteps: 0, refusals: 0 },
  initial: 'prepareContext',
  meta: { spawned: ({ calls }) => calls.map(({ slot }) => slot) },

  on: {
    'xstate.done.actor.call.*': { target: '.evidence', actions: 'collectCall' },
    callChanged: { actions: 'noteCallChange' },
    steer: { guard: 'isUnderway', actions: ['noteSteer', { type: 'tellCalls', params: 'supersede' }] },
    pause: { actions: { type: 'setPausing', params: true } },
    resume: { guard: 'isPausing', actions: { type: 'setPausing', params: false } },
    // No run ends before each of its calls has a result.
    cancel: [
      { guard: 'owesEvidence', target: '.evidence', actions: ['noteCancel', cancelCalls] },
      { target: '.cancelled' },
    ],
    fail: [
      { guard: 'owesEvidence', target: '.evidence', actions: ['noteError', cancelCalls] },
      { target: '.failed', actions: 'noteError' },
    ],
  },

  states: {
    prepareContext: {
      meta: { decision: 'prepare', needsLease: true },
      always: pauseHere,
      on: {
        prepared: [
          // The Planner never gets to rewrite a frozen call.
          { guard: 'hasCalls', target: 'policy', actions: 'keepLimits' },
          { target: 'planner', actions: 'keepLimits' },
        ],
      },
    },

    planner: {
      initial: 'measuring',
      states: {
        measuring: {
          meta: { decision: 'measure', needsLease: true },
          always: [
            pauseHere,
            { guard: 'isOutOfRecoveries', ...guarded('recovery_exhausted') },
            { guard: 'isOutOfSteps', ...guarded('step_limit') },
          ],
          on: {
            measured: [
              { guard: 'isOutOfTokens', ...guarded('token_limit') },
              { guard: 'isOutOfMoney', ...guarded('cost_limit') },
              {
                guard: 'isCrowded',
                target: 'compacting',
                actions: { type: 'noteCompaction', params: 'early' },
              },
              { target: 'asking' },
            ],
          },
        },
        asking: {
          entry: 'countModelCall',
          invoke: {
            id: 'retry',
            src: 'retry',
            input: ({ context }) => ({
              work: { name: 'plan', key: context.modelCalls },
              policy: context.limits?.retry ?? onlyAfterCrashes(MAX_CRASHES),
            }),
            onDone: [
              { guard: 'hasReply', target: '#agentLoop.normalize' },
              {
                target: '#agentLoop.failed',
                actions: assign({ error: ({ event }) => failureAfter(event.output) }),
              },
            ],
          },
          on: {
            overflowed: [
              {
                guard: 'mayCompactAgain',
                target: 'compacting',
                actions: { type: 'noteCompaction', params: 'after_overflow' },
              },
              { target: '#agentLoop.failed', actions: 'noteError' },
            ],
          },
        },
        compacting: { entry: 'askForCompaction', on: { compacted: 'measuring' } },
      },
    },

    // The reply holds calls to make, or an answer that may yet be refused. The `plan` effect, which has it in
    // hand, says which in the same commit.
    normalize: {
      on: {
        normalized: [
          { guard: 'startsWithSearch', target: 'retrieve', actions: 'countStep' },
          { guard: 'usesTools', target: 'policy', actions: 'countStep' },
          { guard: 'hasNoAnswer', target: 'planner', actions: 'countStep' },
          { guard: 'isRefusedForGood', target: 'generate', actions: ['guardRefusedAnswer', 'countStep'] },
          { guard: 'isRefused', target: 'planner', actions: ['refuseAnswer', 'countStep'] },
          {
            guard: 'dropsCallersGoal',
            target: 'generate',
            actions: [{ type: 'guardAnswer', params: 'goal_dropped' }, 'countStep'],
          },
          { target: 'generate', actions: 'countStep' },
        ],
      },
    },

    policy: {
      meta: { decision: 'judge', needsLease: true },
      always: pauseHere,
      on: {
        judged: [
          { guard: 'refusesAny', target: 'evidence', actions: 'applyVerdicts' },
          { guard: 'hasStaleWrites', target: 'evidence', actions: 'applyVerdicts' },
          { guard: 'allowsNext', target: 'toolNode', actions: ['applyVerdicts', 'dispatchNext'] },
          { target: 'approval', actions: 'applyVerdicts' },
        ],
      },
    },

    // Waits for a person, for days if need be. Policy then judges the call afresh.
    approval: {
      meta: { status: 'waiting' },
      always: pauseHere,
      on: { approved: { guard: 'isNextCall', target: 'prepareContext' } },
    },

    // The calls run as actors of their own. The end of each leads to `evidence`, as it does anywhere.
    toolNode: { always: { guard: 'mayPauseCalls', target: 'paused' } },

    // A search of the agent's knowledge, which needs no verdict.
    retrieve: {
      meta: { decision: ({ calls }) => (calls[0]?.started ? undefined : 'search'), needsLease: true },
      on: { search: { guard: 'isSearchUnstarted', actions: 'dispatchNext' } },
    },

    evidence: {
      meta: { decision: 'weigh' },
      on: {
        recorded: [
          { guard: 'isSearchNext', target: 'retrieve', actions: 'weighEvidence' },
          { guard: 'isCallRunning', target: 'toolNode', actions: 'weighEvidence' },
          { guard: 'hasCalls', target: 'policy', actions: 'weighEvidence' },
          { guard: 'isFailing', target: 'failed', actions: 'weighEvidence' },
          { guard: 'isCancelling', target: 'cancelled', actions: 'weighEvidence' },
          { guard: 'mustStopShort', target: 'generate', actions: 'weighEvidence' },
          { target: 'planner', actions: 'weighEvidence' },
        ],
      },
    },

    // A guarded answer is one that Detent writes itself, since the run had to stop short.
    generate: {
      initial: 'drafting',
      states: {
        drafting: {
          meta: { decision: 'draft', needsLease: ({ guardReason }) => guardReason !== undefined },
          on: { drafted: [{ guard: 'isGuarded', target: 'explaining' }, { target: '#agentLoop.evaluate' }] },
        },
        // Whether or not the model explains, the facts make an answer.
        explaining: {
          entry: 'countModelCall',
          invoke: {
            id: 'retry',
            src: 'retry',
            input: ({ context }) => ({
              work: { name: 'explain', key: context.modelCalls },
              policy: onlyAfterCrashes(MAX_CRASHES),
            }),
            onDone: '#agentLoop.evaluate',
          },
        },
      },
    },

    evaluate: {
      meta: { decision: 'evaluate' },
      on: {
        evaluated: [{ guard: 'mustGuardAnswer', ...guarded('evaluation_failed') }, { target: 'completed' }],
      },
    },

    paused: {
      meta: { status: 'paused' },
      entry: 'emitPaused',
      on: {
        resume: [
          { guard: 'isCallRunning', target: 'toolNode', actions: resume },
          { target: 'prepareContext', actions: resume },
        ],
      },
    },

    completed: {
      type: 'final',
      output: ({ context: { guardReason, answerKind = 'answer' } }): LoopEnding => ({
        status: 'completed',
        outputKind: guardReason ? 'guarded' : answerKind,
        guardReason,
      }),
    },
    failed: { type: 'final', output: ({ context }) => ({ status: 'failed', error: context.error }) },
    cancelled: { type: 'final', output: { status: 'cancelled' } },
  },
  output: ({ event }) => event.output as LoopEnding,
});
