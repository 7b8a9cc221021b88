import { execFileSync } from 'node:child_process';
import { inspect } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { languageModel } from '../../harness/models/providers.ts';
import { apiKey, ask, joined, question, serve } from './support.ts';

beforeEach(() => {
  const variables = Object.keys(process.env).filter((name) =>
    /_API_KEY$|_BASE_URL$|^OLLAMA_HOST$/.test(name),
  );
  for (const name of variables) vi.stubEnv(name, undefined);
});
afterEach(() => void vi.unstubAllEnvs());

const refusal = (text: string) =>
  expect.objectContaining({
    name: 'DetentError',
    code: 'invalid_input',
    message: expect.stringContaining(text),
  });

describe('is refused with the remedy:', () => {
  test.for([
    ['gpt-4o', 'provider:model'],
    ['openai:', 'provider:model'],
    [':gpt-4o', 'provider:model'],
    ['acme:large', 'openai, anthropic, deepseek, google, ollama, compatible'],
    ['constructor:large', 'There is no provider'],
    ['compatible:m', 'DETENT_BASE_URL'],
    ['openai:m', 'OPENAI_API_KEY'],
    ['anthropic:m', 'ANTHROPIC_API_KEY'],
    ['deepseek:m', 'DEEPSEEK_API_KEY'],
    ['google:m', 'GOOGLE_GENERATIVE_AI_API_KEY'],
  ] as const)('%s', ([spec, remedy]) => {
    vi.stubEnv('DETENT_API_KEY', 'only-for-compatible');
    expect(() => languageModel(spec)).toThrow(refusal(remedy));
  });

  test.for([
    { baseUrl: 'localhost:8000/hunter2' },
    { baseUrl: 'http://me:hunter2@127.0.0.1/v1' },
    { baseUrl: 'http://127.0.0.1/v1', apiKey: 'hunter2\nmore' },
  ])('%j, which is not quoted', (options) => {
    expect(() => languageModel('compatible:m', options)).toThrow(refusal('Set DETENT_'));
    expect(() => languageModel('compatible:m', options)).not.toThrow('hunter2');
  });
});

test.for([
  ['openai:gpt-4o', 'OPENAI_API_KEY', 'authorization', '/v1/chat/completions'],
  ['anthropic:m', 'ANTHROPIC_API_KEY', 'x-api-key', '/v1/messages'],
  ['deepseek:m', 'DEEPSEEK_API_KEY', 'authorization', '/v1/chat/completions'],
  ['google:m', 'GEMINI_API_KEY', 'x-goog-api-key', '/v1/models/m:streamGenerateContent?alt=sse'],
  ['ollama:m', 'OLLAMA_API_KEY', 'authorization', '/v1/chat/completions'],
  ['compatible:m', 'DETENT_API_KEY', 'authorization', '/v1/chat/completions'],
] as const)('%s sends the key in %s, and does not show it', async ([spec, variable, header, path]) => {
  const { url, requests } = await serve(spec, () => ({ status: 500, body: {} }));
  vi.stubEnv(variable, `${apiKey}\n`);
  const model = languageModel(spec, { baseUrl: `${url}/` });
  await ask(model);
  expect(requests).toMatchObject([{ path, headers: { [header]: expect.stringContaining(apiKey) } }]);
  expect(inspect(model, { depth: null, showHidden: true })).not.toContain(apiKey);
});

test.for([
  ['compatible:qwen3:8b', 'DETENT_BASE_URL', (url: string) => `${url}/chat/completions`],
  ['ollama:qwen3:8b', 'OLLAMA_HOST', (url: string) => new URL(url).host],
] as const)('%s finds its server through %s, with no key', async ([spec, variable, address]) => {
  const { url, requests } = await serve(spec, () => 'Hello.');
  vi.stubEnv(variable, address(url));
  expect(joined(await ask(languageModel(spec)), 'text')).toBe('Hello.');
  const body = { model: 'qwen3:8b', stream_options: { include_usage: true } };
  expect(requests).toMatchObject([{ path: '/v1/chat/completions', body }]);
  expect(requests[0]?.headers.authorization).toBeUndefined();
});

test("openai behind a base URL uses OpenAI's parameters only for OpenAI's models", async () => {
  const { url, requests } = await serve('openai:m', () => 'Hello.');
  for (const spec of ['openai:gpt-5', 'openai:gpt-oss-20b']) {
    await ask(languageModel(spec, { baseUrl: url, apiKey }), { settings: { maxOutputTokens: 50 } });
  }
  expect(requests.map(({ body }) => body)).toMatchObject([{ max_completion_tokens: 50 }, { max_tokens: 50 }]);
});

test('settings and the use of tools reach the provider', async () => {
  const { model, requests } = await serve('compatible:m', () => 'Hello.');
  const settings = {
    temperature: 0.2,
    headers: { 'x-team': 'care' },
    providerOptions: { compatible: { min_p: 0.1 } },
  };
  await ask(model, { settings, toolUse: 'none' });
  await ask(model, { tools: [] });
  const body = {
    temperature: 0.2,
    min_p: 0.1,
    tool_choice: 'none',
    tools: [{ function: { name: 'lookup' } }],
  };
  expect(requests[0]).toMatchObject({ headers: { 'x-team': 'care' }, body });
  expect(Object.keys(requests[1]?.body ?? {}).filter((key) => key.startsWith('tool'))).toEqual([]);
});

test("anthropic caches the instructions and the prompt's end, unless the settings take over", async () => {
  const { model, requests } = await serve('anthropic:claude-sonnet-4-5', () => ({ status: 500, body: {} }));
  const prompt = [{ role: 'system', content: 'Be brief.' } as const, ...question];
  const cacheControl = { type: 'ephemeral', ttl: '1h' };
  await ask(model, { prompt });
  await ask(model, { prompt, settings: { providerOptions: { anthropic: { cacheControl } } } });
  const marked = [{ cache_control: { type: 'ephemeral' } }];
  expect(requests[0]?.body).toMatchObject({ system: marked, messages: [{ content: marked }] });
  expect(requests[1]?.body.cache_control).toEqual(cacheControl);
  expect(JSON.stringify(requests[1]?.messages)).not.toContain('cache_control');
});

test('no provider package is loaded until a model is called', () => {
  const program = `
    import { registerHooks } from 'node:module';
    const loaded = [];
    registerHooks({ resolve: (name, context, next) => (loaded.push(name), next(name, context)) });
    const { languageModel } = await import('${new URL('../../harness/models/providers.ts', import.meta.url).href}');
    languageModel('anthropic:m', { apiKey: 'k' });
    console.log(loaded.join());`;
  const loaded = execFileSync(process.execPath, ['--input-type=module', '-e', program], { encoding: 'utf8' });
  expect(loaded).toContain('adapters.ts');
  expect(loaded).not.toContain('@ai-sdk');
});

test('a list of fallbacks is refused without being quoted, since a model may hold its key', () => {
  const convert = () => languageModel([{ apiKey: 'hunter2', doStream() {} }]);
  expect(convert).toThrow('takes one model');
  expect(convert).not.toThrow('hunter2');
});
