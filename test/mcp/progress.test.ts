import { createRuntime, defineAgent, defineTool } from 'detent';
import { mcp } from 'detent/mcp';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, onTestFinished, test } from 'vitest';
import { official } from './servers.ts';

async function callEventsOf(call, fields) {
  const model = scriptedModel([{ calls: [call] }, 'Done.']);
  const agents = [defineAgent({ name: 'clerk', model, reflect: false, ...fields })];
  const runtime = await createRuntime({ agents, store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());
  const { id } = await runtime.start('clerk', `Use ${call.tool}`);
  const events = await Array.fromAsync(runtime.events(id));
  return events.filter(({ type }) => /^call\.(progress|ended)/.test(type));
}

test("an MCP server's progress shows as events, before the result", async () => {
  const tool = 'all__trigger-long-running-operation';
  const plugins = [mcp('all', official('server-everything'), { trusted: true })];
  const events = await callEventsOf({ tool, input: { duration: 0.3, steps: 3 } }, { plugins });
  const { callId } = events.at(-1);
  expect(events.at(-1)).toMatchObject({ type: 'call.ended', outcome: 'succeeded' });
  expect(events.slice(0, 2)).toMatchObject(
    [1, 2].map((progress) => ({ type: 'call.progress', callId, tool, progress, total: 3 })),
  );
});

const flood = defineTool({
  name: 'flood',
  description: 'Report a lot',
  input: { type: 'object' },
  readOnly: true,
  execute(_, { progress }) {
    progress({ progress: 7n });
    for (let step = 0; step < 10_000; step++) progress({ progress: step, message: 'Card 4242' });
  },
});

test('a flood of reports stores few', async () => {
  const events = await callEventsOf({ tool: 'flood' }, { tools: [flood] });
  expect(events[0]).toMatchObject({ progress: 0, message: 'Card 4242' });
  expect(events.length).toBeLessThan(30);
});

test('no message gets around the toolResult hook', async () => {
  const events = await callEventsOf({ tool: 'flood' }, { tools: [flood], hooks: { toolResult() {} } });
  expect(events[0].type).toBe('call.progress');
  expect(JSON.stringify(events)).not.toContain('4242');
});
