// A lead agent with two helpers, on a worker with one place. A helper's write asks a person, and shows in the
// lead's receipt. The models are scripted.
import { asTool, createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

const restart = defineTool({
  name: 'restart',
  description: 'Restart a service',
  input: z.object({ service: z.string() }),
  tier: 'mid',
  execute: ({ service }) => `${service} was restarted.`,
});

const analyst = defineAgent({ name: 'analyst', model: scriptedModel(['Checkout leaks connections.']) });
const operator = defineAgent({
  name: 'operator',
  tools: [restart],
  reflect: false,
  model: scriptedModel([{ calls: [{ tool: 'restart', input: { service: 'checkout' } }] }, 'It is back up.']),
});

const reflection = { conclusion: 'The restart worked.', sideEffects: [], confidence: 1 };
const lead = defineAgent({
  name: 'lead',
  tools: [
    asTool(analyst, { description: 'Find the cause of a fault' }),
    asTool(operator, { description: 'Operate the services' }),
  ],
  rules: [{ tool: 'restart', decision: 'ask', reason: 'The lead wants every restart approved.' }],
  model: scriptedModel([
    {
      calls: [
        { tool: 'analyst', input: { task: 'Why is checkout slow?' } },
        { tool: 'operator', input: { task: 'Restart checkout.' } },
      ],
    },
    {
      calls: [
        { tool: 'reflect', input: { ...reflection, answer: 'Checkout had a leak, and is restarted.' } },
      ],
    },
  ]),
});

const runtime = await createRuntime({ agents: [lead], store: sqliteStore(':memory:'), concurrency: 1 });
const { id, requests } = await runtime.run('lead', 'Checkout is slow. Deal with it.');
for (const request of requests) {
  console.log(`${request.agent} asks to ${request.tool}. ${request.reason}`);
  await runtime.respond(id, request.id, { type: 'approve' });
}

const run = await runtime.wait(id);
const { items: children } = await runtime.list({ parentId: id });
await runtime.close();
console.log(run.output);
for (const { tool, outcome, runId } of run.receipt) {
  console.log(`${tool}: ${outcome}, by ${children.find((child) => child.id === runId)?.agent}`);
}
