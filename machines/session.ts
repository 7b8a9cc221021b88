import { assertEvent, assign, sendTo, setup, spawnChild, stopChild } from 'xstate';
import type { LoopEnding } from './agent-loop-types.ts';
import { agentLoop, CRASH_LOOP, MAX_CRASHES } from './agent-loop.ts';
import type { Meta } from './meta.ts';
import { onlyAfterCrashes, retry, type RetryEnding } from './retry.ts';
import { workflow } from './workflow.ts';

export interface SessionContext {
  /** The ids of the runs that wait for their turn. */
  queue: string[];
  runId?: string;
  ending?: LoopEnding;
}

export type SessionEvent =
  | { type: 'open' }
  | { type: 'submit'; runId: string; urgent?: boolean }
  | { type: 'withdraw'; runId: string }
  | { type: 'begin' }
  /** `key` is another each time that a run asks. */
  | { type: 'compact'; key: number }
  | { type: 'xstate.done.actor.retry'; output: RetryEnding }
  | { type: 'xstate.done.actor.loop'; output: LoopEnding }
  | { type: 'closed' }
  | { type: 'end' };

const queueing = {
  submit: { actions: 'enqueue' },
  withdraw: { guard: 'isQueued', actions: 'dequeue' },
} as const;

const hasLoop: Meta<SessionContext> = { spawned: () => ['loop'] };

const loopEnded = { target: '#session.running.closing', actions: ['keepEnding', 'stopLoop'] } as const;

/** One conversation, and the root of the stored tree. One run is active; the others queue. */
export const session = setup({
  types: {} as {
    context: SessionContext;
    events: SessionEvent;
    meta: Meta<SessionContext>;
    tags: 'idle' | 'compacting';
  },
  actors: { agentLoop, workflow, retry },
  guards: {
    hasQueue: ({ context }) => context.queue.length > 0,
    hasNoQueue: ({ context }) => context.queue.length === 0,
    isQueued: ({ context, event }) => 'runId' in event && context.queue.includes(event.runId),
    isCompacted: ({ event }) =>
      event.type === 'xstate.done.actor.retry' && event.output.result === 'succeeded',
  },
  actions: {
    enqueue: assign(({ context: { queue }, event }) => {
      assertEvent(event, 'submit');
      return { queue: event.urgent ? [event.runId, ...queue] : [...queue, event.runId] };
    }),
    dequeue: assign(({ context, event }) => {
      assertEvent(event, 'withdraw');
      return { queue: context.queue.filter((runId) => runId !== event.runId) };
    }),
    takeNext: assign(({ context }) => ({ runId: context.queue[0], queue: context.queue.slice(1) })),
    // Spawned, not invoked: the loop outlives `running` while the session compacts.
    startLoop: spawnChild('agentLoop', { id: 'loop' }),
    stopLoop: stopChild('loop'),
    resumeLoop: sendTo('loop', { type: 'compacted' }),
    failLoop: sendTo('loop', { type: 'fail', error: CRASH_LOOP }),
    keepEnding: assign(({ event }) => {
      assertEvent(event, 'xstate.done.actor.loop');
      return { ending: event.output };
    }),
    forgetRun: assign({ runId: undefined, ending: undefined }),
  },
}).createMachine({
  id: 'session',
  context: { queue: [] },
  initial: 'initializing',
  meta: { run: ({ runId }) => runId },
  states: {
    initializing: { on: { open: 'ready' } },
    ready: {
      tags: 'idle',
      meta: { decision: ({ queue }) => (queue.length > 0 ? 'begin' : undefined) },
      on: {
        ...queueing,
        begin: { guard: 'hasQueue', target: 'running', actions: ['takeNext', 'startLoop'] },
        end: { guard: 'hasNoQueue', target: 'ended' },
      },
    },
    running: {
      initial: 'working',
      on: queueing,
      states: {
        working: {
          meta: hasLoop,
          on: { compact: '#session.compacting', 'xstate.done.actor.loop': loopEnded },
        },
        closing: {
          meta: { decision: 'close' },
          on: { closed: { target: '#session.ready', actions: 'forgetRun' } },
        },
      },
    },
    compacting: {
      tags: 'compacting',
      meta: hasLoop,
      invoke: {
        id: 'retry',
        src: 'retry',
        input: ({ event }) => {
          assertEvent(event, 'compact');
          return { work: { name: 'compact', key: event.key }, policy: onlyAfterCrashes(MAX_CRASHES) };
        },
        onDone: [
          { guard: 'isCompacted', target: 'running', actions: 'resumeLoop' },
          { target: 'running', actions: 'failLoop' },
        ],
      },
      on: { ...queueing, 'xstate.done.actor.loop': loopEnded },
    },
    ended: { type: 'final' },
  },
});
