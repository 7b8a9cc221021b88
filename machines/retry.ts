import { assertEvent, assign, emit, setup } from 'xstate';
import type { KernelEvent, Meta } from './meta.ts';

export interface RetryPolicy {
  /** How many attempts may fail, the first one included. */
  attempts: number;
  /** How many attempts may be lost with their worker. */
  crashes: number;
  baseMs: number;
  maxMs: number;
}

export interface RetryInput {
  /** The effect that each attempt runs. `key` tells this piece of work from the run's others. */
  work: { name: string; key: string | number };
  policy: RetryPolicy;
}

export interface RetryContext extends RetryInput {
  attempt: number;
  failures: number;
  crashes: number;
  retryAt: number;
  lastFailure?: string;
  /** The error code that the last failure asked for. */
  lastCode?: string;
}

export type RetryEvent =
  | { type: 'succeed' }
  /** A transient failure. `jitter` is a random number from 0 to 1. */
  | { type: 'fail'; at: number; jitter: number; message: string; code?: string; retryAfterMs?: number }
  /** `lost` counts as a crash. `interrupt` is a shutdown in good order, and counts as nothing. */
  | KernelEvent;

export type RetryFact =
  | { type: 'attempt.abandoned' }
  | { type: 'retry.scheduled'; attempt: number; retryAt: number; reason: string };

export interface RetryEnding {
  result: 'succeeded' | 'spent' | 'crash_loop';
  lastFailure?: string;
  lastCode?: string;
}

const LONGEST_WAIT_MS = 15 * 60_000;

/** For work that is repeated only when its worker dies. */
export function onlyAfterCrashes(crashes: number): RetryPolicy {
  return { attempts: 1, crashes, baseMs: 0, maxMs: 0 };
}

function backoffMs({ policy, failures }: RetryContext, jitter: number): number {
  return Math.round(Math.min(policy.maxMs, policy.baseMs * 2 ** failures * (1 + jitter / 2)));
}

const endings = {
  succeed: '#retry.succeeded',
  fail: [
    {
      guard: 'mayFailAgain',
      target: '#retry.retrying.waiting',
      actions: ['schedule', 'countFailure', 'emitScheduled'],
    },
    { target: '#retry.failed', actions: 'countFailure' },
  ],
  lost: [
    {
      guard: 'mayCrashAgain',
      target: '#retry.retrying.attempting',
      reenter: true,
      actions: ['countCrash', 'emitAbandoned'],
    },
    { target: '#retry.failed', actions: ['countCrash', 'emitAbandoned'] },
  ],
  interrupt: { target: '#retry.retrying.waiting', actions: 'emitAbandoned' },
} as const;

const attempting: Meta<RetryContext> = {
  effect: ({ work, attempt }) => ({ name: work.name, key: `${work.key} ${attempt}` }),
};

/** The attempts at one piece of work. The wait between two is a stored deadline, not a timer. */
export const retry = setup({
  types: {} as {
    context: RetryContext;
    input: RetryInput;
    events: RetryEvent;
    emitted: RetryFact;
    output: RetryEnding;
    meta: Meta<RetryContext>;
  },
  guards: {
    mayFailAgain: ({ context, event }) => {
      assertEvent(event, 'fail');
      return context.failures + 1 < context.policy.attempts && (event.retryAfterMs ?? 0) <= LONGEST_WAIT_MS;
    },
    mayCrashAgain: ({ context }) => context.crashes + 1 < context.policy.crashes,
    isDue: ({ context, event }) => 'at' in event && event.at >= context.retryAt,
  },
  actions: {
    countAttempt: assign({ attempt: ({ context }) => context.attempt + 1 }),
    countCrash: assign({ crashes: ({ context }) => context.crashes + 1 }),
    countFailure: assign(({ context, event }) => {
      assertEvent(event, 'fail');
      return { failures: context.failures + 1, lastFailure: event.message, lastCode: event.code };
    }),
    emitAbandoned: emit({ type: 'attempt.abandoned' }),
    emitScheduled: emit(({ context: { attempt, retryAt, lastFailure = '' } }) => ({
      type: 'retry.scheduled' as const,
      attempt: attempt + 1,
      retryAt,
      reason: lastFailure,
    })),
    schedule: assign(({ context, event }) => {
      assertEvent(event, 'fail');
      return { retryAt: event.at + Math.max(backoffMs(context, event.jitter), event.retryAfterMs ?? 0) };
    }),
  },
}).createMachine({
  id: 'retry',
  context: ({ input }) => ({ ...input, attempt: 1, failures: 0, crashes: 0, retryAt: 0 }),
  initial: 'firstAttempt',
  states: {
    firstAttempt: { meta: attempting, on: endings },
    retrying: {
      initial: 'waiting',
      states: {
        waiting: {
          meta: {
            deadline: ({ retryAt }) => retryAt,
            blockedOn: ({ retryAt }) => ({ reason: 'retry', until: retryAt }),
            status: 'running',
          },
          on: { deadline: { guard: 'isDue', target: 'attempting' } },
        },
        attempting: { meta: attempting, entry: 'countAttempt', on: endings },
      },
    },
    succeeded: { type: 'final', output: { result: 'succeeded' } },
    failed: {
      type: 'final',
      output: ({ context }): RetryEnding => ({
        result: context.crashes >= context.policy.crashes ? 'crash_loop' : 'spent',
        lastFailure: context.lastFailure,
        lastCode: context.lastCode,
      }),
    },
  },
  output: ({ event }) => event.output as RetryEnding,
});
