import { assertEvent, assign, setup } from 'xstate';

export interface LimiterContext {
  /** What the user allows. */
  concurrency: number;
  inFlight: number;
  /** How many calls the provider was still serving at the last rate limit. At least 1. */
  accepted: number;
  /** Since that rate limit. A round is as many successes as the limit allows at once. */
  rounds: number;
  /** Pauses with no success between them. */
  pauses: number;
  /** When the pause ends, or the throttling may. */
  until: number;
}

/** A call that has been acquired ends in one of `succeeded`, `released` and `rateLimited`. */
export type LimiterEvent =
  | { type: 'acquire' }
  | { type: 'succeeded' }
  | { type: 'released' }
  /** `baseMs` and `maxMs` are those of the caller's own back-off. */
  | { type: 'rateLimited'; at: number; retryAfterMs?: number; baseMs: number; maxMs: number }
  | { type: 'deadline'; at: number; hasQueue: boolean }
  | { type: 'close' };

/** Each call above the provider's limit costs its run an attempt, so the first is tried only after this many. */
const ROUNDS_BEFORE_GROWTH = 3;
const LONGEST_BACKOFF_MS = 4000;
const FORGET_AFTER_MS = 60_000;

/** Grows slowly near the last known limit, and faster the longer no rate limit comes, as TCP's CUBIC does. */
function limitOf({ concurrency, accepted, rounds }: LimiterContext): number {
  return Math.min(concurrency, accepted + Math.floor((rounds / ROUNDS_BEFORE_GROWTH) ** 3));
}

/**
 * How many calls one worker has in flight to one model. It is not stored, and workers share nothing: each finds its
 * part of the provider's capacity from the rate limits that it gets.
 */
export const limiter = setup({
  types: {} as { context: LimiterContext; input: { concurrency?: number }; events: LimiterEvent },
  guards: {
    isBelowConcurrency: ({ context }) => context.inFlight < context.concurrency,
    isBelowLimit: ({ context }) => context.inFlight < limitOf(context),
    hasOtherCalls: ({ context }) => context.inFlight > 1,
    isDue: ({ context, event }) => event.type === 'deadline' && event.at >= context.until,
    // A queue would reach the provider all at once.
    isCalm: ({ context, event }) => event.type === 'deadline' && event.at >= context.until && !event.hasQueue,
  },
  actions: {
    begin: assign({ inFlight: ({ context }) => context.inFlight + 1 }),
    end: assign({ inFlight: ({ context }) => context.inFlight - 1 }),
    // Counted in rounds, a worker with a small part of the capacity grows as soon as one with a large part.
    grow: assign({ rounds: ({ context }) => context.rounds + 1 / limitOf(context), pauses: 0 }),
    throttle: assign(({ context, event }) => {
      assertEvent(event, 'rateLimited');
      return { accepted: context.inFlight, rounds: 0, until: event.at + FORGET_AFTER_MS };
    }),
    resume: assign({ accepted: 1, rounds: 0, until: ({ context }) => context.until + FORGET_AFTER_MS }),
    backOff: assign(({ context: { pauses }, event }) => {
      assertEvent(event, 'rateLimited');
      const backoffMs = Math.min(event.baseMs * 2 ** pauses, event.maxMs, LONGEST_BACKOFF_MS);
      // The count stops where the wait does, or it would overflow.
      const isGrowing = backoffMs > 0 && backoffMs < Math.min(event.maxMs, LONGEST_BACKOFF_MS);
      return { pauses: pauses + Number(isGrowing), until: event.at + (event.retryAfterMs ?? backoffMs) };
    }),
    forget: assign({ pauses: 0 }),
  },
}).createMachine({
  id: 'limiter',
  context: ({ input: { concurrency = Infinity } }) => ({
    concurrency,
    inFlight: 0,
    accepted: 1,
    rounds: 0,
    pauses: 0,
    until: 0,
  }),
  initial: 'serving',
  on: { close: '.closed' },
  states: {
    serving: {
      initial: 'open',
      on: {
        released: { actions: 'end' },
        rateLimited: [
          { guard: 'hasOtherCalls', target: '.throttled', actions: ['end', 'throttle'] },
          { target: 'paused', actions: ['end', 'backOff'] },
        ],
      },
      states: {
        open: {
          on: { acquire: { guard: 'isBelowConcurrency', actions: 'begin' }, succeeded: { actions: 'end' } },
        },
        throttled: {
          on: {
            acquire: { guard: 'isBelowLimit', actions: 'begin' },
            succeeded: { actions: ['end', 'grow'] },
            deadline: { guard: 'isCalm', target: 'open', actions: 'forget' },
          },
        },
      },
    },
    // Even one call was too many, and none is in flight. After the wait, one tries again.
    paused: { on: { deadline: { guard: 'isDue', target: 'serving.throttled', actions: 'resume' } } },
    closed: { type: 'final' },
  },
});
