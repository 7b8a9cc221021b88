import { type } from 'arktype';
import { asTool, createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import * as v from 'valibot';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';

const whoami = defineTool({
  name: 'whoami',
  description: 'Say who the user is',
  input: z.object({}),
  readOnly: true,
  execute: (_, { context }) => context,
});

function agentWith(fields, tool = whoami, input = {}) {
  const model = scriptedModel(({ turn }) => (turn % 2 === 0 ? { calls: [{ tool: tool.name, input }] } : '7'));
  return defineAgent({ name: 'support', model, tools: [tool], reflect: false, ...fields });
}

async function runtimeOf(agent) {
  const runtime = await createRuntime({ agents: [agent], store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());
  return runtime;
}

const customer = z.object({ id: z.number(), plan: z.string().default('free') });

describe.each([
  ['zod', customer],
  ['ArkType', type({ id: 'number', plan: 'string = "free"' })],
  ['Valibot', v.object({ id: v.number(), plan: v.optional(v.string(), 'free') })],
])('a context schema of %s', (_, context) => {
  test('gives tools its output, in every run of the session', async () => {
    const runtime = await runtimeOf(agentWith({ context }));
    for (const given of [{ id: 7 }, undefined, { id: 7 }]) {
      const { id } = await runtime.run('support', 'Who am I?', { sessionId: 's', context: given });
      expect(await runtime.evidence(id)).toMatchObject([{ output: { id: 7, plan: 'free' } }]);
    }
  });

  test('refuses a wrong or a missing context, and stores nothing', async () => {
    const runtime = await runtimeOf(agentWith({ context }));
    await expect(runtime.start('support', 'Hi', { context: { id: '7' } })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/Agent "support" refuses this context\. id: /),
    });
    await expect(runtime.start('support', 'Hi', { sessionId: 'new' })).rejects.toThrow('needs a context');
    expect((await runtime.sessions.list()).items).toEqual([]);
  });
});

test.for([
  ['is drawn afresh', customer.extend({ visit: z.number().default(Math.random) }), { id: 7 }],
  ['is the whole context', customer.default({ id: 0, plan: 'guest' }), undefined],
])('a default that %s lets a start be repeated, and its session go on', async ([, context, given]) => {
  const runtime = await runtimeOf(agentWith({ context }));
  const options = { sessionId: 's', context: given };
  const run = await runtime.run('support', 'Hi', { ...options, id: 'one' });
  expect(await runtime.run('support', 'Hi', { ...options, id: 'one' })).toEqual(run);

  const fork = await runtime.sessions.fork('s');
  for (const sessionId of ['s', fork.id]) {
    const { id } = await runtime.run('support', 'Again', { sessionId, context: given });
    expect((await runtime.evidence(id))[0].output).toEqual(fork.context);
  }
  const other = runtime.start('support', 'Hi', { sessionId: 's', context: { id: 8 } });
  await expect(other).rejects.toThrow('has another context');
});

test("a child's schema checks its parent's context, and takes nothing from it", async () => {
  const child = asTool(agentWith({ name: 'child', context: customer }), { description: 'Help' });
  const runtime = await runtimeOf(agentWith({}, child, { task: 'Who am I?' }));

  const refused = await runtime.run('support', 'Hi', { until: 'ended' });
  expect(await runtime.evidence(refused.id)).toMatchObject([
    { error: expect.stringContaining('needs a context') },
  ]);

  const { id } = await runtime.run('support', 'Hi', { context: { id: 7, vip: true }, until: 'ended' });
  const [started] = (await runtime.list({ parentId: id })).items;
  expect((await runtime.evidence(started.id))[0].output).toEqual({ id: 7, plan: 'free', vip: true });
});

test('a definition stands for its name, and a changed copy of it does not', async () => {
  const agent = agentWith({ output: type('number') });
  const runtime = await runtimeOf(agent);
  expect(await runtime.run(agent, 'How many?')).toMatchObject({ agent: 'support', object: 7 });
  await expect(runtime.start({ ...agent, shadow: true }, 'Hi')).rejects.toThrow('"support" is not one that');
});
