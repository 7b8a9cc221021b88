// The demo's outside world: a catalogue, and a ledger file that stands for the payment provider.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';

export const order = z.object({
  orderId: z.string(),
  item: z.string(),
  paidUsd: z.number(),
  refundedUsd: z.number(),
});
export type Order = z.infer<typeof order>;

export interface Refund {
  orderId: string;
  usd: number;
  callId: string;
}

const HEADER = 'order,usd,call';
const FIRST_ORDER = 1041;
const CATALOGUE = [
  { item: 'cast-iron teapot', paidUsd: 49 },
  { item: 'desk lamp', paidUsd: 85 },
  { item: 'pair of wine glasses', paidUsd: 32 },
] as const;

export function refundsIn(ledger: string): Refund[] {
  if (!existsSync(ledger)) return [];
  const [, ...rows] = readFileSync(ledger, 'utf8').trim().split('\n');
  return rows.map((row) => {
    const [orderId = '', usd, callId = ''] = row.split(',');
    return { orderId, usd: Number(usd), callId };
  });
}

/** It does not look for duplicates: a call that ran twice would pay twice. */
export function pay(ledger: string, { orderId, usd, callId }: Refund): void {
  mkdirSync(dirname(ledger), { recursive: true });
  appendFileSync(
    ledger,
    `${existsSync(ledger) ? '' : `${HEADER}\n`}${orderId},${usd.toFixed(2)},${callId}\n`,
  );
}

/** What `pay` would do to the ledger. */
export function paymentDiff(ledger: string, { orderId, usd }: Omit<Refund, 'callId'>): string {
  const lines = refundsIn(ledger).length + 1;
  const hunk = [`@@ -${lines},0 +${lines + 1},1 @@`, `+${orderId},${usd.toFixed(2)}`];
  return ['--- a/ledger.csv', '+++ b/ledger.csv', ...hunk].join('\n');
}

/** Every number is an order, so that whatever a visitor types leads somewhere. */
export function findOrder(ledger: string, orderId: string): Order {
  const refunds = refundsIn(ledger).filter((refund) => refund.orderId === orderId);
  const sale = CATALOGUE[Number(orderId) % CATALOGUE.length] ?? CATALOGUE[0];
  return { orderId, ...sale, refundedUsd: refunds.reduce((sum, { usd }) => sum + usd, 0) };
}

export function unrefundedOrder(ledger: string, first: number): string {
  let number = first;
  while (findOrder(ledger, String(number)).refundedUsd > 0) number++;
  return String(number);
}

/** A customer's message about an order that has had no refund yet. */
export function complaint(ledger: string): string {
  const { item, orderId } = findOrder(ledger, unrefundedOrder(ledger, FIRST_ORDER));
  return `My ${item} arrived broken. Please refund order ${orderId}.`;
}
