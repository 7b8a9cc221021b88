// Compiled by standard-schema.test.ts, and never run.
import { type } from 'arktype';
import { type Agent, asTool, createRuntime, defineAgent, definePlugin, defineTool } from 'detent';
import type { Json, Rule, Store, ToolContext } from 'detent';
import { fromTool } from 'detent/workflow';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

interface Customer {
  id: number;
  plan: string;
}

const model = 'openai:gpt-5';
const context = z.object({ id: z.number(), plan: z.string().default('free') });
const named = { name: 'orders', description: 'List orders', input: z.object({ page: z.number() }) };

const orders = defineTool({
  ...named,
  execute: ({ page }, { context }: ToolContext<Customer>) => [page, context.id],
  tier: (_, { context }) => (context.plan === 'free' ? 'high' : 'mid'),
  onCancel: (_, { context }) => expectTypeOf(context).toEqualTypeOf<Customer>(),
});
const untyped = defineTool({
  ...named,
  execute: (_, { context }) => expectTypeOf(context).toEqualTypeOf<Json | undefined>(),
});
const trial: Rule<Customer> = { when: ({ context }) => context.plan === 'trial', decision: 'deny' };

const support = defineAgent({
  name: 'support',
  model,
  context,
  output: z.object({ severity: z.enum(['low', 'high']), due: z.date() }),
  instructions: ({ context }) => `They are on the ${context.plan.toUpperCase()} plan.`,
  tools: [orders, untyped],
  rules: [
    trial,
    { when: ({ context }) => Boolean(expectTypeOf(context).toEqualTypeOf<Customer>()), decision: 'ask' },
  ],
  hooks: { input: (text, { context }) => `${context.id.toFixed()}: ${text}` },
  knowledge: (_, { context }) => [{ source: context.plan, text: '' }],
});
const ark = defineAgent({
  name: 'ark',
  model,
  context: type({ admin: 'boolean' }),
  rules: [{ when: ({ context }) => context.admin, decision: 'allow' }],
});
const counter = defineAgent({ name: 'counter', model, output: type({ count: 'number' }) });
const plain: Agent = defineAgent({ name: 'plain', model, tools: [asTool(support, { description: 'Help' })] });
fromTool(orders);
definePlugin({ name: 'orders', setup: ({ addTool }) => addTool(orders) });

// @ts-expect-error The tool needs a plan, which this context lacks.
defineAgent({ name: 'other', model, context: context.omit({ plan: true }), tools: [orders] });
defineAgent({
  name: 'other',
  model,
  context,
  // @ts-expect-error The context has no such field.
  rules: [{ when: (call) => call.context.vip, decision: 'ask' }],
});

declare const store: Store;
const runtime = await createRuntime({ agents: [support, ark, counter, plain], store });

const { object } = await runtime.run(support, 'Help', {
  context: { id: 7 },
  until: 'ended',
  signal: AbortSignal.timeout(1000),
});
expectTypeOf(object).toEqualTypeOf<{ severity: 'low' | 'high'; due: string } | undefined>();
expectTypeOf((await runtime.start(counter, 'Count')).object).toEqualTypeOf<{ count: number } | undefined>();
expectTypeOf((await runtime.run(plain, 'Hello')).object).toEqualTypeOf<Json | undefined>();
expectTypeOf((await runtime.run('support', 'Help')).object).toEqualTypeOf<Json | undefined>();
// @ts-expect-error The id is a number.
await runtime.run(support, 'Help', { context: { id: '7' } });
