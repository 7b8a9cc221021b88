import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { onTestFinished } from 'vitest';
import { z } from 'zod';

/** A `mid` tool named `act`, which records the input of each call in `ran`. */
export function recording(more = {}) {
  const ran = [];
  const execute = (input) => void ran.push(input);
  const tool = defineTool({
    name: 'act',
    description: 'Act',
    input: z.looseObject({}),
    tier: 'mid',
    execute,
    ...more,
  });
  return { tool, ran };
}

/** Runs an agent whose model calls `tool` with each of `inputs`, one call a reply, and then answers. */
export async function callWith(tool, inputs, definition = {}, options = {}) {
  const logged = [];
  const at = (level) => (fields, message) => void logged.push({ level, message, ...fields });
  const model = scriptedModel([
    ...inputs.map((input) => ({ calls: [{ tool: tool.name, input }] })),
    'Done.',
    'Done.',
  ]);
  const runtime = await createRuntime({
    agents: [defineAgent({ name: 'clerk', model, tools: [tool], reflect: false, ...definition })],
    store: sqliteStore(':memory:'),
    logger: { info: at('info'), warn: at('warn'), error: at('error') },
    ...options,
  });
  onTestFinished(() => runtime.close());
  const run = await runtime.run('clerk', 'Go');
  return {
    runtime,
    run,
    model,
    logged,
    warnings: () => logged.flatMap(({ level, message }) => (level === 'warn' ? message : [])),
    evidence: await runtime.evidence(run.id),
    approve: async (input?) => {
      await runtime.respond(run.id, run.requests[0].id, { type: 'approve', input });
      return runtime.wait(run.id);
    },
  };
}
