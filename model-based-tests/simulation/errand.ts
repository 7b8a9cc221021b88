// A user's workflow. It notes each input that it takes, and gives those notes as its output.
import type { Agent, Tool } from 'detent';
import { defineWorkflow, fromAgent, fromTool } from 'detent/workflow';
import { assign, createMachine, fromPromise } from 'xstate';
import { type Execution, TIMEOUT_MS, WORKFLOW, type World } from './world.ts';

/** They have no target, so nothing but the runtime keeps one from firing again. */
export const REMINDERS_MS = [400, 1500, 5000];
/** The last call loses its state to a timer, unless it is quick. */
const HURRY_MS = 500;

export interface Note {
  /** `start`, the name of a call's actor, a parcel's id, or a reminder's delay. */
  of: string | number;
  at: number;
  /** Of a call. */
  end?: 'done' | 'left' | { outcome: string; mayHaveApplied?: true };
}

interface Errand {
  runId: string;
  sessionId: string;
  notes: Note[];
}

/** What the machine takes besides its reminders, in the only order that it can. */
export function stepsOf({ plan: [first, second, last] }: World) {
  return ['start', first, 'parcel1', 'mail', second, 'parcel2', last];
}

export function errand(
  world: World,
  callees: { tools: Tool[]; deputy: Agent },
  mail: (input: Execution['input'] & Omit<Errand, 'notes'>, callId: string) => Promise<unknown>,
) {
  const [first, second, last] = world.plan;
  const note = (noted: (event: never) => Omit<Note, 'at'>) =>
    assign<Errand, never, undefined, never, never>(({ context, event }) => ({
      notes: [...context.notes, { ...noted(event), at: world.clock.now() }],
    }));
  const calling = (src: string, target: string) => ({
    invoke: {
      src,
      input: ({ context: { runId, sessionId } }: { context: Errand }) =>
        src === 'deputy' ? 'Help.' : { usd: 5, ...(src === 'mail' && { runId, sessionId }) },
      onDone: { target, actions: note(() => ({ of: src, end: 'done' })) },
      onError: { target, actions: note(({ error }) => ({ of: src, end: error })) },
    },
  });
  const awaiting = (target: string) => ({
    on: { scan: { target, actions: note(({ id }) => ({ of: id })) } },
  });
  const leave = { target: 'over', actions: note(() => ({ of: last, end: 'left' })) };

  const work = {
    first: calling(first, 'awaitingOne'),
    awaitingOne: awaiting('mailing'),
    mailing: calling('mail', 'second'),
    second: calling(second, 'awaitingTwo'),
    awaitingTwo: awaiting('last'),
    last: { ...calling(last, 'over'), after: { [HURRY_MS]: leave } },
    over: { type: 'final' },
  };
  const reminders = Object.fromEntries(REMINDERS_MS.map((ms) => [ms, { actions: note(() => ({ of: ms })) }]));
  const time = { running: { after: { ...reminders, [world.errandMs]: 'over' } }, over: { type: 'final' } };
  const machine = createMachine(
    {
      context: ({ input }: { input: Errand }) => ({ ...input, notes: [] }),
      entry: note(() => ({ of: 'start' })),
      type: 'parallel',
      states: { work: { initial: 'first', states: work }, time: { initial: 'running', states: time } },
      output: ({ context }: { context: Errand }) => context.notes,
    } as never,
    {
      actors: {
        ...Object.fromEntries(callees.tools.map((tool) => [tool.name, fromTool(tool)])),
        deputy: fromAgent(callees.deputy),
        mail: fromPromise(({ input, self }) => mail(input as never, self.id)),
      },
    },
  );
  return defineWorkflow({
    name: WORKFLOW,
    machine,
    actors: { mail: { timeoutMs: TIMEOUT_MS } },
    rules: [{ tool: 'wipe', decision: 'deny' }],
  });
}
