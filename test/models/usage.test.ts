import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { asTool, createRuntime, defineAgent, languageModel } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { reader } from '../loop/shop.ts';
import { sse } from '../support/endpoint.ts';
import { apiKey, ask, failureOf, openRuntime, serve, streaming } from './support.ts';

const prices = { input: 2, cachedInput: 0.5, output: 10 };
/** 400 tokens at 2, 600 at 0.5 and 100 at 10, a million. */
const USD_A_CALL = 0.0021;
const usage = {
  prompt_tokens: 1000,
  prompt_tokens_details: { cached_tokens: 600 },
  completion_tokens: 100,
  completion_tokens_details: { reasoning_tokens: 40 },
};
const figures = (calls) => ({
  inputTokens: 1000 * calls,
  cachedInputTokens: 600 * calls,
  outputTokens: 100 * calls,
  reasoningTokens: 40 * calls,
  modelCalls: calls,
  estimated: false,
});
const look = reader('look', () => 'Seen');

async function priced(spec, respond, options = { prices }) {
  const { model } = await serve(spec, (request) => ({ ...respond(request), usage }));
  return languageModel(model, options);
}

describe('a run', () => {
  test("adds up tokens and dollars by model, with its children's", async () => {
    const helper = defineAgent({
      name: 'helper',
      model: await priced('compatible:small', () => ({ text: 'Found.' }), {
        prices: { input: 1, output: 1 },
      }),
    });
    const calls = ['a', 'b'].map((task) => ({ tool: 'helper', input: { task } }));
    const model = await priced('compatible:large', ({ turn }) => (turn ? { text: 'Done.' } : { calls }));
    const runtime = await openRuntime({ model, tools: [asTool(helper, { description: 'Helps.' })] });
    const { id } = await runtime.start('clerk', 'Go');
    expect((await runtime.wait(id, { until: 'ended' })).usage).toEqual({
      ...figures(4),
      toolCalls: 2,
      usd: 0.0064,
      models: {
        'compatible:large': { ...figures(2), usd: 2 * USD_A_CALL },
        'compatible:small': { ...figures(2), usd: 0.0022 },
      },
    });
  });

  test('has no dollars without prices', async () => {
    const runtime = await openRuntime({ model: await priced('compatible:m', () => ({ text: 'Hi' }), {}) });
    const run = await runtime.run('clerk', 'Go');
    expect(run.usage).toEqual({ ...figures(1), toolCalls: 0, models: { 'compatible:m': figures(1) } });
  });

  test("pays for what was written to Anthropic's cache at its own price", async () => {
    const counts = { input_tokens: 100, cache_creation_input_tokens: 200, cache_read_input_tokens: 700 };
    const { model } = await serve('anthropic:claude-sonnet-5-5', () => ({
      raw: sse(
        { type: 'message_start', message: { id: 'msg', usage: counts } },
        { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
        { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Hi' } },
        { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 10 } },
        { type: 'message_stop' },
      ),
    }));
    const runtime = await openRuntime({
      model: languageModel(model, { prices: { ...prices, cacheWrite: 2.5 } }),
    });
    expect((await runtime.run('clerk', 'Go')).usage).toMatchObject({
      inputTokens: 1000,
      cachedInputTokens: 700,
      usd: 0.00115,
    });
  });

  test('stops short at limits.usd', async () => {
    const model = await priced('compatible:m', ({ turn, body }) =>
      body.tool_choice === 'none'
        ? { text: 'Out of money.' }
        : { calls: [{ tool: 'look', input: { turn } }] },
    );
    const runtime = await openRuntime({ model, tools: [look], limits: { usd: 3 * USD_A_CALL } });
    expect(await runtime.run('clerk', 'Go')).toMatchObject({
      guardReason: 'cost_limit',
      output: expect.stringContaining('cost limit'),
      usage: { toolCalls: 3, modelCalls: 4 },
    });
  });
});

test('the metrics count tokens and dollars by model', async () => {
  const runtime = await openRuntime({ model: await priced('compatible:m', () => ({ text: 'Hi' })) });
  const app = createApp(runtime, { authenticate: () => ({ name: 'scraper', scopes: ['read'] }) });
  await runtime.run('clerk', 'Go');
  expect((await (await app.request('/metrics')).text()).split('\n')).toEqual(
    expect.arrayContaining([
      'detent_model_usage_tokens_total{agent="clerk",model="compatible:m",kind="cached_input"} 600',
      'detent_model_usage_tokens_total{agent="clerk",model="compatible:m",kind="reasoning"} 40',
      `detent_model_cost_usd_total{agent="clerk",model="compatible:m"} ${USD_A_CALL}`,
    ]),
  );
});

test('a model of specification v2 reports its cached and reasoning tokens', async () => {
  const counts = { inputTokens: 7, outputTokens: 3, cachedInputTokens: 5, reasoningTokens: 2 };
  const model = streaming([{ type: 'finish', finishReason: 'stop', usage: counts }], 'v2');
  expect((await ask(languageModel(model))).usage).toEqual({ ...counts, estimated: false });
});

test("limits.usd is refused while the agent's model, or a child's, has no prices", async () => {
  const [free, paid] = [scriptedModel([]), languageModel(scriptedModel([]), { prices })];
  const open = (definition) =>
    createRuntime({
      agents: [{ name: 'clerk', limits: { usd: 1 }, ...definition }],
      store: sqliteStore(':memory:'),
    });
  await expect(open({ model: free })).rejects.toThrow(/has limits\.usd, but the model \S+ has no prices/);
  const tools = [asTool(defineAgent({ name: 'helper', model: free }), { description: 'Helps.' })];
  await expect(open({ model: paid, tools })).rejects.toThrow('of its child "helper" has no prices');
});

describe('languageModel', () => {
  test.each([
    [{ prices: { input: 1 } }, 'prices.output'],
    [{ prices: { input: -1, output: 1 } }, 'prices.input'],
    [{ prices: { input: 1, output: 1, cached: 0.1 } }, 'cached'],
    [{ concurrency: 0 }, 'concurrency'],
    [{ contextTokens: '8k' }, 'contextTokens'],
    [{ apiKey }, 'has its own address and key'],
  ])('refuses %j', (options, cause) => {
    expect(() => languageModel(scriptedModel([]), options)).toThrow(cause);
  });

  test('warns of a misspelt option', () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    languageModel('ollama:m', { concurency: 2 });
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('Did you mean concurrency?'));
  });

  test("takes a provider package's own model, and leaves it as it was", async () => {
    const { url } = await serve('compatible:m', () => ({ text: 'Hi', usage }));
    const original = createOpenAICompatible({ name: 'mine', baseURL: url })('m');
    const costOn = async (model) => (await (await openRuntime({ model })).run('clerk', 'Go')).usage.usd;
    expect(await costOn(languageModel(original, { prices }))).toBe(USD_A_CALL);
    expect(await costOn(original)).toBeUndefined();
  });

  test('still masks the key of a model that it is given', async () => {
    const { model } = await serve('compatible:m', () => ({ status: 400, body: `No such key ${apiKey}` }));
    expect(failureOf(await ask(languageModel(model, { prices }))).message).toContain(
      'No such key [redacted]',
    );
  });

  test.each([
    [{ contextTokens: 4000 }, {}, true],
    [{ contextTokens: 4000 }, { contextTokens: 1e6 }, true],
    [{ contextTokens: 1e6 }, { contextTokens: 4000 }, true],
    [{ contextTokens: 1e6 }, {}, false],
  ])('%j and the limits %j give the smaller window', async (options, limits, isCompacted) => {
    const model = languageModel(
      scriptedModel(() => 'word '.repeat(isCompacted ? 4000 : 100_000)),
      options,
    );
    const runtime = await openRuntime({ model, limits });
    await runtime.run('clerk', 'Talk', { sessionId: 's' });
    const { id } = await runtime.run('clerk', 'Again', { sessionId: 's' });
    const events = await Array.fromAsync(runtime.events(id));
    expect(events.some(({ type }) => type === 'compacted')).toBe(isCompacted);
  });
});
