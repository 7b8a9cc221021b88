import { assertEvent, assign, emit, enqueueActions, sendParent, sendTo, setup } from 'xstate';
import { approval } from './approval.ts';
import type { Meta } from './meta.ts';
import type {
  CallContext,
  CallEnding,
  CallEvent,
  CallFact,
  CallInput,
  Refusal,
  CallOutcome,
} from './tool-call-types.ts';

const MAX_REPLAYS = 3;
const MAX_RETRIEVAL_REPLAYS = 4;
const MAX_CHECKS = 4;
const MAX_CANCELS = 5;

export function timesOutAt({ dispatch }: CallContext): number {
  return dispatch ? dispatch.at + dispatch.timeoutMs : 0;
}

export function endingOf({ id, outcome = 'unknown', loss, cause, isOutOfAttempts }: CallContext): CallEnding {
  return { id, outcome, loss, cause, isOutOfAttempts };
}

/** The guards and actions that the call's chart names. */
export const callSetup = setup({
  types: {} as {
    context: CallContext;
    input: CallInput;
    events: CallEvent;
    emitted: CallFact;
    output: CallEnding;
    meta: Meta<CallContext>;
    tags: 'approved';
  },
  actors: { approval },
  guards: {
    needsNoPerson: ({ event }) => event.type === 'dispatch' && event.dispatch.tier !== 'high',
    wasExecuted: ({ event }) => 'output' in event && event.output.outcome === 'executed',
    isSimulated: ({ context }) => context.dispatch?.simulate === true,
    isDelegated: ({ context }) => context.dispatch?.childRunId !== undefined,
    isFinished: ({ context }) => context.isFinished === true,
    mustNotify: ({ context }) =>
      context.dispatch?.cancellable === true && (context.cancels ?? 0) < MAX_CANCELS,
    isChildWaiting: ({ event }) => event.type === 'childChanged' && event.isWaiting,
    isChildWorking: ({ event }) => event.type === 'childChanged' && !event.isWaiting,
    isOverdueRead: ({ context, event }) =>
      context.readOnly && 'at' in event && event.at >= timesOutAt(context),
    isReadOnly: ({ context }) => context.readOnly,
    isReadTimeout: ({ context, event }) => context.readOnly && 'loss' in event && event.loss === 'timeout',
    isSafeToRepeat: ({ context }) => context.readOnly || context.dispatch?.idempotent === true,
    mayReplay: ({ context }) => context.attempt <= (context.retrieval ? MAX_RETRIEVAL_REPLAYS : MAX_REPLAYS),
    isLowTier: ({ context }) => context.dispatch?.tier === 'low',
    canReconcile: ({ context }) =>
      context.dispatch?.reconcilable === true && (context.checks ?? 0) < MAX_CHECKS,
    hasSucceeded: ({ event }) => 'outcome' in event && ['succeeded', 'simulated'].includes(event.outcome),
    isLatestAttempt: ({ context, event }) => 'attempt' in event && event.attempt === context.attempt,
    isOutranked: ({ context, event }) =>
      context.isFinished === true && 'attempt' in event && event.attempt === context.attempt,
    wasApplied: ({ event }) => 'outcome' in event && event.outcome === 'applied',
    cannotTell: ({ event }) => 'outcome' in event && event.outcome === 'unknown',
    // Until the attempt's timeout has passed, a frozen worker may still wake up and apply it.
    couldStillApply: ({ context, event }) => 'askedAt' in event && event.askedAt < timesOutAt(context),
    isDue: ({ context, event }) => 'at' in event && event.at >= timesOutAt(context),
  },
  actions: {
    setOutcome: assign((_, outcome: CallOutcome) => ({ outcome })),
    adoptOutcome: assign(({ event }) => {
      assertEvent(event, ['refuse', 'returned', 'finish']);
      return { outcome: event.outcome, cause: event.type === 'refuse' ? event.cause : undefined };
    }),
    adoptRefusal: assign(({ event }) => {
      assertEvent(event, 'xstate.done.actor.approval');
      return { outcome: event.output.outcome as Refusal };
    }),
    adoptDigest: assign(({ context, event }) => {
      assertEvent(event, ['approved', 'ask']);
      return { digest: event.digest ?? context.digest };
    }),
    reportApproval: sendParent(({ context }) => ({ type: 'approved', id: context.id })),
    useApproval: sendTo('approval', { type: 'dispatch' }),
    supersedeApproval: sendTo('approval', { type: 'supersede' }),
    start: enqueueActions(({ context: { id }, event, enqueue }) => {
      assertEvent(event, 'dispatch');
      const { charge, ...dispatch } = event.dispatch;
      enqueue.assign({ dispatch, attempt: 1 });
      if (!dispatch.simulate) enqueue.emit({ type: 'call.started', id, attempt: 1, charge });
    }),
    noteLoss: assign(({ event }) => {
      assertEvent(event, 'lost');
      return { loss: event.loss };
    }),
    startAgain: enqueueActions(({ context: { id, attempt, dispatch }, event, enqueue }) => {
      assertEvent(event, 'lost');
      enqueue.assign({ attempt: attempt + 1, dispatch: dispatch && { ...dispatch, at: event.at } });
      enqueue.emit({ type: 'call.started', id, attempt: attempt + 1 });
    }),
    emitAsked: emit(({ context: { id }, event }) => {
      assertEvent(event, 'ask');
      return { type: 'call.asked' as const, id, request: event.request };
    }),
    emitUnknown: enqueueActions(({ context: { id, dispatch, loss = 'crash' }, enqueue }) => {
      if (dispatch?.tier !== 'low') enqueue.emit({ type: 'call.unknown', id, loss });
    }),
    emitEnded: emit(({ context, event }) => ({
      type: 'call.ended' as const,
      ...endingOf(context),
      result: 'result' in event ? event.result : undefined,
    })),
    // From here on the suspension's timeout is the call's.
    noteSuspension: enqueueActions(({ context: { id, dispatch }, event, enqueue }) => {
      assertEvent(event, 'suspend');
      const { at, timeoutMs, note, sofar } = event;
      enqueue.assign({ note, dispatch: dispatch && { ...dispatch, at, timeoutMs } });
      enqueue.emit({ type: 'call.suspended', id, until: at + timeoutMs, note, sofar });
    }),
    keepResult: enqueueActions(({ context: { id }, event, enqueue }) => {
      assertEvent(event, 'finish');
      enqueue.assign({ isFinished: true });
      enqueue.emit({ type: 'call.finishedEarly', id, result: event.result });
    }),
    noteNotified: assign(({ context: { dispatch } }) => ({
      dispatch: dispatch && { ...dispatch, cancellable: false },
    })),
    noteTimeout: assign({ loss: 'timeout' }),
    countCancel: assign({ cancels: ({ context }) => (context.cancels ?? 0) + 1 }),
    reportWaiting: sendParent(({ context: { id } }, isWaiting: boolean) => ({
      type: 'callChanged',
      id,
      isWaiting,
    })),
    startChild: emit(({ context: { id } }) => ({ type: 'child.start' as const, id })),
    tellChild: emit(({ context: { id }, event }) => {
      assertEvent(event, ['pause', 'resume', 'cancel']);
      return { type: 'child.control' as const, id, command: event.type };
    }),
    giveUp: assign({ outcome: 'failed', isOutOfAttempts: true }),
    countCheck: assign({ checks: ({ context }) => (context.checks ?? 0) + 1 }),
  },
});
