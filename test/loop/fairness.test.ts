import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, onTestFinished, test } from 'vitest';

test('a run that never waits for anything still lets a timer cancel it', async () => {
  let count = 0;
  const next = defineTool({
    name: 'next',
    description: 'Count',
    input: { type: 'object' },
    readOnly: true,
    execute: () => ++count,
  });
  const model = scriptedModel(() => ({ calls: [{ tool: 'next' }] }));
  const agent = defineAgent({ name: 'counter', model, tools: [next], limits: { steps: 20_000 } });
  const runtime = await createRuntime({ agents: [agent], store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());

  const { id } = await runtime.start('counter', 'Count');
  await sleep(1);
  expect(await runtime.cancel(id)).toMatchObject({ status: 'cancelled' });
});
