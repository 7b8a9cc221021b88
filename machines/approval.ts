import { assertEvent, sendParent, setup } from 'xstate';
import type { Meta } from './meta.ts';

export interface ApprovalContext {
  requestId: string;
  expiresAt: number;
}

export type ApprovalEvent =
  /** `digest` is that of the call as the person saw it, or as they edited it. */
  | { type: 'approve'; at: number; digest: string }
  | { type: 'reject'; at: number }
  | { type: 'deadline'; at: number }
  | { type: 'supersede' }
  | { type: 'dispatch' };

export interface ApprovalEnding {
  outcome: 'executed' | 'rejected' | 'expired' | 'superseded';
}

/** One person's decision on one frozen call. It is used up by the one dispatch that it allows. */
export const approval = setup({
  types: {} as {
    context: ApprovalContext;
    input: ApprovalContext;
    events: ApprovalEvent;
    output: ApprovalEnding;
    meta: Meta<ApprovalContext>;
  },
  guards: {
    isInTime: ({ context, event }) => 'at' in event && event.at < context.expiresAt,
    isOverdue: ({ context, event }) => 'at' in event && event.at >= context.expiresAt,
  },
  actions: {
    tellCall: sendParent(({ event }) => {
      assertEvent(event, 'approve');
      return { type: 'approved', digest: event.digest };
    }),
  },
}).createMachine({
  id: 'approval',
  context: ({ input }) => input,
  initial: 'waiting',
  states: {
    waiting: {
      meta: { deadline: ({ expiresAt }) => expiresAt },
      on: {
        approve: { guard: 'isInTime', target: 'approved', actions: 'tellCall' },
        reject: { guard: 'isInTime', target: 'rejected' },
        deadline: { guard: 'isOverdue', target: 'expired' },
        supersede: 'superseded',
      },
    },
    approved: { on: { dispatch: 'executed', supersede: 'superseded' } },
    executed: { type: 'final', output: { outcome: 'executed' } },
    rejected: { type: 'final', output: { outcome: 'rejected' } },
    expired: { type: 'final', output: { outcome: 'expired' } },
    superseded: { type: 'final', output: { outcome: 'superseded' } },
  },
  output: ({ event }) => event.output as ApprovalEnding,
});
