import { assertEvent, assign, emit, enqueueActions, sendParent, setup } from 'xstate';
import type {
  GuardReason,
  LoopContext,
  LoopEnding,
  LoopEvent,
  LoopFact,
  Objection,
} from './agent-loop-types.ts';
import {
  dispatchesFor,
  dispatchFirst,
  isRefusal,
  openCalls,
  ordersFor,
  slotAt,
  staleWrites,
  stopAfter,
  withStarted,
} from './batch.ts';
import type { Meta } from './meta.ts';
import { retry } from './retry.ts';
import { toolCall } from './tool-call.ts';

const MAX_REFUSALS = 3;
const MAX_REPEATS = 8;

/** A question may leave goals open, but nothing passes an armed ReflectGate. */
function objectionTo(event: LoopEvent, { mustReflect }: LoopContext): Objection | undefined {
  assertEvent(event, 'normalized');
  const { answer, reflected } = event;
  if (!answer) return undefined;
  if (mustReflect && !reflected) return 'reflection_missing';
  if (answer.goalsOpen && answer.kind === 'answer') return 'goals_open';
  return answer.flawed && 'evaluation_failed';
}

/** Why the run has to stop short, now that this evidence is in. */
function guardReasonAfter(event: LoopEvent, { guardReason }: LoopContext): GuardReason | undefined {
  assertEvent(event, 'recorded');
  return guardReason ?? (event.repeats >= MAX_REPEATS ? 'no_progress' : undefined);
}

/** The guards and actions that the agent loop's chart names. */
export const loopSetup = setup({
  types: {} as {
    context: LoopContext;
    events: LoopEvent;
    emitted: LoopFact;
    output: LoopEnding;
    meta: Meta<LoopContext>;
  },
  actors: { retry, toolCall },
  guards: {
    isUnderway: ({ context }) => !context.cancelling && !context.error && !context.guardReason,
    isPausing: ({ context }) => context.pausing === true,
    isCancelling: ({ context }) => context.cancelling === true,
    isFailing: ({ context }) => context.error !== undefined,
    isGuarded: ({ context }) => context.guardReason !== undefined,

    hasCalls: ({ context }) => context.calls.length > 0,
    owesEvidence: ({ context }) => context.calls.length + context.ended.length > 0,
    isCallRunning: ({ context }) => context.calls.some((call) => call.started),
    mayPauseCalls: ({ context: { pausing, calls } }) =>
      pausing === true && calls.every((call) => !call.started || call.isWaiting),
    isSearchNext: ({ context }) => context.calls[0]?.retrieval === true,
    isSearchUnstarted: ({ context }) => !context.calls[0]?.started,
    isNextCall: ({ context, event }) => 'id' in event && event.id === context.calls[0]?.id,

    isOutOfSteps: ({ context }) => context.steps >= (context.limits?.steps ?? Infinity),
    isOutOfRecoveries: ({ context }) => context.failingSteps >= (context.limits?.recoveries ?? Infinity),
    isOutOfTokens: ({ context, event }) =>
      event.type === 'measured' && event.tokensUsed >= (context.limits?.tokens ?? Infinity),
    isOutOfMoney: ({ context, event }) =>
      event.type === 'measured' && (event.usdUsed ?? 0) >= (context.limits?.usd ?? Infinity),
    isCrowded: ({ context, event }) => event.type === 'measured' && event.crowded && !context.compacted,
    mayCompactAgain: ({ context }) => context.compacted !== 'after_overflow',
    hasReply: ({ event }) => event.type === 'xstate.done.actor.retry' && event.output.result === 'succeeded',

    startsWithSearch: ({ event }) => event.type === 'normalized' && event.calls[0]?.retrieval === true,
    usesTools: ({ event }) => event.type === 'normalized' && event.calls.length > 0,
    hasNoAnswer: ({ event }) => event.type === 'normalized' && (!event.answer || event.answer.stale === true),
    isRefusedForGood: ({ context, event }) =>
      event.type === 'normalized' &&
      objectionTo(event, context) !== undefined &&
      (context.refusals + 1 >= MAX_REFUSALS || event.answer?.flawed === 'again'),
    isRefused: ({ context, event }) => objectionTo(event, context) !== undefined,
    dropsCallersGoal: ({ event }) =>
      event.type === 'normalized' && event.answer?.kind === 'answer' && event.answer.goalDropped === true,

    refusesAny: ({ event }) => event.type === 'judged' && event.verdicts.some(isRefusal),
    hasStaleWrites: ({ event }) => event.type === 'judged' && staleWrites(event).size > 0,
    allowsNext: ({ context, event }) =>
      event.type === 'judged' && dispatchesFor(context.calls, event.verdicts).length > 0,
    mustStopShort: ({ context, event }) => guardReasonAfter(event, context) !== undefined,
    mustGuardAnswer: ({ context, event }) =>
      event.type === 'evaluated' && !event.passed && !context.guardReason,
  },
  actions: {
    keepLimits: assign(({ event }) => {
      assertEvent(event, 'prepared');
      return { limits: event.limits };
    }),
    countModelCall: assign(({ context }) => ({ modelCalls: context.modelCalls + 1, objection: undefined })),
    askForCompaction: sendParent(({ context }) => ({ type: 'compact', key: context.modelCalls })),
    noteCompaction: assign((_, compacted: LoopContext['compacted']) => ({ compacted })),
    guardAnswer: assign((_, guardReason: GuardReason) => ({ guardReason })),

    /** A step with calls counts as failing until one of them succeeds. */
    countStep: enqueueActions(({ context, event, enqueue }) => {
      assertEvent(event, 'normalized');
      enqueue.assign({
        calls: openCalls(event.calls),
        steps: context.steps + 1,
        failingSteps: context.failingSteps + (event.faulty || event.calls.length > 0 ? 1 : 0),
        mustReflect: context.mustReflect && !event.reflected,
        answerKind: event.answer?.kind,
        compacted: undefined,
      });
      event.calls.forEach((input, position) =>
        enqueue.spawnChild('toolCall', { id: slotAt(position), input }),
      );
    }),
    refuseAnswer: assign(({ context, event }) => ({
      refusals: context.refusals + 1,
      objection: objectionTo(event, context),
    })),
    guardRefusedAnswer: assign(({ context, event }) => ({ guardReason: objectionTo(event, context) })),

    applyVerdicts: enqueueActions(({ context, event, enqueue }) => {
      assertEvent(event, 'judged');
      for (const order of ordersFor(context.calls, event)) enqueue.sendTo(order.slot, order.event);
      const stop = stopAfter(event.verdicts);
      if (stop) enqueue.assign({ guardReason: context.guardReason ?? stop });
    }),
    dispatchNext: enqueueActions(({ context, event, enqueue }) => {
      assertEvent(event, ['judged', 'search']);
      const orders =
        event.type === 'judged'
          ? dispatchesFor(context.calls, event.verdicts)
          : dispatchFirst(context.calls, event.dispatch);
      for (const order of orders) enqueue.sendTo(order.slot, order.event);
      enqueue.assign({ calls: withStarted(context.calls, orders) });
    }),
    tellCalls: enqueueActions(({ context, enqueue }, type: 'cancel' | 'supersede') => {
      for (const { slot } of context.calls) enqueue.sendTo(slot, { type });
    }),
    noteCallChange: assign(({ context, event }) => {
      assertEvent(event, 'callChanged');
      const isWaiting = event.isWaiting || undefined;
      return { calls: context.calls.map((call) => (call.id === event.id ? { ...call, isWaiting } : call)) };
    }),
    collectCall: enqueueActions(({ context, event, enqueue }) => {
      if (!('output' in event && 'id' in event.output)) return;
      const ending = event.output;
      const call = context.calls.find(({ id }) => id === ending.id);
      if (!call) return;
      enqueue.stopChild(call.slot);
      enqueue.assign({
        calls: context.calls.filter((other) => other !== call),
        ended: [...context.ended, ending],
      });
    }),
    weighEvidence: assign(({ context, event }) => {
      assertEvent(event, 'recorded');
      return {
        ended: [],
        failingSteps: event.succeeded ? 0 : context.failingSteps,
        mustReflect: context.mustReflect || event.mutated,
        guardReason: guardReasonAfter(event, context),
      };
    }),

    noteSteer: assign({ failingSteps: 0 }),
    setPausing: enqueueActions(({ context, enqueue }, pausing: boolean) => {
      enqueue.assign({ pausing });
      for (const { slot } of context.calls) enqueue.sendTo(slot, { type: pausing ? 'pause' : 'resume' });
    }),
    emitPaused: emit({ type: 'run.paused' }),
    emitResumed: emit({ type: 'run.resumed' }),
    noteCancel: assign({ cancelling: true }),
    noteError: assign(({ context, event }) => {
      assertEvent(event, ['fail', 'overflowed']);
      const error =
        event.type === 'fail' ? event.error : { code: 'context_overflow', message: event.message };
      return { error: context.error ?? error };
    }),
  },
});
