// An order that charges, ships and emails, and undoes the charge if shipping fails. The undo is a state like any other.
import { createRuntime, defineTool, ToolError } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { defineWorkflow, fromTool } from 'detent/workflow';
import { fromPromise, setup } from 'xstate';
import { z } from 'zod';

const order = z.object({
  sku: z.string(),
  usd: z.number().positive(),
  graceMs: z.number().default(1_800_000),
});
type Order = z.infer<typeof order>;

/** The world outside: a record of what has really happened, such as `charge call_1`. */
export interface Ledger {
  append(line: string): void;
  lines(): string[];
}

export function orderWorkflow(ledger: Ledger) {
  const has = (line: string) => ledger.lines().includes(line);
  const once = (line: string) => (has(line) ? undefined : ledger.append(line));

  // This bank takes no idempotency key, so after a crash Detent asks it what happened.
  const charge = defineTool({
    name: 'charge',
    description: 'Charge the card',
    input: z.object({ usd: z.number() }),
    tier: 'mid',
    execute({ usd }, { callId }) {
      if (usd > 5000) throw new ToolError('The card was declined.');
      ledger.append(`charge ${callId}`);
    },
    reconcile: (_, { callId }) => ({ outcome: has(`charge ${callId}`) ? 'applied' : 'not_applied' }),
  });
  const ship = defineTool({
    name: 'ship',
    description: 'Hand the parcel to the carrier',
    input: z.object({ sku: z.string() }),
    tier: 'mid',
    idempotent: true,
    execute({ sku }, { callId }) {
      if (sku === 'piano') throw new ToolError('The carrier takes no pianos.');
      once(`ship ${callId}`);
    },
  });
  const refund = defineTool({
    name: 'refund',
    description: 'Undo the charge',
    input: z.object({ usd: z.number() }),
    tier: 'mid',
    idempotent: true,
    execute: (_, { callId }) => once(`refund ${callId}`),
  });

  const machine = setup({
    types: { context: {} as Order, input: {} as Order },
    actors: {
      charge: fromTool(charge),
      ship: fromTool(ship),
      refund: fromTool(refund),
      // A plain promise is never repeated. If its result is lost, a person says whether it was sent.
      email: fromPromise(async () => ledger.append('email')),
    },
    guards: {
      // Anything else is a refusal, or may have charged the card.
      wasInterrupted: ({ event: { error } }) =>
        error.outcome === 'failed' && !error.name && !error.mayHaveApplied,
    },
    delays: { grace: ({ context }) => context.graceMs },
  }).createMachine({
    id: 'order',
    context: ({ input }) => input,
    initial: 'charging',
    states: {
      charging: {
        invoke: {
          src: 'charge',
          input: ({ context: { usd } }) => ({ usd }),
          onDone: 'cancellable',
          onError: [{ guard: 'wasInterrupted', target: 'backingOff' }, { target: 'unpaid' }],
        },
      },
      backingOff: { after: { 60_000: 'charging' } },
      cancellable: { on: { cancel: 'refunding' }, after: { grace: 'shipping' } },
      shipping: {
        invoke: {
          src: 'ship',
          input: ({ context: { sku } }) => ({ sku }),
          onDone: 'emailing',
          onError: 'refunding',
        },
      },
      emailing: { invoke: { src: 'email', onDone: 'shipped', onError: 'shipped' } },
      refunding: {
        invoke: {
          src: 'refund',
          input: ({ context: { usd } }) => ({ usd }),
          onDone: 'refunded',
          onError: 'escalated',
        },
      },
      shipped: { type: 'final' },
      refunded: { type: 'final' },
      unpaid: { type: 'final' },
      escalated: { type: 'final' },
    },
  });
  return defineWorkflow({ name: 'order', machine, input: order });
}

if (import.meta.main) {
  const lines: string[] = [];
  const workflows = [orderWorkflow({ append: (line) => lines.push(line), lines: () => lines })];
  const runtime = await createRuntime({ workflows, store: sqliteStore(':memory:') });
  for (const sku of ['kettle', 'piano']) {
    const { state, receipt } = await runtime.run('order', { sku, usd: 40, graceMs: 100 }, { until: 'ended' });
    const calls = receipt.map(({ tool, outcome }) => `${tool} ${outcome}`);
    console.log(`The ${sku} is ${JSON.stringify(state)}: ${calls.join(', ')}`);
  }
  await runtime.close();
}
