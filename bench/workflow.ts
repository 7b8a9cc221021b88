// What a workflow's step costs, to an agent's. In both, a step is one call of the same tool and the choice of the
// next. They take turns in one process, so warm-up and noise fall on both.
import { assign, setup } from 'xstate';
import { defineWorkflow, fromTool } from '../actors/workflow/index.ts';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import { median, type Setup, timeMs } from './workload.ts';

const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind; steps: number; rounds: number };

let calls = 0;
const count = defineTool({
  name: 'count',
  description: 'Count',
  input: { type: 'object' },
  readOnly: true,
  execute: () => ++calls,
});
const agent = defineAgent({
  name: 'agent',
  model: scriptedModel(() => (calls < job.steps ? { calls: [{ tool: 'count' }] } : 'Done.')),
  tools: [count],
  limits: { steps: 1e6, contextTokens: 1e9 },
});
const machine = setup({ actors: { count: fromTool(count) } }).createMachine({
  context: { count: 0 },
  initial: 'counting',
  states: {
    counting: {
      invoke: {
        src: 'count',
        input: {},
        onDone: [
          { guard: ({ event }) => event.output === job.steps, target: 'done' },
          { target: 'counting', reenter: true, actions: assign({ count: ({ event }) => event.output }) },
        ],
      },
    },
    done: { type: 'final' },
  },
});
const runtime = await createRuntime({
  agents: [agent],
  workflows: [defineWorkflow({ name: 'workflow', machine })],
  store: freshStore(job.store, job).store,
});

function msOf(name: string): Promise<number> {
  return timeMs(async () => {
    calls = 0;
    const { status } = await runtime.run(name, 'Count');
    if (status !== 'completed' || calls !== job.steps)
      throw new Error(`The ${name} is ${status}, after ${calls} calls.`);
  });
}

const ratios: number[] = [];
for (let round = 0; round < job.rounds; round++)
  ratios.push((await msOf('workflow')) / (await msOf('agent')));
await runtime.close();
// The first half only warms up.
process.stdout.write(JSON.stringify(median(ratios.slice(job.rounds / 2))));
