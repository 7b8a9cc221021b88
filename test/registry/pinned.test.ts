import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, onTestFinished, test } from 'vitest';

test('a pinned tool is shown for a request that it does not match, within the limit', async () => {
  const tool = (name: string, pinned?: boolean) =>
    defineTool({ name, description: name, input: { type: 'object' }, pinned, execute() {} });
  const tools = [
    tool('weather_today'),
    tool('weather_week'),
    tool('weather_radar'),
    tool('send_mail'),
    tool('read_file', true),
  ];
  const model = scriptedModel(['Sunny.']);
  const agent = defineAgent({ name: 'helper', model, tools, limits: { exposedTools: 2 } });
  const runtime = await createRuntime({ agents: [agent], store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());

  const exposure = await runtime.exposure('helper', 'weather today');
  await runtime.run('helper', 'weather today');

  const shown = model.requests[0].tools
    .map(({ name }) => name)
    .filter((name) => tools.some((each) => each.name === name));
  expect(exposure.map(({ name }) => name)).toEqual(['read_file', 'weather_today']);
  expect(shown).toEqual(['read_file', 'weather_today']);
});
