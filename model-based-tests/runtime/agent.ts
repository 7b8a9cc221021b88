// An agent whose model and tools do nothing by themselves: each waits at a gate until a move opens it.
import type { LanguageModelV4CallOptions } from '@ai-sdk/provider';
import { asTool, defineAgent, defineTool, languageModel } from 'detent';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';
import type { Agent } from '../../harness/agent/agent.ts';
import type { ScriptedReply } from '../../harness/models/scripted.ts';
import type { Reconciliation, Tool } from '../../harness/tools/tool.ts';
import type { Scenario } from '../tree/scenarios.ts';
import {
  AGENT,
  APPROVAL_TTL_MS,
  RETRY,
  TIMEOUT_MS,
  type ToolName,
  TOOLS,
  TWO_PEOPLE,
} from '../tree/vocabulary.ts';
import type { Question } from './history.ts';
import type { Worker, World } from './world.ts';

export const CONTEXT_TOKENS = 8000;

/** A call carries its place in the reply, by which moves name it. */
export const callInput = z.object({ slot: z.number(), isEdited: z.boolean().optional() });

function questionOf({ toolChoice }: LanguageModelV4CallOptions): Question {
  if (!toolChoice) return 'summary';
  return toolChoice.type === 'none' ? 'explanation' : 'plan';
}

function modelOn(
  world: World,
  worker: Worker,
  { moves, isChild: inChild, hasFallback }: Scenario,
): Agent['model'] {
  async function reply(options: LanguageModelV4CallOptions): Promise<ScriptedReply> {
    const question = questionOf(options);
    // An overflow can make a summary necessary, and the composed model does not count tokens.
    if (question === 'summary' && !moves.includes('ramble')) return 'Notes.';
    return world.waitAt(worker, { kind: question, inChild, signal: options.abortSignal }, () =>
      world.history.push({ type: 'asked', question, prompt: options.prompt, inChild }),
    );
  }
  const model = {
    ...scriptedModel([]),
    doStream: (options: LanguageModelV4CallOptions) => scriptedModel(() => reply(options)).doStream(options),
  };
  const priced = languageModel(model, { prices: { input: 1e6, output: 1e6 } });
  return hasFallback ? [priced, { ...priced, modelId: 'fallback' }] : priced;
}

function toolOn(world: World, worker: Worker, tool: ToolName, { isChild: inChild, child }: Scenario): Tool {
  const { tier, readOnly, idempotent, reconciles, cancellable, delegates, needsTwo } = TOOLS[tool];
  if (delegates)
    return asTool(defineAgent(optionsOf(world, worker, tool, child!)), { description: 'A helper.' });
  return defineTool({
    name: tool,
    description: `A ${tier}-tier tool.`,
    input: callInput,
    tier,
    readOnly,
    idempotent,
    approval: needsTwo && TWO_PEOPLE,
    execute(input, { callId, runId, signal, suspend }) {
      const { slot } = input;
      const suspension = suspend({ timeoutMs: TIMEOUT_MS });
      const gate = { kind: 'tool' as const, slot, callId, signal, inChild, suspension, isWrite: !readOnly };
      return world.waitAt(worker, gate, () => {
        world.history.push({ type: 'executed', callId, tool, input, inChild });
        if (!world.jobs.has(callId)) world.jobs.set(callId, { callId, runId, slot, inChild });
        // A repeat of a job whose end has been reported changes nothing.
        const isSettled = world.ledger.get(callId) === 'applied' || world.jobs.get(callId)?.sent;
        if (!readOnly && !isSettled) world.ledger.set(callId, 'begun');
      });
    },
    reconcile:
      reconciles &&
      (({ slot }, { callId, signal }) =>
        world.waitAt<Reconciliation>(worker, { kind: 'reconcile', slot, callId, signal, inChild })),
    onCancel:
      cancellable &&
      (({ slot }, { callId, signal }) =>
        world.waitAt(worker, { kind: 'onCancel', slot, callId, signal, inChild }, () =>
          world.history.push({ type: 'notified', callId, inChild }),
        )),
  });
}

const toolsIn = (replies: ToolName[][]) => [...new Set(replies.flat())].filter((tool) => tool !== 'retrieve');

function optionsOf(world: World, worker: Worker, name: string, scenario: Scenario): Agent {
  return {
    name,
    model: modelOn(world, worker, scenario),
    tools: toolsIn(scenario.replies).map((tool) => toolOn(world, worker, tool, scenario)),
    limits: { ...scenario.limits, approvalTtlMs: APPROVAL_TTL_MS, contextTokens: CONTEXT_TOKENS },
    retry: RETRY,
  };
}

/** Only the root has guardrails, so whatever holds a child back has come down from it. */
export function agentOn(world: World, worker: Worker): Agent {
  const { replies, child, budget } = world.scenario;
  const tools = toolsIn([...replies, ...(child?.replies ?? [])]);
  function throwing(): boolean {
    world.addProvisional({ type: 'rule threw' });
    throw new Error('The rule is broken.');
  }
  return defineAgent({
    ...optionsOf(world, worker, AGENT, world.scenario),
    knowledge: (query, { signal }) => world.waitAt(worker, { kind: 'tool', slot: Number(query), signal }),
    rules: tools.flatMap((tool) => {
      const { rule } = TOOLS[tool];
      return rule ? { tool, decision: 'deny' as const, when: rule === 'throws' ? throwing : undefined } : [];
    }),
    shadow: tools.filter((tool) => TOOLS[tool].shadowed),
    untrusted: tools.filter((tool) => TOOLS[tool].untrusted),
    budget: { actions: budget },
  });
}
