import { assertEvent, assign, setup } from 'xstate';
import type { Meta } from './meta.ts';

export interface DeliveryContext {
  failures: number;
  retryAt: number;
}

export type DeliveryEvent =
  /** Whether the event is still in the feed. It leaves when its session is deleted. */
  | { type: 'checked'; exists: boolean }
  | { type: 'accepted' }
  /** `jitter` is a random number from 0 to 1. */
  | { type: 'failed'; at: number; jitter: number; retryAfterMs?: number }
  | { type: 'recorded' }
  | { type: 'deadline'; at: number }
  /** This worker has lost the address's lease, or is shutting down. */
  | { type: 'lost' };

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 5 * 60_000;

function effect(name: 'check' | 'send' | 'record'): Meta<DeliveryContext> {
  return { effect: ({ failures }) => ({ name, key: `${name} ${failures}` }) };
}

/**
 * One event on its way to one webhook. No number of failures ends it, since the events behind it must stay in
 * order. It is not stored: the next holder of the lease starts again from the address's cursor.
 */
export const delivery = setup({
  types: {} as { context: DeliveryContext; events: DeliveryEvent; meta: Meta<DeliveryContext> },
  guards: {
    exists: ({ event }) => event.type === 'checked' && event.exists,
    isDue: ({ context, event }) => event.type === 'deadline' && event.at >= context.retryAt,
  },
  actions: {
    backOff: assign(({ context: { failures }, event }) => {
      assertEvent(event, 'failed');
      const waitMs = Math.max(
        FIRST_WAIT_MS * 2 ** failures * (1 + event.jitter / 2),
        event.retryAfterMs ?? 0,
      );
      return { failures: failures + 1, retryAt: event.at + Math.round(Math.min(waitMs, LONGEST_WAIT_MS)) };
    }),
  },
}).createMachine({
  id: 'delivery',
  context: { failures: 0, retryAt: 0 },
  initial: 'checking',
  on: { lost: '.abandoned' },
  states: {
    checking: {
      meta: effect('check'),
      on: { checked: [{ guard: 'exists', target: 'sending' }, { target: 'dropped' }] },
    },
    sending: {
      meta: effect('send'),
      on: { accepted: 'recording', failed: { target: 'waiting', actions: 'backOff' } },
    },
    waiting: {
      meta: { deadline: ({ retryAt }) => retryAt },
      on: { deadline: { guard: 'isDue', target: 'checking' } },
    },
    // The cursor moves only after the receiver has the event, so a crash in between sends it again.
    recording: { meta: effect('record'), on: { recorded: 'delivered' } },
    delivered: { type: 'final' },
    dropped: { type: 'final' },
    abandoned: { type: 'final' },
  },
});
