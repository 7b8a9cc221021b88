import { limiter, type LimiterContext } from '../../machines/limiter.ts';
import type { Spec } from './spec.ts';

const CALLS = ['acquire', 'succeeded', 'released', 'rateLimited', 'close'];

export const limiterSpec: Spec = {
  machine: limiter,
  inputs: [{ concurrency: 2 }],
  events: [
    ...['acquire', 'succeeded', 'released', 'close'].map((type) => ({ type })),
    { type: 'rateLimited', at: 0, baseMs: 500, maxMs: 1000 },
    { type: 'deadline', at: 3_600_000, hasQueue: false },
  ],
  neverTaken: [
    { type: 'deadline', at: 499, hasQueue: false },
    { type: 'deadline', at: 3_600_000, hasQueue: true, exceptIn: 'paused' },
  ],
  // Every event is offered everywhere, so a call can also end that never began.
  essenceOf: ({ inFlight }: LimiterContext) => Math.max(0, inFlight),
  accepts: {
    'serving.open': CALLS,
    'serving.throttled': [...CALLS, 'deadline'],
    paused: ['deadline', 'close'],
  },
};
