// An agent whose model and tools do nothing by themselves: each waits at a gate until a move opens it.
import type { LanguageModelV4CallOptions } from '@ai-sdk/provider';
import { defineAgent, defineTool } from 'detent';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';
import type { Agent } from '../../harness/agent/agent.ts';
import type { ScriptedReply } from '../../harness/models/scripted.ts';
import type { Reconciliation, Tool } from '../../harness/tools/tool.ts';
import { APPROVAL_TTL_MS, RETRY, type ToolName, TOOLS } from '../tree/vocabulary.ts';
import type { Question } from './history.ts';
import type { Worker } from './worker.ts';
import type { World } from './world.ts';

export const AGENT = 'clerk';
export const CONTEXT_TOKENS = 8000;

/** A call carries its place in the reply, by which moves name it. */
export const callInput = z.object({ slot: z.number(), isEdited: z.boolean().optional() });

function questionOf({ toolChoice }: LanguageModelV4CallOptions): Question {
  if (!toolChoice) return 'summary';
  return toolChoice.type === 'none' ? 'explanation' : 'plan';
}

function modelOn(world: World, worker: Worker): Agent['model'] {
  async function reply(options: LanguageModelV4CallOptions): Promise<ScriptedReply> {
    const question = questionOf(options);
    // An overflow can make a summary necessary, and the composed model does not count tokens.
    if (question === 'summary' && !world.scenario.moves.includes('ramble')) return 'Notes.';
    return world.waitAt(worker, { kind: question, signal: options.abortSignal }, () =>
      world.history.push({ type: 'asked', question, prompt: options.prompt }),
    );
  }
  return {
    ...scriptedModel([]),
    doStream: (options: LanguageModelV4CallOptions) => scriptedModel(() => reply(options)).doStream(options),
  };
}

function toolOn(world: World, worker: Worker, tool: ToolName): Tool {
  const { tier, readOnly, idempotent, reconciles } = TOOLS[tool];
  return defineTool({
    name: tool,
    description: `A ${tier}-tier tool.`,
    input: callInput,
    tier,
    readOnly,
    idempotent,
    execute: (input, { callId, signal }) =>
      world.waitAt(worker, { kind: 'tool', slot: input.slot, callId, signal, isWrite: !readOnly }, () => {
        world.history.push({ type: 'executed', callId, tool, input });
        if (world.ledger.get(callId) !== 'applied') world.ledger.set(callId, 'begun');
      }),
    reconcile:
      reconciles &&
      (({ slot }, { callId, signal }) =>
        world.waitAt<Reconciliation>(worker, { kind: 'reconcile', slot, callId, signal })),
  });
}

export function agentOn(world: World, worker: Worker): Agent {
  const { replies, limits, budget } = world.scenario;
  const tools = [...new Set(replies.flat())].filter((tool) => tool !== 'retrieve');
  function throwing(): boolean {
    world.addProvisional({ type: 'rule threw' });
    throw new Error('The rule is broken.');
  }
  return defineAgent({
    name: AGENT,
    model: modelOn(world, worker),
    tools: tools.map((tool) => toolOn(world, worker, tool)),
    knowledge: (query, { signal }) => world.waitAt(worker, { kind: 'tool', slot: Number(query), signal }),
    rules: tools.flatMap((tool) => {
      const { rule } = TOOLS[tool];
      return rule ? { tool, decision: 'deny' as const, when: rule === 'throws' ? throwing : undefined } : [];
    }),
    shadow: tools.filter((tool) => TOOLS[tool].shadowed),
    budget: { actions: budget },
    limits: { ...limits, approvalTtlMs: APPROVAL_TTL_MS, contextTokens: CONTEXT_TOKENS },
    retry: RETRY,
  });
}
