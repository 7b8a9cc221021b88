// Compiled by internals.test.ts, and never run.
import { asTool, createRuntime, defineAgent, defineTool, type Run } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { defineWorkflow, fromAgent, fromTool } from 'detent/workflow';
import { expectTypeOf } from 'vitest';
import { fromPromise, setup } from 'xstate';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order',
  input: z.object({ usd: z.string().transform(Number), reason: z.string().default('other') }),
  execute: async ({ usd }) => ({ usd, at: new Date() }),
});
const deploy = defineTool({
  name: 'deploy',
  description: '',
  input: z.object({}),
  execute: (_, { suspend }) => suspend(),
});
const triage = defineAgent({ name: 'triage', model: 'a:b', output: z.object({ isValid: z.boolean() }) });
const writer = defineAgent({ name: 'writer', model: 'a:b' });

const machine = setup({
  types: { context: {} as { count: number } },
  actors: {
    refund: fromTool(refund),
    deploy: fromTool(deploy),
    triage: fromAgent(triage),
    writer: fromAgent(writer),
    lookup: fromPromise(async ({ input }: { input: { sku: string } }) => input.sku),
  },
}).createMachine({
  context: { count: 0 },
  invoke: [
    {
      src: 'refund',
      input: { usd: '20' },
      onDone: {
        actions: ({ event }) => expectTypeOf(event.output).toEqualTypeOf<{ usd: number; at: string }>(),
      },
    },
    {
      src: 'deploy',
      input: {},
      onDone: { actions: ({ event }) => expectTypeOf(event.output).toBeUnknown() },
    },
    {
      src: 'triage',
      input: 'It arrived broken',
      onDone: {
        actions: ({ event }) =>
          expectTypeOf(event.output.object).toEqualTypeOf<{ isValid: boolean } | undefined>(),
      },
    },
    {
      src: 'writer',
      input: 'Write',
      onDone: { actions: ({ event }) => expectTypeOf(event.output).toEqualTypeOf<Run>() },
    },
  ],
});

setup({ actors: { refund: fromTool(refund) } }).createMachine({
  // @ts-expect-error The schema takes text.
  invoke: { src: 'refund', input: { usd: 20 } },
});

const workflow = defineWorkflow({
  name: 'returns',
  machine,
  actors: { lookup: { tier: ({ sku }) => (sku.startsWith('gold') ? 'high' : 'low') } },
  migrate: ({ value, context }) => ({
    value: value === 'old' ? 'new' : value,
    context: { count: context.count + Number(context.gone) },
  }),
});
asTool(workflow, { description: 'Take a return' });

const runtime = await createRuntime({ workflows: [workflow], store: sqliteStore(':memory:') });
const { id } = await runtime.start('returns', { order: 7 });
await runtime.send(id, { type: 'parcel.arrived', weight: 2 }, { id: 'scan', defer: true });
expectTypeOf(await runtime.run(workflow)).toEqualTypeOf<Run>();

const stamping = setup({ types: { output: {} as { at: Date } } }).createMachine({
  output: { at: new Date() },
});
const stamped = await runtime.run(defineWorkflow({ name: 'stamp', machine: stamping }));
expectTypeOf(stamped.object).toEqualTypeOf<{ at: string } | undefined>();
