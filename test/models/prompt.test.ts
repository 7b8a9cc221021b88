import { join } from 'node:path';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, test } from 'vitest';
import { reader } from '../loop/shop.ts';
import { scratch } from '../support/scratch.ts';
import { openRuntime } from './support.ts';

/** A model that keeps each request for a step, as JSON has it. Compaction's requests have no tools. */
function recording(reply) {
  const sent = [];
  const model = scriptedModel((request) => {
    if (request.tools.length === 0) return 'Notes.';
    const [{ content: system }, ...messages] = request.prompt;
    sent.push(JSON.parse(JSON.stringify({ system, messages, tools: request.tools })));
    return reply(sent.length);
  });
  return { model, sent };
}

async function promptsOf(runtime, { id }) {
  const { steps } = await runtime.diagnostics.prompt(id, 1);
  return Promise.all(Array.from({ length: steps }, (_, at) => runtime.diagnostics.prompt(id, at + 1)));
}

const asSent = ({ system, messages, tools }) => JSON.parse(JSON.stringify({ system, messages, tools }));

test('every step of a session is shown as it was sent, after compactions and a deploy', async () => {
  const store = sqliteStore(join(scratch(), 'prompts.db'));
  const { model, sent } = recording((count) =>
    count % 7 === 0 ? 'Done.' : { reasoning: 'Hm.', calls: [{ tool: 'read', input: { page: count } }] },
  );
  let runCount = 0;
  const definition = {
    model,
    instructions: () => `This is run ${++runCount}.`,
    tools: [reader('read', () => 'word '.repeat(800))],
    limits: { steps: 6, contextTokens: 6000 },
  };
  const before = await openRuntime(definition, { store });
  const runs = [];
  for (const input of ['First', 'Second']) runs.push(await before.run('clerk', input, { sessionId: 's' }));
  const events = await Array.fromAsync(before.events(runs[1].id));
  expect(events.some(({ type }) => type === 'compacted')).toBe(true);
  await before.close();

  const after = await openRuntime({ model, instructions: 'Something else.' }, { store });
  const prompts = [...(await promptsOf(after, runs[0])), ...(await promptsOf(after, runs[1]))];
  expect(prompts.map(asSent)).toEqual(sent);
  expect(prompts.at(-1)).toMatchObject({ step: 7, steps: 7, toolUse: 'none' });
  expect(prompts.at(-1).system).toContain('This is run 2.');
});

test('a request that got no reply is the last step', async () => {
  const { model, sent } = recording(() => {
    throw Object.assign(new Error('Bad request'), { statusCode: 400 });
  });
  const runtime = await openRuntime({ model });
  const run = await runtime.run('clerk', 'Go');
  expect(run.error.code).toBe('model_request');
  expect((await promptsOf(runtime, run)).map(asSent)).toEqual(sent);
});

test('a step or a run that does not exist is refused', async () => {
  const runtime = await openRuntime({ model: scriptedModel(['Hi']) });
  const { id } = await runtime.run('clerk', 'Go');
  await expect(runtime.diagnostics.prompt(id, 2)).rejects.toThrow('has no step 2. It has 1 so far.');
  await expect(runtime.diagnostics.prompt('absent', 1)).rejects.toMatchObject({ code: 'not_found' });
  for (const step of [0, 1.5, '1', undefined]) {
    await expect(runtime.diagnostics.prompt(id, step)).rejects.toMatchObject({ code: 'invalid_input' });
  }
});
