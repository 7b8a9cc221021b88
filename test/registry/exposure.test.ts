import { describe, expect, test } from 'vitest';
import { aliasOf } from '../../harness/registry/alias.ts';
import { tool } from '../plugins/hosting.ts';
import { calling, running } from '../plugins/runtime.ts';

const reader = (name, description) => tool(name, { description, readOnly: true });
const tools = [
  ...Array.from({ length: 100 }, (_, index) => reader(`gauge${index}`, 'Read a pressure gauge')),
  reader('parcel.track', 'Find where a shipment is'),
  reader('查询天气', '查询城市的天气预报'),
];
const shown = (request) => request.tools.map(({ name }) => name);

describe.each([
  ['English', 'Where are my shipments?', 'parcel.track'],
  ['Chinese', '明天上海天气怎么样', '查询天气'],
])('in %s', (_, text, name) => {
  test('exposure gives the tool that the model is then shown, under its alias', async () => {
    const { runtime, model } = await running([calling(aliasOf(name)), 'Done.'], { tools });
    expect((await runtime.exposure('main', text))[0]).toEqual({ name, score: expect.any(Number) });
    const run = await runtime.run('main', text);
    expect(shown(model.requests[0])).toContain(aliasOf(name));
    expect(shown(model.requests[0])).not.toContain('gauge99');
    expect(await runtime.evidence(run.id)).toMatchObject([{ tool: name, outcome: 'succeeded' }]);
  });

  test('a hidden tool runs only after find_tools has shown it', async () => {
    const call = calling(aliasOf(name));
    const { runtime, model } = await running([call, calling('find_tools', { query: text }), call, 'Done.'], {
      tools,
    });
    const run = await runtime.run('main', 'Read the pressure');
    expect(model.requests.map((request) => shown(request).includes(aliasOf(name)))).toEqual([
      false,
      false,
      true,
      true,
    ]);
    const evidence = (await runtime.evidence(run.id)).filter(({ tool }) => tool !== 'find_tools');
    expect(evidence.map(({ outcome }) => outcome)).toEqual(['invalid', 'succeeded']);
  });
});

test('no more tools are exposed than the limit', async () => {
  const { runtime } = await running([], { tools, limits: { exposedTools: 5 } });
  expect(await runtime.exposure('main', 'pressure')).toHaveLength(5);
});
