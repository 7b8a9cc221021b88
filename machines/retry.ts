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

/** One pass over the alternatives, such as a model and its fallbacks. It counts as one failure if they all fail. */
interface Round {
  /** The position of the one to try. */
  alternative: number;
  /** One of those before it may work later. */
  mayRecover: boolean;
  /** The latest time that one of them asked to be left alone until. */
  notBefore: number;
}

export interface RetryContext extends RetryInput {
  /** Absent while the first alternative is the one to try. */
  round?: Round;
  /** How often an attempt could not begin. */
  deferrals?: number;
  /** What the latest of those waits for. */
  queuedFor?: string;
  attempt: number;
  failures: number;
  crashes: number;
  retryAt: number;
  lastFailure?: string;
  /** The error code that the last failure asked for. */
  lastCode?: string;
}

export interface RetryFailure {
  message: string;
  code?: string;
  retryAfterMs?: number;
  /** No later attempt with this alternative can succeed. */
  isPermanent?: boolean;
  /** It is the fault of the calls around it, and does not count. `MOST_EXCUSED` bounds that. */
  isExcused?: boolean;
  /** How many there are, the one that failed included. 1 by default. */
  alternatives?: number;
}

export type RetryEvent =
  | { type: 'succeed' }
  /** `jitter` is a random number from 0 to 1. */
  | ({ type: 'fail'; at: number; jitter: number } & RetryFailure)
  /** The attempt has not begun, and waits for its turn at that model. It counts as nothing. */
  | { type: 'defer'; at: number; jitter: number; model: string }
  | { type: 'admit'; at: number }
  /** `lost` counts as a crash. `interrupt` is a shutdown in good order, and counts as nothing. */
  | KernelEvent;

export type RetryFact =
  | { type: 'attempt.abandoned'; alternative: number }
  | { type: 'retry.scheduled'; attempt: number; alternative: number; retryAt: number; reason: string };

export interface RetryEnding {
  result: 'succeeded' | 'spent' | 'crash_loop';
  lastFailure?: string;
  lastCode?: string;
}

export const LONGEST_WAIT_MS = 15 * 60_000;
/** A request that is always turned away, while others are served, must still come to an end. */
const MOST_EXCUSED = 10;
/** The queue is in one worker's memory, and that worker may die. So a deferred attempt also asks again by itself. */
const ASK_AGAIN = { baseMs: 5000, maxMs: 60_000 };

/** For work that is repeated only when its worker dies. */
export function onlyAfterCrashes(crashes: number): RetryPolicy {
  return { attempts: 1, crashes, baseMs: 0, maxMs: 0 };
}

function backoffMs({ baseMs, maxMs }: typeof ASK_AGAIN, count: number, jitter: number): number {
  return Math.round(Math.min(maxMs, baseMs * 2 ** count * (1 + jitter / 2)));
}

export function alternativeOf({ round }: RetryContext): number {
  return round?.alternative ?? 0;
}

/** The round, with this failure in it. */
function roundAfter({ round }: RetryContext, event: RetryEvent): Round {
  assertEvent(event, 'fail');
  const { alternative = 0, mayRecover = false, notBefore = 0 } = round ?? {};
  const { at, isPermanent, retryAfterMs = 0 } = event;
  const isTransient = !isPermanent && retryAfterMs <= LONGEST_WAIT_MS;
  return {
    alternative: alternative + 1,
    mayRecover: mayRecover || isTransient,
    notBefore: isTransient ? Math.max(notBefore, at + retryAfterMs) : notBefore,
  };
}

const endings = {
  succeed: '#retry.succeeded',
  fail: [
    // It passes through `waiting`, with no wait, since only a worker that may start work sends `deadline`.
    { guard: 'hasAlternative', target: '#retry.retrying.waiting', actions: ['fallBack', 'emitScheduled'] },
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
      actions: ['countCrash', 'countAttempt', 'emitAbandoned'],
    },
    { target: '#retry.failed', actions: ['countCrash', 'emitAbandoned'] },
  ],
  defer: { target: '#retry.retrying.queued', actions: 'queue' },
  interrupt: { target: '#retry.retrying.waiting', actions: 'emitAbandoned' },
} as const;

const attempting: Meta<RetryContext> = {
  effect: ({ work, attempt, crashes, deferrals }) => ({
    name: work.name,
    key: `${work.key} ${attempt}${deferrals ? `.${deferrals}` : ''}`,
    losses: crashes,
  }),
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
    hasAlternative: ({ context, event }) =>
      event.type === 'fail' && alternativeOf(context) + 1 < (event.alternatives ?? 1),
    mayFailAgain: ({ context, event }) =>
      context.failures + 1 < context.policy.attempts && roundAfter(context, event).mayRecover,
    mayCrashAgain: ({ context }) => context.crashes + 1 < context.policy.crashes,
    isDue: ({ context, event }) => 'at' in event && event.at >= context.retryAt,
  },
  actions: {
    countAttempt: assign({ attempt: ({ context }) => context.attempt + 1 }),
    countCrash: assign({ crashes: ({ context }) => context.crashes + 1 }),
    countFailure: assign(({ context, event }) => {
      assertEvent(event, 'fail');
      const counts = !event.isExcused || context.attempt > MOST_EXCUSED;
      return {
        failures: context.failures + Number(counts),
        lastFailure: event.message,
        lastCode: event.code,
      };
    }),
    fallBack: assign(({ context, event }) => {
      assertEvent(event, 'fail');
      return { round: roundAfter(context, event), retryAt: event.at, lastFailure: event.message };
    }),
    queue: assign(({ context: { deferrals = 0 }, event }) => {
      assertEvent(event, 'defer');
      const retryAt = event.at + backoffMs(ASK_AGAIN, deferrals, event.jitter);
      return { deferrals: deferrals + 1, queuedFor: event.model, retryAt };
    }),
    makeDue: assign(({ event }) => {
      assertEvent(event, 'admit');
      return { retryAt: event.at };
    }),
    emitAbandoned: emit(({ context }) => ({
      type: 'attempt.abandoned' as const,
      alternative: alternativeOf(context),
    })),
    emitScheduled: emit(({ context }) => ({
      type: 'retry.scheduled' as const,
      attempt: context.attempt + 1,
      alternative: alternativeOf(context),
      retryAt: context.retryAt,
      reason: context.lastFailure ?? '',
    })),
    schedule: assign(({ context, event }) => {
      assertEvent(event, 'fail');
      const { notBefore } = roundAfter(context, event);
      return {
        round: undefined,
        retryAt: Math.max(event.at + backoffMs(context.policy, context.failures, event.jitter), notBefore),
      };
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
          on: { deadline: { guard: 'isDue', target: 'attempting', actions: 'countAttempt' } },
        },
        queued: {
          meta: {
            deadline: ({ retryAt }) => retryAt,
            blockedOn: ({ queuedFor }) => ({ reason: 'model', detail: queuedFor }),
            status: 'running',
          },
          on: { admit: { actions: 'makeDue' }, deadline: { guard: 'isDue', target: 'attempting' } },
        },
        attempting: { meta: attempting, on: endings },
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
