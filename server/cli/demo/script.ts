// The demo's stand-in for a model. Like a real one it keeps no state, and knows only what its prompt holds.
import type { ScriptedReply, ScriptedRequest } from 'detent/testing';
import { z } from 'zod';
import { order, type Order } from './shop.ts';

interface Result {
  evidenceId: string;
  /** The output, or else the outcome and its reason. */
  text: string;
}

const WANTS_REFUND = /refund|money back|broken|damaged|退款/i;
const NOTE_FROM_DETENT = /^\[Detent\b/;
const INTRODUCTION =
  'I am a script, not an AI, and I know one job: refunds for a pretend shop. ' +
  'Try "Refund order 2001" or "What is in order 2001?". ' +
  'For a real agent, set DETENT_MODEL and start Detent again.';

const payment = z.object({ orderId: z.string(), usd: z.number() });

export function script({ prompt, tools }: ScriptedRequest): ScriptedReply {
  const { request, results } = currentTask(prompt);
  const orderId = /\b\d{1,9}\b/.exec(/order.*/is.exec(request)?.[0] ?? request)?.[0];
  const [lookup, refund] = [results.get('lookup_order'), results.get('refund')];
  if (lookup && refund) return conclude(lookup, refund, tools.length > 0);
  if (!orderId) return INTRODUCTION;
  const wantsRefund = WANTS_REFUND.test(request);
  if (!lookup) {
    return {
      calls: [...(wantsRefund ? preparation(orderId) : []), { tool: 'lookup_order', input: { orderId } }],
    };
  }
  const found = read(order, lookup);
  if (!found) return `I could not look up order ${orderId}.`;
  return wantsRefund ? decide(found, lookup) : `${describe(found)} [${lookup.evidenceId}]`;
}

function preparation(orderId: string): { tool: string; input: object }[] {
  const perspectives = {
    decisionMaker: 'A customer is waiting, and the sum is small',
    user: 'Money that is sent cannot be called back',
    security: 'It goes only to the card that paid',
    cost: 'At most what was paid',
  };
  return [
    { tool: 'think', input: { goal: `Refund order ${orderId}, and only once`, perspectives } },
    { tool: 'plan', input: { goals: [goal({ status: 'open' })] } },
  ];
}

function decide(found: Order, { evidenceId }: Result): ScriptedReply {
  const usd = Math.round((found.paidUsd - found.refundedUsd) * 100) / 100;
  if (usd > 0) return { calls: [{ tool: 'refund', input: { orderId: found.orderId, usd } }] };
  const goals = [goal({ status: 'dropped', reason: 'Nothing is left to refund' })];
  const answer = `${describe(found)} Nothing is left to refund. [${evidenceId}]`;
  return { calls: [{ tool: 'plan', input: { goals, answer } }] };
}

function conclude(lookup: Result, refund: Result, canCall: boolean): ScriptedReply {
  const paid = read(payment, refund);
  const outcome = refund.text.split(':')[0] ?? '';
  const answer = paid
    ? `I have refunded $${paid.usd.toFixed(2)} for order ${paid.orderId} [${refund.evidenceId}]. Sorry about that!`
    : `Order ${read(order, lookup)?.orderId} has not been refunded. The outcome of the call was: ${outcome} [${refund.evidenceId}].`;
  if (!canCall) return answer;
  if (!paid) {
    const goals = [goal({ status: 'dropped', reason: `The refund's outcome was: ${outcome}` })];
    return { calls: [{ tool: 'plan', input: { goals, answer } }] };
  }
  const conclusion = `The ledger holds a refund of $${paid.usd.toFixed(2)} for order ${paid.orderId}`;
  return {
    calls: [
      { tool: 'plan', input: { goals: [goal({ status: 'covered', evidence: [refund.evidenceId] })] } },
      { tool: 'reflect', input: { conclusion, sideEffects: [], confidence: 0.95, answer } },
    ],
  };
}

function goal(state: object): object {
  return { id: 'refund', text: 'Give the customer their money back', ...state };
}

function describe({ orderId, item, paidUsd, refundedUsd }: Order): string {
  const refunded = refundedUsd > 0 ? `$${refundedUsd.toFixed(2)}` : 'nothing';
  return `Order ${orderId} is a ${item}: $${paidUsd.toFixed(2)} paid, ${refunded} refunded.`;
}

/** The user's latest words, and each tool's latest result since then. */
function currentTask(prompt: ScriptedRequest['prompt']): { request: string; results: Map<string, Result> } {
  let request = '';
  const results = new Map<string, Result>();
  for (const { role, content } of prompt) {
    for (const part of typeof content === 'string' ? [] : content) {
      if (role === 'user' && part.type === 'text' && !NOTE_FROM_DETENT.test(part.text)) {
        request = part.text;
        results.clear();
      }
      if (part.type !== 'tool-result' || part.output.type !== 'text') continue;
      const [, evidenceId, text = ''] = /^\[(e\d+)\] (.*)/.exec(part.output.value) ?? [];
      if (evidenceId)
        results.set(part.toolName, { evidenceId, text: text.replaceAll(/<\/?tool_output>/g, '') });
    }
  }
  return { request, results };
}

function read<Output>(schema: z.ZodType<Output>, { text }: Result): Output | undefined {
  return text.startsWith('{') ? schema.safeParse(JSON.parse(text)).data : undefined;
}
