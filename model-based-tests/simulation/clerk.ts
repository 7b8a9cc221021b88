import { APICallError } from '@ai-sdk/provider';
import { defineAgent, defineTool, type ToolContext, ToolError } from 'detent';
import { type ScriptedReply, type ScriptedRequest, scriptedModel } from 'detent/testing';
import { z } from 'zod';
import type { Process } from './process.ts';
import type { Execution } from './world.ts';

const TIMEOUT_MS = 3000;
const PROMPT_MS = 300;
const BEAT_MS = 600;

/** One tool for each row of the table of recovery, and one that needs a person. */
const TRAITS = {
  look: { readOnly: true },
  note: { tier: 'low' },
  pay: { tier: 'mid' },
  put: { tier: 'mid', idempotent: true },
  book: { tier: 'mid' },
  refund: { tier: 'high' },
} as const;

const overloaded = () =>
  new APICallError({ message: 'Overloaded', url: 'model', requestBodyValues: {}, statusCode: 503 });

/** The agent, as one process runs it. Its model and its tools do as the dice say. */
export function clerk(process: Process) {
  const { world, name } = process;
  const { dice, clock } = world;
  const workMs = () =>
    dice.chance(0.1) ? dice.between(TIMEOUT_MS, TIMEOUT_MS * 3) : dice.between(1, PROMPT_MS);

  async function reply({ prompt }: ScriptedRequest): Promise<ScriptedReply> {
    world.require(pairsEveryCall(prompt), `P5: ${name} sent a call without exactly one result next to it`);
    process.temptFate('while it asks the model');
    // On a common beat, so that workers race each other for the last of the budget.
    await process.sleep(BEAT_MS - (clock.now() % BEAT_MS));
    if (world.strikes('model error', name)) throw overloaded();
    if (dice.chance(0.25)) {
      const input = { conclusion: 'Fine.', sideEffects: [], confidence: 1, answer: 'Done.' };
      return { calls: [{ tool: 'reflect', input }] };
    }
    const call = () => ({ tool: dice.pick(Object.keys(TRAITS)), input: { usd: dice.between(1, 20) } });
    return { calls: Array.from({ length: dice.between(1, 2) }, call) };
  }

  async function execute(tool: string, input: Execution['input'], { callId, runId, sessionId }: ToolContext) {
    const startedAt = clock.now();
    const execution: Execution = { callId, runId, tool, input, by: process, isApplied: false, isOver: false };
    world.ledger.push(execution);
    world.tell(`${name} starts ${tool} ${callId} of ${runId}`);
    const stored = await world.store.session(sessionId);
    execution.version = stored?.version;
    world.require(stored?.lease?.worker === process.workerId, `${name} started ${callId} without the lease`);
    try {
      process.temptFate(`before ${callId} applies`);
      await process.sleep(workMs());
      const isStale = clock.now() - startedAt > PROMPT_MS;
      // A system that answers `reconcile` turns a stale request away, or its "not applied" would be no promise.
      if (isStale ? tool === 'book' || dice.chance(0.5) : dice.chance(0.1)) throw new ToolError('Declined.');
      execution.isApplied = true;
      world.tell(`${name} applies ${callId}`);
      process.temptFate(`after ${callId} applied`);
      await process.sleep(workMs());
      if (dice.chance(0.05)) throw new Error('The socket broke.');
      return `Done by ${callId}.`;
    } finally {
      execution.isOver = true;
    }
  }

  async function reconcile(_input: unknown, { callId }: ToolContext) {
    const outcome = world.isApplied(callId) ? ('applied' as const) : ('not_applied' as const);
    world.seen.add(`reconciled as ${outcome}`);
    process.temptFate(`while it reconciles ${callId}`);
    await process.sleep(dice.between(1, PROMPT_MS));
    return { outcome };
  }

  const tools = Object.entries(TRAITS).map(([tool, traits]) =>
    defineTool({
      ...traits,
      name: tool,
      description: `The ${tool} tool`,
      input: z.object({ usd: z.number() }),
      timeoutMs: TIMEOUT_MS,
      spends: tool === 'pay' ? ({ usd }) => ({ usd }) : undefined,
      execute: (input, context) => execute(tool, input, context),
      reconcile: tool === 'book' ? reconcile : undefined,
    }),
  );
  const { budget, approvalTtlMs } = world;
  return defineAgent({
    name: 'clerk',
    model: scriptedModel(reply),
    tools,
    budget,
    limits: { steps: 6, approvalTtlMs },
    retry: { maxMs: 2000 },
  });
}

function pairsEveryCall(prompt: ScriptedRequest['prompt']) {
  const unanswered = new Set<string>();
  for (const { role, content } of prompt) {
    if (role !== 'tool' && unanswered.size > 0) return false;
    for (const part of role === 'system' ? [] : content) {
      if (part.type === 'tool-call') unanswered.add(part.toolCallId);
      if (part.type === 'tool-result' && !unanswered.delete(part.toolCallId)) return false;
    }
  }
  return unanswered.size === 0;
}
