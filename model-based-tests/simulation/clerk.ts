import { APICallError } from '@ai-sdk/provider';
import { type Agent, asTool, defineAgent, defineTool, type ToolContext, ToolError } from 'detent';
import { type ScriptedReply, type ScriptedRequest, scriptedModel } from 'detent/testing';
import { z } from 'zod';
import { errand } from './errand.ts';
import { AGENTS, type Execution, type Process, TIMEOUT_MS } from './world.ts';

const PROMPT_MS = 300;
const BEAT_MS = 600;
/** A job that outlasts the storm and its aftermath. */
const LONG_JOB_MS = 50_000;

/** One tool for each row of the table of recovery, one that needs a person, and one that suspends. */
const TRAITS = {
  look: { readOnly: true },
  note: { tier: 'low' },
  pay: { tier: 'mid' },
  put: { tier: 'mid', idempotent: true },
  book: { tier: 'mid' },
  refund: { tier: 'high' },
  deploy: { tier: 'mid' },
  /** The root denies it, and its descendants have no rules of their own. */
  wipe: { tier: 'mid' },
} as const;

const USUAL_TOOLS = Object.keys(TRAITS).filter((tool) => tool !== 'wipe');

const overloaded = () =>
  new APICallError({ message: 'Overloaded', url: 'model', requestBodyValues: {}, statusCode: 503 });

/** The root agent and the workflow, as one process runs them. Their models and tools do as the dice say. */
export function clerk(process: Process) {
  const { world, name } = process;
  const { dice, clock } = world;
  const workMs = () =>
    dice.chance(0.1) ? dice.between(TIMEOUT_MS, TIMEOUT_MS * 3) : dice.between(1, PROMPT_MS);

  async function reply({ prompt }: ScriptedRequest, depth: number): Promise<ScriptedReply> {
    world.require(pairsEveryCall(prompt), `P5: ${name} sent a call without exactly one result next to it`);
    process.temptFate('while it asks the model');
    // On a common beat, so that workers race each other for the last of the budget.
    await process.sleep(BEAT_MS - (clock.now() % BEAT_MS));
    if (world.strikes('model error', name)) throw overloaded();
    if (dice.chance(0.25)) {
      const input = { conclusion: 'Fine.', sideEffects: [], confidence: 1, answer: 'Done.' };
      return { calls: [{ tool: 'reflect', input }] };
    }
    function call() {
      const delegate = AGENTS[depth + 1];
      if (delegate && dice.chance(world.delegating)) return { tool: delegate, input: { task: 'Help.' } };
      const tool = depth > 0 && dice.chance(0.05) ? 'wipe' : dice.pick(USUAL_TOOLS);
      return { tool, input: { usd: dice.between(1, 20) } };
    }
    return { calls: Array.from({ length: dice.between(1, 2) }, call) };
  }

  /** The job may end before the tool has suspended, in time, or after the suspension's timeout. */
  async function deploy(execution: Execution, { suspend }: ToolContext) {
    const isLong = dice.chance(0.15);
    execution.job = 'running';
    clock.after(isLong ? LONG_JOB_MS : dice.between(1, dice.pick([PROMPT_MS, TIMEOUT_MS * 2])), () => {
      Object.assign(execution, { job: 'ended', isApplied: dice.chance(0.8) });
      world.onJobEnded(execution);
    });
    process.temptFate(`before ${execution.callId} suspends`);
    await process.sleep(workMs());
    if (execution.job !== 'running') world.seen.add('result before the suspension');
    return suspend({ timeoutMs: isLong ? LONG_JOB_MS * 2 : TIMEOUT_MS });
  }

  async function execute(tool: string, input: Execution['input'], context: ToolContext) {
    const { callId, runId, sessionId } = context;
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
      if (tool === 'deploy') return await deploy(execution, context);
      execution.isApplied = true;
      world.tell(`${name} applies ${callId}`);
      process.temptFate(`after ${callId} applied`);
      await process.sleep(workMs());
      execution.hasThrown = dice.chance(0.05);
      if (execution.hasThrown) throw new Error('The socket broke.');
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

  async function onCancel(_input: unknown, { callId }: ToolContext) {
    world.notified.add(callId);
    process.temptFate(`while it cancels ${callId}`);
    await process.sleep(dice.between(1, PROMPT_MS));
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
      onCancel: tool === 'deploy' ? onCancel : undefined,
    }),
  );
  const agentAt = (depth: number): Agent => ({
    name: AGENTS[depth]!,
    model: scriptedModel((request) => reply(request, depth)),
    tools: AGENTS[depth + 1]
      ? [...tools, asTool(depth === 0 ? deputy : agentAt(depth + 1), { description: 'A helper' })]
      : tools,
    limits: { steps: depth === 0 ? 6 : 3, approvalTtlMs: world.approvalTtlMs },
    retry: { maxMs: 2000 },
  });
  const deputy = agentAt(1);
  const agent = defineAgent({
    ...agentAt(0),
    budget: world.budget,
    rules: [{ tool: 'wipe', decision: 'deny' }],
  });
  const workflow = errand(world, { tools, deputy }, (input, callId) =>
    execute('mail', input, { ...input, callId } as never),
  );
  return { agents: [agent], workflows: [workflow] };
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
