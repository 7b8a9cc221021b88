import { defineTool, ToolError } from 'detent';
import { z } from 'zod';
import { findOrder, pay, paymentDiff, refundsIn } from './shop.ts';

const orderId = z.string().regex(/^\d{1,9}$/);

/** `afterPaying` runs when the money has moved and Detent does not know it yet. */
export function shopTools(ledger: string, afterPaying?: () => Promise<void>) {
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

  return { lookupOrder, refund };
}
