import { delivery, type DeliveryContext } from '../../machines/delivery.ts';
import type { Spec } from './spec.ts';

export const deliverySpec: Spec = {
  machine: delivery,
  events: [
    ...['accepted', 'recorded', 'lost'].map((type) => ({ type })),
    { type: 'checked', exists: true },
    { type: 'checked', exists: false },
    { type: 'failed', at: 0, jitter: 1 },
    { type: 'failed', at: 0, jitter: 0, retryAfterMs: 24 * 3_600_000 },
    { type: 'deadline', at: 5 * 60_000 },
  ],
  neverTaken: [{ type: 'deadline', at: 999 }],
  essenceOf: ({ retryAt }: DeliveryContext) => retryAt,
  accepts: {
    checking: ['checked', 'lost'],
    sending: ['accepted', 'failed', 'lost'],
    waiting: ['deadline', 'lost'],
    recording: ['recorded', 'lost'],
  },
};
