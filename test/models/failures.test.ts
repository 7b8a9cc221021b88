import { describe, expect, test } from 'vitest';
import type { ModelRequest } from '../../harness/models/call.ts';
import { sse, type Reply } from '../support/endpoint.ts';
import { apiKey, ask, failureOf, joined, modelOf, question, serve } from './support.ts';

async function fail(reply: Reply, overrides?: Partial<ModelRequest>, spec = 'compatible:m') {
  return failureOf(await ask((await serve(spec, () => reply)).model, overrides));
}

const saying = (status: number, message: string, headers?: Record<string, string>) => ({
  status,
  body: { error: { message } },
  headers,
});

test.for([
  [
    400,
    'The input token count (9000) exceeds the maximum number of tokens allowed (8192).',
    'context_overflow',
  ],
  [400, 'Input is too long for requested model.', 'context_overflow'],
  [
    400,
    "This model's maximum prompt length is 1000 but the request contains 2000 tokens.",
    'context_overflow',
  ],
  [400, 'input length and `max_tokens` exceed context limit: 190 + 20 > 200', 'context_overflow'],
  [429, 'Request too large for m on tokens per min (TPM): Limit 300, Requested 400.', 'context_overflow'],
  [413, 'No.', 'context_overflow'],
  [
    400,
    'max_tokens is too large: 99999. This model supports at most 4096 completion tokens.',
    'model_request',
  ],
  [400, 'Unsupported value: temperature', 'model_request'],
  [403, 'Your input was flagged by moderation.', 'model_refusal'],
  [404, 'model "m" not found, try pulling it first', 'model_request'],
  [501, 'No.', 'model_request'],
  [400, 'API key not valid. Please pass a valid API key.', 'model_auth'],
  [403, 'This region is not served.', 'model_auth'],
  [403, 'Your team has run out of credits.', 'model_quota'],
  [400, 'You have reached your specified API usage limits.', 'model_quota'],
  [429, 'Rate limit exceeded: free-models-per-day', 'model_quota'],
  [429, 'Too many tokens, please wait before trying again.', 'transient'],
  [429, 'Rate limit reached. Upgrade at https://example.com/settings/billing-limit', 'transient'],
  [429, 'Quota exceeded for requests per minute.', 'transient'],
  [400, 'The model is still loading.', 'transient'],
  [408, 'No.', 'transient'],
  [500, 'No.', 'transient'],
  [500, 'error parsing tool call: unexpected end of JSON input', 'call_refused'],
] as const)('%i "%s" is %s', async ([status, message, kind]) => {
  expect((await fail(saying(status, message))).kind).toBe(kind);
});

test('a server that is not there is transient', async () => {
  const { model, close } = await serve('compatible:m', () => 'Hi');
  await close();
  expect(failureOf(await ask(model))).toEqual({
    kind: 'transient',
    message: expect.stringContaining('ECONNREFUSED'),
  });
});

test('a connection that breaks in the stream is transient', async () => {
  const { model, close } = await serve('compatible:m', () => ({ text: 'Half', hang: true }));
  const result = await ask(model, { onDelta: () => void close() });
  expect(result).toMatchObject({ failure: { kind: 'transient' }, usage: { estimated: true } });
});

test("Anthropic's overload inside a stream is transient", async () => {
  const raw = sse({ type: 'error', error: { type: 'overloaded_error', message: 'Busy' } });
  expect((await fail({ raw }, {}, 'anthropic:claude-sonnet-4-5')).kind).toBe('transient');
});

describe('a 200 that is not a stream', () => {
  const completion = { choices: [{ message: { role: 'assistant', content: 'Hi' }, finish_reason: 'stop' }] };

  test.for(['compatible:m', 'ollama:m', 'openai:gpt-5', 'anthropic:m', 'deepseek:m', 'google:m'])(
    "is reported by %s in the server's words",
    async (spec) => {
      const body = { error: 'Unexpected endpoint or method. (POST /chat/completions)' };
      expect(await fail({ status: 200, body }, {}, spec)).toEqual({
        kind: 'model_request',
        message: expect.stringContaining(body.error),
      });
    },
  );

  test('is classed by what it says', async () => {
    expect((await fail(saying(200, 'The upstream timed out.'))).kind).toBe('transient');
    expect((await fail(saying(200, 'Insufficient balance'))).kind).toBe('model_quota');
  });

  test.for([
    { status: 200, body: completion },
    { status: 200, body: '<!doctype html>', headers: { 'content-type': 'text/html' } },
  ])('is not retried if it holds no error (%#)', async (reply) => {
    expect(await fail(reply)).toEqual({
      kind: 'model_request',
      message: expect.stringContaining('base URL'),
    });
  });

  test('is told from a stream with the wrong label', async () => {
    const body = sse({ choices: [{ delta: { content: 'Hi' }, finish_reason: 'stop' }] });
    const { model } = await serve('compatible:m', () => ({ status: 200, body }));
    expect(joined(await ask(model), 'text')).toBe('Hi');
  });

  test('is right for a caller that asked for none', async () => {
    const { model } = await serve('compatible:m', () => ({ status: 200, body: completion }));
    expect((await model.doGenerate({ prompt: question })).content).toEqual([{ type: 'text', text: 'Hi' }]);
  });
});

describe('the wait that a provider asks for', () => {
  const date = 'Tue, 01 Jan 2030 00:00:00 GMT';
  test.for([
    [{ 'retry-after': '30' }, '', 30_000],
    [{ 'retry-after': '259200' }, '', 259_200_000],
    [{ 'retry-after': '2', 'retry-after-ms': '1500.5' }, '', 1501],
    [{ 'retry-after': 'Tue, 01 Jan 2030 00:01:30 GMT', date }, '', 90_000],
    [{ 'retry-after': 'Mon, 31 Dec 2029 00:00:00 GMT', date }, '', 0],
    [{ 'retry-after': 'soon' }, '', undefined],
    [{ 'retry-after': '-5' }, '', undefined],
    [{}, 'Limit on tokens per day. Please try again in 7m12.5s.', 432_500],
    [{}, 'Please retry after 20 seconds.', 20_000],
    [{}, 'Try again in 250ms.', 250],
  ] as const)('%j %j is %s ms', async ([headers, message, waitMs]) => {
    const { kind, retryAfterMs } = await fail(saying(429, message, headers));
    expect([kind, retryAfterMs]).toEqual(['transient', waitMs]);
  });

  test.for([
    ['RequestsPerMinutePerProject', { kind: 'transient', retryAfterMs: 34_000 }],
    ['RequestsPerDayPerProject', { kind: 'model_quota' }],
  ] as const)("Google's %s quota", async ([quotaId, expected]) => {
    const details = [{ violations: [{ quotaId }] }, { retryDelay: '34s' }];
    const error = {
      code: 429,
      status: 'RESOURCE_EXHAUSTED',
      message: 'You exceeded your current quota.',
      details,
    };
    expect(await fail({ status: 429, body: { error } }, {}, 'google:gemini-3.1-pro-preview')).toMatchObject(
      expected,
    );
  });
});

describe('the message', () => {
  test('names the model, the cause and the remedy, and not the key', async () => {
    const { message } = await fail(saying(401, `We do not know ${apiKey}.`), {}, 'deepseek:deepseek-flash');
    expect(message).toBe(
      'The model deepseek:deepseek-flash refused the API key (status 401): We do not know [redacted]. ' +
        'Set DEEPSEEK_API_KEY, or apiKey, to a key that may use this model.',
    );
  });

  test('holds no piece of a key that straddles the length limit', async () => {
    const { message } = await fail(saying(401, `${'-'.repeat(492)}${apiKey} and more`));
    expect(message).not.toContain('open.');
  });

  test('holds no credential from the headers, or from a model that Detent did not make', async () => {
    const model = modelOf(() =>
      Promise.reject(new Error('Neither tenant-pass nor sk-abcdefghijklmnop will do')),
    );
    const { message } = failureOf(await ask(model, { settings: { headers: { 'x-token': 'tenant-pass' } } }));
    expect(message).toContain('Neither [redacted] nor [redacted] will do');
  });

  const secret = 'My diagnosis, which nobody else should read, is on page four.';
  test.for([
    saying(400, `Cannot use: ${secret}`),
    saying(400, `Cannot use [{'loc': 'body', 'input': '${secret.slice(0, 12)}'}]`),
    { status: 422, body: { detail: [{ msg: 'Cannot use', input: secret }] } },
    { raw: sse({ message: 'Cannot use', echo: secret }) },
  ])('stops where the provider repeats the prompt (%#)', async (reply) => {
    const { message } = await fail(reply, { prompt: [{ role: 'system', content: secret }] });
    expect(message).toContain('Cannot use');
    expect(message).not.toContain('diagnosis');
  });

  test('is one short line without control characters or markup', async () => {
    const noisy = await fail({ status: 500, body: `\u001b[2Jdown\n${'x'.repeat(100_000)}` });
    expect(noisy.message).toMatch(/^\P{Cc}{100,800}$/u);
    expect((await fail({ status: 502, body: '<html><h1>Oops</h1></html>' })).message).not.toContain('<');
  });
});
