// A refund that waits for a person, outlives its runtime, and happens once however often it is approved.
// The model is scripted. For a real one, write `model: 'deepseek:deepseek-flash'`.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRuntime, defineAgent, defineTool, ToolError } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

/** Stands in for a payment provider: refunds, by idempotency key. */
const refunds = new Map<string, { orderId: string; usd: number }>();

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order',
  input: z.object({ orderId: z.string(), usd: z.number().positive() }),
  tier: 'high',
  spends: ({ usd }) => ({ usd }),
  preview: ({ orderId, usd }) => `Pay $${usd} back on order ${orderId}`,
  execute({ orderId, usd }, { callId }) {
    if (orderId !== '7') throw new ToolError(`There is no order ${orderId}.`);
    refunds.set(callId, { orderId, usd });
    return { refunded: usd };
  },
  reconcile: (_input, { callId }) => ({ outcome: refunds.has(callId) ? 'applied' : 'not_applied' }),
});

const reflection = { conclusion: 'The refund went through.', sideEffects: [], confidence: 1 };
const support = defineAgent({
  name: 'support',
  instructions: 'You help customers with their orders.',
  tools: [refund],
  budget: { amounts: { usd: 500 } },
  model: scriptedModel([
    { calls: [{ tool: 'refund', input: { orderId: '7', usd: 20 } }] },
    { calls: [{ tool: 'reflect', input: { ...reflection, answer: 'I have refunded $20 on order 7.' } }] },
  ]),
});

const folder = mkdtempSync(join(tmpdir(), 'detent-example-'));
const options = { agents: [support], store: sqliteStore(join(folder, 'runs.db')) };

const today = await createRuntime(options);
const waiting = await today.run('support', 'Refund order 7');
console.log(`The run is ${waiting.status}.`);
await today.close();

const tomorrow = await createRuntime(options);
for (const { id, runId, reason } of (await tomorrow.requests()).items) {
  console.log(`${reason} Approving, with a double click.`);
  const approve = (): Promise<unknown> =>
    tomorrow.respond(runId, id, { type: 'approve', by: 'support desk' });
  await Promise.all([approve(), approve()]);
}
const run = await tomorrow.wait(waiting.id);
await tomorrow.close();
rmSync(folder, { recursive: true });

console.log(run.output);
for (const { tool, outcome } of run.receipt) console.log(`${tool}: ${outcome}`);
console.log(`Refunds made: ${refunds.size}`);
