import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { APICallError } from '@ai-sdk/provider';
import { asTool, defineAgent, defineTool, type ToolContext, ToolError } from 'detent';
import { type ScriptedReply, type ScriptedRequest, scriptedModel } from 'detent/testing';
import { z } from 'zod';
import { append, read } from './ledger.ts';

export const LEASE_MS = 2000;
/** The tenant whose runs write nothing. They only chat, or call a tool that ends the process with this status. */
export const NOISY = { tenant: 'noisy', chat: 'Only chat', crash: 'End the process' };
export const FATAL_STATUS = 70;

/**
 * A run's writes. In doubt, `book` is asked, `note` is left as unknown, and `pay` waits for a person. `deploy`
 * suspends until its webhook, and a child run makes the last.
 */
export const WRITES = ['pay', 'book', 'deploy', 'note', 'pay'] as const;
const CHILDS_STEP = WRITES.length - 1;

const SAYS_NOT_APPLIED = /was not applied|nothing was applied|applied nothing/;

/** It repeats a write only when Detent says that it was not applied, so a wrong word shows as a second line. */
function stepsDone({ prompt }: ScriptedRequest) {
  const results = prompt.filter(({ role }) => role === 'tool').map((result) => JSON.stringify(result));
  // A child's result quotes its receipt, with the attempts that it has already repeated.
  return results.filter((result) => result.includes('"toolName":"helper"') || !SAYS_NOT_APPLIED.test(result))
    .length;
}

const writeAt = (step: number) => ({ calls: [{ tool: WRITES[step]!, input: { step } }] });

function clerkReply(request: ScriptedRequest) {
  const task = JSON.stringify(request.prompt.find(({ role }) => role === 'user'));
  if (task.includes(NOISY.chat)) return 'Done.';
  if (task.includes(NOISY.crash))
    return request.turn === 0 ? { calls: [{ tool: 'crash', input: { step: 0 } }] } : 'Done.';
  const step = stepsDone(request);
  if (step < CHILDS_STEP) return writeAt(step);
  return step === CHILDS_STEP ? { calls: [{ tool: 'helper', input: { task: 'Write a line' } }] } : 'Done.';
}

function helperReply(request: ScriptedRequest) {
  return stepsDone(request) === 0 ? writeAt(CHILDS_STEP) : 'Done.';
}

function modelAt(url: string | undefined, reply: (request: ScriptedRequest) => ScriptedReply) {
  return scriptedModel(async (request) => {
    if (!url) await sleep(randomInt(30));
    else if ((await fetch(url, { method: 'HEAD' })).status === 429)
      throw new APICallError({ message: 'Too many requests', url, requestBodyValues: {}, statusCode: 429 });
    return reply(request);
  });
}

export function clerk(ledger: string, providerUrl?: string) {
  async function write(step: number, { runId, callId }: ToolContext, staleAfterMs = Infinity) {
    const startedAt = performance.now();
    await sleep(randomInt(40));
    if (performance.now() - startedAt > staleAfterMs) throw new ToolError('The request is stale.');
    append(ledger, { runId, step, callId, pid: process.pid });
    await sleep(randomInt(40));
    return `Wrote ${step}.`;
  }

  const common = { description: 'Write a line', input: z.object({ step: z.number() }) };
  const tools = [
    defineTool({ ...common, name: 'crash', readOnly: true, execute: () => process.exit(FATAL_STATUS) }),
    defineTool({ ...common, name: 'pay', tier: 'mid', execute: ({ step }, call) => write(step, call) }),
    defineTool({ ...common, name: 'note', tier: 'low', execute: ({ step }, call) => write(step, call) }),
    defineTool({
      ...common,
      name: 'deploy',
      tier: 'mid',
      execute: ({ step }, call) => write(step, call).then(() => call.suspend()),
    }),
    defineTool({
      ...common,
      name: 'book',
      tier: 'mid',
      timeoutMs: LEASE_MS * 2,
      // A system that answers `reconcile` turns a stale request away, or its "not applied" would be no promise.
      execute: ({ step }, call) => write(step, call, LEASE_MS / 2),
      reconcile(_input, { callId }) {
        const isThere = read(ledger).some((line) => line.callId === callId);
        return { outcome: isThere ? 'applied' : 'not_applied' };
      },
    }),
  ];
  const settings = { reflect: false, budget: { actions: 1_000_000 }, limits: { recoveries: 20 } };
  const helper = defineAgent({
    ...settings,
    name: 'helper',
    model: modelAt(providerUrl, helperReply),
    tools,
  });
  return defineAgent({
    ...settings,
    name: 'clerk',
    model: modelAt(providerUrl, clerkReply),
    tools: [...tools, asTool(helper, { description: 'Has a line written' })],
  });
}
