import { assertEvent, assign, emit, enqueueActions, setup } from 'xstate';
import type { LoopEnding, LoopFact, TerminalFailure } from './agent-loop-types.ts';
import { eventFor, slotAt, type Verdict } from './batch.ts';
import type { Meta } from './meta.ts';
import type { CallEnding, CallInput } from './tool-call-types.ts';
import { toolCall } from './tool-call.ts';

/** A call that the user's machine made, and that has not ended. */
export interface WorkflowCall {
  id: string;
  /** The id of its actor. */
  slot: string;
  /** It is new, or has just been approved. */
  needsVerdict?: boolean;
}

/** What the user's machine can be moved by, besides its calls. */
export interface Awaited {
  /** The types of the events that its states take. */
  events: string[];
  /** Of its earliest timer. */
  timerAt?: number;
}

/** The user's machine and its data are stored apart, so an inspector sees none of them. */
export interface WorkflowContext {
  calls: WorkflowCall[];
  awaited: Awaited;
  pausing?: boolean;
  ending?: LoopEnding;
}

export type WorkflowEvent =
  /** The user's machine took one input. `stopped` has the ids of the calls that it left. */
  | { type: 'stepped'; started: CallInput[]; stopped: string[]; awaited: Awaited }
  /** It has no further input to take. */
  | { type: 'rested' }
  | { type: 'complete' }
  | { type: 'fail'; error: TerminalFailure }
  | { type: 'judged'; verdict: Verdict }
  | { type: 'deadline'; at: number }
  // From the calls.
  | { type: 'approved'; id: string }
  | { type: `xstate.done.actor.call.${number}`; output: CallEnding }
  // From a person.
  | { type: 'pause' }
  | { type: 'resume' }
  | { type: 'cancel' };

function withVerdictNeeded(calls: WorkflowCall[], id: string, needsVerdict: boolean): WorkflowCall[] {
  return calls.map((call) => (call.id === id ? { ...call, needsVerdict: needsVerdict || undefined } : call));
}

/** The guards and actions that the workflow's chart names. */
export const workflowSetup = setup({
  types: {} as {
    context: WorkflowContext;
    events: WorkflowEvent;
    emitted: LoopFact | { type: 'machine.stopped' };
    output: LoopEnding;
    meta: Meta<WorkflowContext>;
    tags: 'live';
  },
  actors: { toolCall },
  guards: {
    areAllJudged: ({ context }) => context.calls.every((call) => !call.needsVerdict),
    isJudgedCallDue: ({ context, event }) =>
      event.type === 'judged' &&
      context.calls.some((call) => call.id === event.verdict.id && call.needsVerdict),
    isTimerDue: ({ context, event }) => 'at' in event && event.at >= (context.awaited.timerAt ?? Infinity),
    isCancelled: ({ context }) => context.ending?.status === 'cancelled',
    hasEndedAs: ({ context }, status: LoopEnding['status']) =>
      context.calls.length === 0 && context.ending?.status === status,
  },
  actions: {
    applyStep: enqueueActions(({ context, event, enqueue }) => {
      assertEvent(event, 'stepped');
      const stopped = new Set(event.stopped);
      const calls = context.calls.map((call) =>
        stopped.has(call.id) ? { id: call.id, slot: call.slot } : call,
      );
      for (const { id, slot } of calls) if (stopped.has(id)) enqueue.sendTo(slot, { type: 'cancel' });

      const taken = new Set(calls.map(({ slot }) => slot));
      let position = 0;
      for (const input of event.started) {
        while (taken.has(slotAt(position))) position++;
        const slot = slotAt(position++);
        calls.push({ id: input.id, slot, needsVerdict: true });
        enqueue.spawnChild('toolCall', { id: slot, input });
      }
      enqueue.assign({ calls, awaited: event.awaited });
    }),
    applyVerdict: enqueueActions(({ context, event, enqueue }) => {
      assertEvent(event, 'judged');
      const { id } = event.verdict;
      const [call, order] = [context.calls.find((each) => each.id === id), eventFor(event.verdict)];
      if (call && order) enqueue.sendTo(call.slot, order);
      enqueue.assign({ calls: withVerdictNeeded(context.calls, id, false) });
    }),
    noteApproval: assign(({ context, event }) => {
      assertEvent(event, 'approved');
      return { calls: withVerdictNeeded(context.calls, event.id, true) };
    }),
    collectCall: enqueueActions(({ context, event, enqueue }) => {
      const call = context.calls.find(({ id }) => 'output' in event && id === event.output.id);
      if (!call) return;
      enqueue.stopChild(call.slot);
      enqueue.assign({ calls: context.calls.filter((other) => other !== call) });
    }),
    tellCalls: enqueueActions(({ context, enqueue }, type: 'pause' | 'resume' | 'cancel') => {
      for (const { slot } of context.calls) enqueue.sendTo(slot, { type });
    }),
    setPausing: assign((_, pausing: boolean) => ({ pausing })),
    emitStopped: emit({ type: 'machine.stopped' }),
    emitPaused: emit({ type: 'run.paused' }),
    emitResumed: emit({ type: 'run.resumed' }),
    noteEnding: assign(({ event }): { ending: LoopEnding } => {
      if (event.type === 'fail') return { ending: { status: 'failed', error: event.error } };
      return {
        ending:
          event.type === 'cancel' ? { status: 'cancelled' } : { status: 'completed', outputKind: 'answer' },
      };
    }),
  },
});
