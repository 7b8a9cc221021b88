// Personal data is replaced before it is stored or sent to the model. The model is scripted.
import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

const EMAIL = /[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+/g;
const redact = (text: string): string => text.replaceAll(EMAIL, '[email]');

const customer = defineTool({
  name: 'customer',
  description: 'Look up the customer of an order',
  input: z.object({ orderId: z.string() }),
  readOnly: true,
  execute: () => ({ plan: 'Team', email: 'billing@example.com' }),
});

const model = scriptedModel([
  { calls: [{ tool: 'customer', input: { orderId: '7' } }] },
  'I have written to help@example.com.',
]);
const support = defineAgent({
  name: 'support',
  model,
  tools: [customer],
  hooks: { input: redact, toolResult: redact, answer: redact },
});

const runtime = await createRuntime({ agents: [support], store: sqliteStore(':memory:') });
const run = await runtime.run('support', 'I am buyer@example.com. Who pays for order 7?');
const events = await Array.fromAsync(runtime.events(run.id));
await runtime.close();

const addressesIn = (value: unknown): number => JSON.stringify(value).match(EMAIL)?.length ?? 0;
console.log(run.output);
console.log(
  `Addresses sent to the model: ${addressesIn(model.requests)}. In the stored events: ${addressesIn(events)}.`,
);
