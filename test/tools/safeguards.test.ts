import { definePlugin } from 'detent';
import { describe, expect, test } from 'vitest';
import { callWith, recording } from './support.ts';

describe("a tool's approval flag", () => {
  test.each([
    { needsApproval: true },
    { needsApproval: async ({ usd }) => usd > 100 },
    { needsApproval: true, tier: 'low', readOnly: true },
    { requireApproval: true },
    { requires_confirmation: () => false },
  ])('asks a person, whatever the tier and the rules allow (%#)', async (flag) => {
    const { tool, ran } = recording(flag);
    const { run, approve } = await callWith(tool, [{ usd: 500 }], { rules: [{ decision: 'allow' }] });
    expect(run.requests).toMatchObject([{ reason: expect.stringContaining(Object.keys(flag)[0]) }]);
    expect(ran).toEqual([]);
    await approve();
    expect(ran).toEqual([{ usd: 500 }]);
  });

  test.each([false, ({ usd }) => usd > 100])('lets a call run if it is false (%#)', async (needsApproval) => {
    const { tool, ran } = recording({ needsApproval });
    expect((await callWith(tool, [{ usd: 5 }])).warnings()).toEqual([]);
    expect(ran).toEqual([{ usd: 5 }]);
  });

  test('that throws fails the run, and nothing runs', async () => {
    const { tool, ran } = recording({ needsApproval: () => Promise.reject(new Error('No directory')) });
    const { run } = await callWith(tool, [{}]);
    expect(run.error).toMatchObject({
      code: 'policy_error',
      message: expect.stringContaining('No directory'),
    });
    expect(ran).toEqual([]);
  });
});

describe('spends', () => {
  test.each([
    ['USD', 'usd'],
    ['usd', 'USD'],
    ['api_calls', 'apiCalls'],
  ])('of %s counts on a cap on %s', async (spent, cap) => {
    const { tool } = recording({ spends: ({ n }) => ({ [spent]: n }) });
    const { evidence } = await callWith(tool, [{ n: 60 }, { n: 61 }], {
      budget: { amounts: { [cap]: 100 } },
    });
    expect(evidence.map(({ outcome }) => outcome)).toEqual(['succeeded', 'blocked']);
  });

  test('that gives a Map fails the run, and nothing runs', async () => {
    const { tool, ran } = recording({ spends: () => new Map([['usd', 500]]) });
    const { run } = await callWith(tool, [{}], { budget: { amounts: { usd: 100 } } });
    expect([run.error?.code, ran]).toEqual(['policy_error', []]);
  });
});

describe('a warning', () => {
  const budget = { amounts: { usd: 100 } };

  test.each([
    ["a tool's unknown option", { teir: 'high' }, {}, {}, /"teir".*Did you mean tier/],
    ["the runtime's unknown option", {}, {}, { retentionMS: 5 }, /"retentionMS".*Did you mean retentionMs/],
    ["an agent's option that was given to the runtime", {}, {}, { shadow: true }, /"shadow"/],
    ['an unknown setting', {}, { settings: { maxTokens: 5 } }, {}, /"maxTokens"/],
    ['an amount that has no cap', { spends: () => ({ dollars: 1 }) }, { budget }, {}, /no amount/],
    ['a spends that returns nothing', { spends() {} }, { budget }, {}, /no amount/],
    ['a cap that no tool spends on', {}, { budget }, {}, /no tool declares spends/],
    [
      'a spends that is not counted',
      { tier: 'low', spends: () => ({ usd: 1 }) },
      { budget },
      {},
      /not count/,
    ],
    [
      'a rule on an undeclared effect',
      {},
      { rules: [{ effects: ['write'], decision: 'deny' }] },
      {},
      /effects/,
    ],
  ])('names %s once, and the agent still runs', async (_, more, definition, options, warning) => {
    const { tool, ran } = recording(more);
    const { warnings } = await callWith(tool, [{ n: 1 }, { n: 2 }], definition, options);
    expect(warnings()).toEqual([expect.stringMatching(warning)]);
    expect(ran).toHaveLength(2);
  });
});

test("the unknown option of a plugin's tool gets a warning too", async () => {
  const { tool } = recording({ teir: 'high' });
  const plugins = [definePlugin({ name: 'crm', setup: ({ addTool }) => void addTool(tool) })];
  const { warnings } = await callWith(tool, [{}], { tools: [], plugins });
  expect(warnings()).toEqual([expect.stringContaining('"teir"')]);
});
