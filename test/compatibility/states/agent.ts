// The agent that finishes the stored sessions. Its tools are defined exactly as those that the sessions were
// recorded with, since a stored approval holds only for the same tool. Its model reads none of Detent's wording.
import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import { defineAgent, defineTool } from 'detent';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

export const AGENT = 'clerk';
export const SESSION = 'session';

export const TOOLS = {
  look: { tier: 'low', readOnly: true },
  note: { tier: 'low' },
  edit: { tier: 'mid' },
  put: { tier: 'mid', idempotent: true },
  ship: { tier: 'mid', reconcile: () => ({ outcome: 'applied' }) },
  mail: { tier: 'mid' },
  pay: { tier: 'high' },
  wipe: { tier: 'mid' },
  trap: { tier: 'mid' },
} as const;

/** What differs between the agents that the sessions were recorded with. */
export interface Setup {
  tools: (keyof typeof TOOLS)[];
  limits: { steps: number; recoveries: number; tokens?: number };
  budget: number;
}

const REFLECTION = { conclusion: 'It went well.', sideEffects: [], confidence: 1, answer: 'Done.' };

function brokenRule(): boolean {
  throw new Error('The rule is broken.');
}

export function finisher({ tools, limits, budget }: Setup) {
  const executions: { callId: string; tool: string; input: unknown }[] = [];
  const prompts: LanguageModelV4Prompt[] = [];

  const model = scriptedModel(({ prompt, tools: offered }) => {
    prompts.push([...prompt]);
    const canReflect = offered.some(({ name }) => name === 'reflect');
    return canReflect ? { calls: [{ tool: 'reflect', input: REFLECTION }] } : 'Done.';
  });
  const agent = defineAgent({
    name: AGENT,
    model,
    tools: tools.map((tool) =>
      defineTool({
        name: tool,
        description: `A ${TOOLS[tool].tier}-tier tool.`,
        input: z.object({ slot: z.number(), isEdited: z.boolean().optional() }),
        ...TOOLS[tool],
        execute(input, { callId }) {
          executions.push({ callId, tool, input });
          return 'Done.';
        },
      }),
    ),
    knowledge: () => [{ source: 'ledger', text: 'Done.' }],
    rules: tools
      .filter((tool) => tool === 'wipe' || tool === 'trap')
      .map((tool) => ({ tool, decision: 'deny', when: tool === 'trap' ? brokenRule : undefined })),
    shadow: tools.filter((tool) => tool === 'mail'),
    budget: { actions: budget },
    limits: { ...limits, approvalTtlMs: 3_600_000, contextTokens: 8000 },
    retry: { attempts: 2, baseMs: 20_000, maxMs: 20_000 },
  });
  return { agent, executions, prompts };
}
