// The agent that the stored fixtures were made with, and that has to finish them in every later release.
import { defineAgent, defineTool } from 'detent';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

export const NAMESPACE = 'fixture';
export const PAGES = 12;

/** While `isRecording`, the carrier hangs and the model is overloaded, which leaves runs in mid-flight. */
export function clerk(isRecording: boolean, acted: string[] = []) {
  const write = (name: string, hangs: boolean) =>
    defineTool({
      name,
      description: name,
      input: z.object({ order: z.string(), usd: z.number().default(20) }),
      tier: name === 'refund' ? 'high' : 'mid',
      timeoutMs: hangs ? 50 : undefined,
      spends: ({ usd }) => ({ usd }),
      execute: ({ order }) => (hangs ? new Promise(() => {}) : void acted.push(`${name} ${order}`)),
    });
  const page = defineTool({
    name: 'page',
    description: 'page',
    input: z.object({ number: z.number() }),
    readOnly: true,
    execute: ({ number }) => `Page ${number}. ${'The terms of sale go on at length. '.repeat(60)}`,
  });

  let pagesRead = isRecording ? 0 : PAGES;
  const model = scriptedModel(({ prompt, tools }) => {
    if (tools.length === 0) return 'The agent has been reading the terms.';
    const history = JSON.stringify(prompt);
    const task = [...history.matchAll(/Task: (\w+)/g)].at(-1)![1];
    const since = history.slice(history.lastIndexOf('Task: '));
    if (task === 'retry' && isRecording) throw new Error('The model is overloaded.');
    if (task === 'retry' || task === 'queued') return `Finished ${task}.`;
    if (task === 'compacted' && pagesRead < PAGES)
      return { calls: [{ tool: 'page', input: { number: ++pagesRead } }] };
    const tool = task === 'unknown' ? 'ship' : 'refund';
    if (!since.includes(`"toolName":"${tool}"`)) return { calls: [{ tool, input: { order: task } }] };
    const input = {
      conclusion: 'It went through.',
      sideEffects: [],
      confidence: 1,
      answer: `Finished ${task}.`,
    };
    return { calls: [{ tool: 'reflect', input }] };
  });

  return defineAgent({
    name: 'clerk',
    model,
    tools: [write('refund', false), write('ship', isRecording), page],
    limits: { contextTokens: 4000 },
    retry: { baseMs: 30_000 },
  });
}
