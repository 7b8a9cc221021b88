import { assertEvent, assign, emit, sendParent, setup } from 'xstate';
import type { Meta } from './meta.ts';

/** Who must agree. Without it, any one reply does, named or not. */
export interface Needs {
  /** How many different people. */
  quorum: number;
  /** A person must hold a role out of each list. */
  roles: string[][];
  /** Who started the run, if they may not answer. */
  starter?: string;
  /** The lists that take the place of `roles` from that time on, which is `afterMs` after the request opened. */
  escalation?: { at: number; afterMs: number; roles: string[][] };
  /** The `afterMs` of an escalation that has taken place. */
  escalatedAfterMs?: number;
}

export interface ApprovalInput {
  requestId: string;
  expiresAt: number;
  needs?: Needs;
}

export interface ApprovalContext extends ApprovalInput {
  /** Who has approved so far, short of the quorum. */
  approvers?: string[];
}

export interface Person {
  name?: string;
  roles?: readonly string[];
}

export type ApprovalEvent =
  /** `digest` is that of the call as the person saw it, or as they edited it. */
  | { type: 'approve'; at: number; digest: string; person?: Person }
  | { type: 'reject'; at: number; person?: Person }
  | { type: 'deadline'; at: number }
  | { type: 'supersede' }
  | { type: 'dispatch' };

export type ApprovalFact =
  | { type: 'request.approved'; requestId: string; by: string }
  | { type: 'request.escalated'; requestId: string; roles: string[][] };

export interface ApprovalEnding {
  outcome: 'executed' | 'rejected' | 'expired' | 'superseded';
}

/** Why this person's reply does not count, if it does not. */
export function ineligibility(
  needs: Needs | undefined,
  { name, roles = [] }: Person = {},
): 'unnamed' | 'starter' | 'role' | undefined {
  if (!needs) return undefined;
  if (!name && (needs.quorum > 1 || needs.starter !== undefined)) return 'unnamed';
  if (name !== undefined && name === needs.starter) return 'starter';
  return needs.roles.every((list) => list.some((role) => roles.includes(role))) ? undefined : 'role';
}

function counts({ expiresAt, needs }: ApprovalContext, event: ApprovalEvent): boolean {
  assertEvent(event, ['approve', 'reject']);
  return event.at < expiresAt && ineligibility(needs, event.person) === undefined;
}

/** How many would have approved with this reply, or 0 if it adds nobody. */
function approvalsWith(context: ApprovalContext, event: ApprovalEvent): number {
  assertEvent(event, 'approve');
  const { approvers = [] } = context;
  return counts(context, event) && !approvers.includes(event.person?.name ?? '') ? approvers.length + 1 : 0;
}

const replies = {
  approve: [
    { guard: 'meetsQuorum', target: 'approved', actions: 'tellCall' },
    { guard: 'addsApprover', actions: ['addApprover', 'emitApproved'] },
  ],
  reject: { guard: 'counts', target: 'rejected' },
  supersede: 'superseded',
} as const;

const expire = { guard: 'isOverdue', target: 'expired' } as const;

/** People's decision on one frozen call. It is used up by the one dispatch that it allows. */
export const approval = setup({
  types: {} as {
    context: ApprovalContext;
    input: ApprovalInput;
    events: ApprovalEvent;
    emitted: ApprovalFact;
    output: ApprovalEnding;
    meta: Meta<ApprovalContext>;
  },
  guards: {
    counts: ({ context, event }) => counts(context, event),
    addsApprover: ({ context, event }) => approvalsWith(context, event) > 0,
    meetsQuorum: ({ context, event }) => approvalsWith(context, event) >= (context.needs?.quorum ?? 1),
    isOverdue: ({ context, event }) => 'at' in event && event.at >= context.expiresAt,
    isTimeToEscalate: ({ context, event }) =>
      'at' in event && event.at >= (context.needs?.escalation?.at ?? Infinity),
  },
  actions: {
    addApprover: assign(({ context: { approvers = [] }, event }) => {
      assertEvent(event, 'approve');
      return { approvers: [...approvers, event.person?.name ?? ''] };
    }),
    widenRoles: assign(({ context: { needs } }) => ({
      needs: needs && {
        ...needs,
        roles: needs.escalation?.roles ?? needs.roles,
        escalation: undefined,
        escalatedAfterMs: needs.escalation?.afterMs,
      },
    })),
    emitApproved: emit(({ context: { requestId, approvers } }) => ({
      type: 'request.approved' as const,
      requestId,
      by: approvers?.at(-1) ?? '',
    })),
    emitEscalated: emit(({ context: { requestId, needs } }) => ({
      type: 'request.escalated' as const,
      requestId,
      roles: needs?.roles ?? [],
    })),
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
      meta: { deadline: ({ expiresAt, needs }) => Math.min(expiresAt, needs?.escalation?.at ?? Infinity) },
      on: { ...replies, deadline: [expire, { guard: 'isTimeToEscalate', target: 'escalated' }] },
    },
    // Further roles are eligible. Those who have approved still count.
    escalated: {
      meta: { deadline: ({ expiresAt }) => expiresAt },
      entry: ['widenRoles', 'emitEscalated'],
      on: { ...replies, deadline: expire },
    },
    approved: { on: { dispatch: 'executed', supersede: 'superseded' } },
    executed: { type: 'final', output: { outcome: 'executed' } },
    rejected: { type: 'final', output: { outcome: 'rejected' } },
    expired: { type: 'final', output: { outcome: 'expired' } },
    superseded: { type: 'final', output: { outcome: 'superseded' } },
  },
  output: ({ event }) => event.output as ApprovalEnding,
});
