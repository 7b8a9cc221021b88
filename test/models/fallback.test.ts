import { languageModel } from 'detent';
import { scriptedModel } from 'detent/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { invoice } from '../files/samples.ts';
import { reader } from '../loop/shop.ts';
import { held, ofType } from '../loop/support.ts';
import { type HostName, startHost } from '../support/hosts.ts';
import { apiKey, openRuntime, serve } from './support.ts';

const failing = (status, message = 'No', headers = {}) => ({ status, headers, body: { error: { message } } });
const look = reader('look', () => 'word '.repeat(600));
const retry = { attempts: 2, baseMs: 1, maxMs: 1 };
const eventsOf = (runtime, { id }) => Array.fromAsync(runtime.events(id));

/** A dollar a token for the first, and two for the second. */
async function pair(first, second) {
  const [primary, fallback] = [
    await serve('compatible:first', first),
    await serve('deepseek:second', second),
  ];
  const model = [primary, fallback].map(({ model: each }, at) =>
    languageModel(each, { prices: { input: (at + 1) * 1e6, output: (at + 1) * 1e6 } }),
  );
  return { primary, fallback, model };
}

describe('the fallback takes over', () => {
  test.each([
    ['a 503', failing(503), false],
    ['a rate limit', failing(429, 'Slow down', { 'retry-after': '600' }), false],
    ['a bad key', failing(401), false],
    ['a spent quota', failing(402), false],
    ['a hang', { text: 'Half an', hang: true }, true],
    ['a broken stream', { reasoning: 'Hm.', text: 'Half an', finish: null }, true],
  ])('after %s, and the dollars of both add up', async (_, failure, isPaidFor) => {
    const { primary, model } = await pair(
      () => failure,
      () => 'It has shipped.',
    );
    const limits = failure.hang && { modelSilenceMs: 1500 };
    // One attempt, since passing to the next model is none.
    const runtime = await openRuntime({ model, retry: { attempts: 1 } }, { limits });
    const run = await runtime.run('clerk', 'Go');
    expect(run.output).toBe('It has shipped.');
    expect(primary.requests).toHaveLength(1);
    expect(ofType(await eventsOf(runtime, run), 'retry')).toMatchObject([{ fallback: 'deepseek:second' }]);

    const { 'compatible:first': first, 'deepseek:second': second } = run.usage.models;
    expect(first.usd > 0).toBe(isPaidFor);
    expect([first.usd, second.usd]).toEqual([first.inputTokens + first.outputTokens, 30]);
    expect(run.usage).toMatchObject({ modelCalls: 2, usd: first.usd + 30 });
  });

  test('after what the failed model streamed is taken back, even if it streams no text itself', async () => {
    const [begin, end] = [held({ reasoning: 'Hm.', text: 'Half an', finish: null }), held('Done.')];
    const { model } = await pair(begin, end);
    const runtime = await openRuntime({ model });
    const shown = { 'text.delta': '', 'reasoning.delta': '' };
    const seen = [];
    for await (const { type, text, offset } of runtime.events((await runtime.start('clerk', 'Go')).id)) {
      begin.release();
      if (!(type in shown)) continue;
      shown[type] = shown[type].slice(0, offset) + text;
      seen.push(Object.values(shown).join(''));
      if (seen.at(-1) === '') end.release();
    }
    expect(seen).toEqual(expect.arrayContaining(['Half anHm.', '']));
    expect(seen.at(-1)).toBe('Done.');
  });

  test('a summary and the explanation of a guarded answer', async () => {
    let page = 0;
    const { model, fallback } = await pair(
      () => failing(503),
      ({ tools, body }) => {
        if (tools.length === 0) return 'The notes.';
        if (body.tool_choice === 'none') return 'Out of steps.';
        return { text: 'so '.repeat(600), calls: [{ tool: 'look', input: { page: page++ } }] };
      },
    );
    const runtime = await openRuntime({ model, tools: [look], limits: { steps: 6, contextTokens: 5000 } });
    expect((await runtime.run('clerk', 'Go')).output).toMatch(/^Out of steps\./);
    expect(JSON.stringify(fallback.requests.at(-1).messages)).toContain('The notes.');
  });
});

test.for<[HostName, HostName]>([
  ['anthropic', 'openai, Responses'],
  ['openai, Responses', 'google'],
  ['google', 'deepseek'],
  ['deepseek', 'anthropic'],
])('%s and %s take turns within a run, and each gets only its own reasoning', async (names) => {
  let step = 0;
  const next = () => (++step < 6 ? { tool: 'look', input: { step } } : { text: 'Done.' });
  const hosts = [
    await startHost(names[0], () => (step % 2 === 1 ? { fails: failing(503) } : next()), { isShared: true }),
    await startHost(names[1], next, { isShared: true }),
  ];
  for (const host of hosts) onTestFinished(host.close);
  const model = hosts.map(({ specs, baseUrl }) => languageModel(specs[0], { baseUrl, apiKey }));
  const run = await (await openRuntime({ model, tools: [look] })).run('clerk', 'Go');
  expect(hosts.flatMap(({ refusals }) => refusals)).toEqual([]);
  expect(run.output).toBe('Done.');
  for (const { asked } of hosts) {
    const thinkers = asked.flatMap(({ sent }) => [...sent.matchAll(/think about step \d+ as ([\w.-]+)\./g)]);
    // OpenAI's reasoning travels encrypted.
    const authors = thinkers.map(([, thinker]) => thinker);
    if (asked.some(({ sent }) => sent.includes('"encrypted_content":'))) authors.push('gpt-5.6');
    expect(new Set(authors)).toEqual(new Set([asked[0].model]));
  }
});

test.each([
  [503, 503, [2, 2], 'model_unavailable'],
  [401, 402, [1, 1], 'model_quota'],
  [401, 503, [2, 2], 'model_unavailable'],
  [503, 404, [2, 2], 'model_request'],
  [400, 200, [1, 0], 'model_request'],
])('answers of %i and %i cost %j requests, and fail the run with %s', async (one, two, counts, code) => {
  const { primary, fallback, model } = await pair(
    () => failing(one),
    () => failing(two),
  );
  const run = await (await openRuntime({ model, retry })).run('clerk', 'Go');
  expect(run.error.code).toBe(code);
  expect([primary.requests.length, fallback.requests.length]).toEqual(counts);
});

test('the next round waits for as long as any of its models asked', async () => {
  const { model } = await pair(
    () => failing(503, 'Busy', { 'retry-after': '600' }),
    () => failing(503),
  );
  const runtime = await openRuntime({ model, retry });
  for await (const event of runtime.events((await runtime.start('clerk', 'Go')).id)) {
    if (event.type !== 'retry' || event.fallback) continue;
    expect(Date.parse(event.until) - Date.now()).toBeGreaterThan(500_000);
    return;
  }
  expect.unreachable('No second round was scheduled.');
});

test('a call that is cancelled is charged to the model that had it', async () => {
  const never = held('Too late.');
  const { model } = await pair(() => failing(503), never);
  const runtime = await openRuntime({ model });
  const { id } = await runtime.start('clerk', 'Go');
  await never.reached;
  const { usd, models } = (await runtime.cancel(id)).usage;
  expect(usd).toBeGreaterThan(0);
  expect(models['deepseek:second']).toMatchObject({ usd, estimated: true });
});

test('the estimate for a cancelled call covers its instructions', async () => {
  const never = held('Too late.');
  const instructions = () => 'word '.repeat(2000);
  const runtime = await openRuntime({ model: scriptedModel(never), instructions });
  const { id } = await runtime.start('clerk', 'Go');
  await never.reached;
  expect((await runtime.cancel(id)).usage.inputTokens).toBeGreaterThan(2000);
});

test('the estimate for a call that hung covers its files', async () => {
  const model = [scriptedModel(held('Too late.')), (await serve('deepseek:second', () => 'Seen.')).model];
  const runtime = await openRuntime({ model }, { limits: { modelSilenceMs: 50 } });
  const { models } = (await runtime.run('clerk', [invoice])).usage;
  expect(Object.values(models)[0].inputTokens).toBeGreaterThan(2500);
});

test('a list is checked at the start: its members, their keys and their prices', async () => {
  const priced = languageModel(scriptedModel([]), { prices: { input: 1, output: 1 } });
  for (const model of [[], [priced, 7], [[priced]]]) {
    await expect(openRuntime({ model })).rejects.toThrow('or a list of them');
  }
  await expect(openRuntime({ model: [priced, 'nobody:m'] })).rejects.toThrow('There is no provider');
  await expect(openRuntime({ model: [priced, 'ollama:m'], limits: { usd: 1 } })).rejects.toThrow(
    'ollama:m has no prices',
  );
});
