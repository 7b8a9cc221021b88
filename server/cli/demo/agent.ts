import { type Agent, defineAgent, defineTool, ToolError } from 'detent';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';
import { script } from './script.ts';
import { findOrder, pay, paymentDiff, refundsIn } from './shop.ts';

const orderId = z.string().regex(/^\d{1,9}$/);

/** Only the model is scripted. `afterPaying` runs when the money has moved and Detent does not know it yet. */
export function demoAgent(ledger: string, afterPaying?: () => Promise<void>): Agent {
  const lookupOrder = defineTool({
    name: 'lookup_order',
    description: 'What was bought, what was paid and what has been refunded',
    input: z.object({ orderId }),
    readOnly: true,
    execute: (input) => findOrder(ledger, input.orderId),
  });

  const refund = defineTool({
    name: 'refund',
    description: 'Pay money back to the customer',
    input: z.object({ orderId, usd: z.number().min(0.01) }),
    tier: 'high',
    effects: ['write'],
    spends: ({ usd }) => ({ usd }),
    preview: (input) => paymentDiff(ledger, input),
    async execute(input, { callId }) {
      const { paidUsd } = findOrder(ledger, input.orderId);
      if (input.usd > paidUsd) throw new ToolError(`Only $${paidUsd} was paid for this order.`);
      pay(ledger, { ...input, callId });
      await afterPaying?.();
      return input;
    },
    reconcile(input, { callId }) {
      const wasPaid = refundsIn(ledger).some((line) => line.callId === callId);
      return wasPaid ? { outcome: 'applied', output: input } : { outcome: 'not_applied' };
    },
  });

  return defineAgent({
    name: 'demo',
    model: { ...scriptedModel(script), modelId: 'scripted-demo' },
    instructions: 'You handle refunds for a small shop.',
    tools: [lookupOrder, refund],
    budget: { amounts: { usd: 1000 } },
  });
}
