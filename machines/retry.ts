import { assertEvent, assign, setup } from 'xstate';

export interface RetryPolicy {
  /** How many attempts may fail, the first one included. */
  attempts: number;
  /** How many attempts may be lost with their worker. */
  crashes: number;
  baseMs: number;
  maxMs: number;
}

export interface RetryContext {
  policy: RetryPolicy;
  attempt: number;
  failures: number;
  crashes: number;
  retryAt: number;
  lastFailure?: string;
}

export type RetryEvent =
  | { type: 'succeed' }
  /** A transient failure. `jitter` is a random number from 0 to 1. */
  | { type: 'fail'; at: number; jitter: number; message: string; retryAfterMs?: number }
  /** The worker died with the attempt in flight. */
  | { type: 'lose' }
  /** The worker shut down in good order, which is nobody's failure. */
  | { type: 'interrupt' }
  | { type: 'deadline'; at: number };

export interface RetryEnding {
  result: 'succeeded' | 'spent' | 'crash_loop';
  lastFailure?: string;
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
    { guard: 'mayFailAgain', target: '#retry.retrying.waiting', actions: ['schedule', 'countFailure'] },
    { target: '#retry.failed', actions: 'countFailure' },
  ],
  lose: [
    { guard: 'mayCrashAgain', target: '#retry.retrying.attempting', reenter: true, actions: 'countCrash' },
    { target: '#retry.failed', actions: 'countCrash' },
  ],
  interrupt: '#retry.retrying.waiting',
} as const;

/** The attempts at one piece of work. The wait between two is a stored deadline, not a timer. */
export const retry = setup({
  types: {} as { context: RetryContext; input: RetryPolicy; events: RetryEvent; output: RetryEnding },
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
      return { failures: context.failures + 1, lastFailure: event.message };
    }),
    schedule: assign(({ context, event }) => {
      assertEvent(event, 'fail');
      return { retryAt: event.at + Math.max(backoffMs(context, event.jitter), event.retryAfterMs ?? 0) };
    }),
  },
}).createMachine({
  id: 'retry',
  context: ({ input }) => ({ policy: input, attempt: 1, failures: 0, crashes: 0, retryAt: 0 }),
  initial: 'firstAttempt',
  states: {
    firstAttempt: { tags: 'inFlight', on: endings },
    retrying: {
      initial: 'waiting',
      states: {
        waiting: { on: { deadline: { guard: 'isDue', target: 'attempting' } } },
        attempting: { tags: 'inFlight', entry: 'countAttempt', on: endings },
      },
    },
    succeeded: { type: 'final', output: { result: 'succeeded' } },
    failed: {
      type: 'final',
      output: ({ context }): RetryEnding => ({
        result: context.crashes >= context.policy.crashes ? 'crash_loop' : 'spent',
        lastFailure: context.lastFailure,
      }),
    },
  },
  output: ({ event }) => event.output as RetryEnding,
});
