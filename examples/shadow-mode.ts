// An operations agent is watched in shadow mode, then let loose within a daily budget. The model is scripted.
import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

const restarted: string[] = [];

const restart = defineTool({
  name: 'restart',
  description: 'Restart a service',
  input: z.object({ service: z.string() }),
  tier: 'mid',
  preview: ({ service }) => `systemctl restart ${service}`,
  execute({ service }) {
    restarted.push(service);
    return `${service} is up`;
  },
});

const model = scriptedModel(({ turn, prompt }) => {
  if (turn === 0) return { calls: [{ tool: 'restart', input: { service: 'checkout' } }] };
  const latest = JSON.stringify(prompt.at(-1));
  if (latest.includes('budget')) return 'I could not restart checkout.';
  const answer = latest.includes('simulated') ? 'I would have restarted checkout.' : 'I restarted checkout.';
  return {
    calls: [{ tool: 'reflect', input: { conclusion: answer, sideEffects: [], confidence: 1, answer } }],
  };
});

const ops = defineAgent({ name: 'ops', model, tools: [restart], shadow: true });
const runtime = await createRuntime({ agents: [ops], store: sqliteStore(':memory:') });

async function handleAlert(stage: string): Promise<void> {
  const run = await runtime.run('ops', 'The checkout service is not answering.');
  console.log(`\n${stage}\n${run.output}`);
  for (const { tool, outcome, output } of await runtime.evidence(run.id)) {
    console.log(`  ${tool} ${outcome}${output ? `: ${JSON.stringify(output)}` : ''}`);
  }
}

await handleAlert('In shadow mode:');
// This is stored, so it holds for every worker at once, with no deploy.
await runtime.setGuardrails('ops', { shadow: false, budget: { actions: 1 } });
await handleAlert('Live, with one action a day:');
await handleAlert('Live, once that is spent:');
await runtime.close();

console.log(`\nReal restarts: ${restarted.length}`);
