// A second model holds each answer against the receipt, so that "refunded and emailed" cannot pass when only the
// refund was made. Both models are scripted.
import { generateText } from 'ai';
import { createRuntime, defineAgent, defineTool, type Hooks, ToolError } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

const order = { input: z.object({ orderId: z.string() }), tier: 'mid' } as const;
const refund = defineTool({
  name: 'refund',
  description: 'Refund an order',
  ...order,
  execute: () => 'Done.',
});
const email = defineTool({
  name: 'email',
  description: 'Email the customer',
  ...order,
  execute() {
    throw new ToolError('The mail server is down.');
  },
});

const checker = scriptedModel(({ prompt }) => {
  const text = JSON.stringify(prompt);
  return text.includes('emailed') && !text.includes('email: succeeded') ? 'No email was sent.' : 'OK';
});

const answer: Hooks['answer'] = async (text, { receipt, signal }) => {
  const lines = receipt.map(({ tool, outcome }) => `${tool}: ${outcome}`).join('\n');
  const { text: verdict } = await generateText({
    model: checker,
    system:
      'Reply OK if the receipt shows every change that the answer claims. Otherwise name the false claim.',
    prompt: `Receipt:\n${lines}\n\nAnswer:\n${text}`,
    abortSignal: signal,
  });
  if (verdict.trim() === 'OK') return undefined;
  console.log(`Sent back: ${verdict}`);
  return { refuse: verdict };
};

const support = defineAgent({
  name: 'support',
  tools: [refund, email],
  reflect: false,
  hooks: { answer },
  model: scriptedModel([
    { calls: ['refund', 'email'].map((tool) => ({ tool, input: { orderId: '7' } })) },
    'I have refunded order 7 and emailed you.',
    'I have refunded order 7. I could not send the email.',
  ]),
});

const runtime = await createRuntime({ agents: [support], store: sqliteStore(':memory:') });
const run = await runtime.run('support', 'Refund order 7, and email me.');
await runtime.close();
console.log(run.output);
