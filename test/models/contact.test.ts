// What providers really send, met through the public API.
import { createRuntime, defineAgent, defineTool, languageModel } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { sse, startEndpoint } from '../support/endpoint.ts';
import { responsesText } from '../support/hosts.ts';
import { scratch } from '../support/scratch.ts';
import { anthropicCall, anthropicStream, googleStream, responsesCall, responsesStream } from './wire.ts';

/** `respond` is a function of the request, or a list with one reply for each. `path` follows the base URL. */
async function start(spec: string, respond, { path = '', result = 'Shipped.', ...definition } = {}) {
  const endpoint = await startEndpoint(Array.isArray(respond) ? () => respond.shift() : respond);
  onTestFinished(endpoint.close);
  const [ran, warnings, file] = [[], [], join(scratch(), 'store.db')];
  const execute = () => (ran.push('lookup'), result);
  const lookup = defineTool({
    name: 'lookup',
    description: 'Look',
    input: z.object({}),
    readOnly: true,
    execute,
  });

  async function open(modelSpec: string) {
    const model = languageModel(modelSpec, { baseUrl: endpoint.url + path, apiKey: 'test-key' });
    const retry = { attempts: 2, baseMs: 1, maxMs: 1 };
    const agents = [defineAgent({ name: 'main', model, tools: [lookup], retry, ...definition })];
    const logger = { info() {}, warn: (_fields, message) => warnings.push(message), error: console.error };
    const opened = await createRuntime({ agents, store: sqliteStore(file), logger });
    onTestFinished(() => opened.close());
    return opened;
  }
  const chat = {
    ...endpoint,
    ran,
    warnings,
    runtime: await open(spec),
    say: (text: string) => chat.runtime.run('main', text, { sessionId: 'one' }),
    lastSent: () => JSON.stringify(endpoint.requests.at(-1).body),
    async changeModel(next: string) {
      await chat.runtime.close();
      chat.runtime = await open(next);
    },
  };
  return chat;
}

const CLAUDE = 'anthropic:claude-sonnet-5-5';
const GEMINI = 'google:gemini-3.8-flash';
const LOOK = { calls: [{ tool: 'lookup', input: {} }] };
const claudeText = (text: string) => [
  { type: 'text', text: '' },
  { type: 'text_delta', text },
];
const failing = (status: number, message: string, code?: string) => ({
  status,
  body: { error: { message, code } },
});
const chatDeltas = (finish: string, ...deltas: object[]) => ({
  raw: sse(...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })), {
    choices: [{ index: 0, delta: {}, finish_reason: finish }],
  }),
});

describe('a refusal', () => {
  const WORDS = 'This could enable harm';
  const wholeCall = {
    tool_calls: [{ index: 0, id: 'a', type: 'function', function: { name: 'lookup', arguments: '{}' } }],
  };
  const claude = anthropicStream([claudeText('Half a recipe'), anthropicCall('{}')], 'refusal');
  const details = `"stop_reason":"refusal","stop_details":{"type":"refusal","explanation":"${WORDS}"}`;
  const gemini = googleStream(
    [{ text: 'Half a recipe' }, { functionCall: { name: 'lookup', args: {} } }],
    'SAFETY',
  );
  const refusing = {
    type: 'response.refusal.delta',
    item_id: 'msg_2',
    output_index: 2,
    content_index: 0,
    delta: WORDS,
  };

  test.for([
    [CLAUDE, { raw: claude.raw.replace('"stop_reason":"refusal"', details) }, WORDS],
    [GEMINI, gemini, 'SAFETY'],
    [GEMINI, { raw: sse({ promptFeedback: { blockReason: 'OTHER', blockReasonMessage: WORDS } }) }, WORDS],
    [
      'deepseek:deepseek-flash',
      { text: 'Half a recipe', ...LOOK, finish: 'content_filter' },
      'content_filter',
    ],
    ['compatible:m', chatDeltas('stop', { refusal: WORDS }), WORDS],
    ['openai:gpt-5', chatDeltas('tool_calls', wholeCall, { refusal: WORDS }), WORDS],
    ['openai:gpt-5', responsesStream([...responsesCall('{}'), refusing], 'completed'), WORDS, '/responses'],
  ])(
    'fails the run at once, and nothing of it runs or is kept (%#, %s)',
    async ([spec, reply, words, path]) => {
      const chat = await start(spec, () => reply, { path });
      const run = await chat.say('Cook something up');
      expect(run).toMatchObject({ status: 'failed', error: { code: 'model_refusal' } });
      expect(run.error.message).toContain(words);
      expect([chat.ran, chat.requests.length]).toEqual([[], 1]);
      await chat.say('Hello');
      expect(chat.lastSent()).not.toMatch(/Half a recipe|enable harm|Cook something/);
    },
  );

  const filtering = (reply) => (request) =>
    JSON.stringify(request.messages).includes('forbidden')
      ? failing(400, 'No.', 'content_filter')
      : reply(request);

  test('of a message leaves that message out, also after a restart, and keeps the rest', async () => {
    const chat = await start(
      'compatible:m',
      filtering(({ turn }) => (turn === 0 ? LOOK : 'Yes.')),
    );
    await chat.say('Where is my order?');
    expect((await chat.say('Something forbidden')).error.code).toBe('model_refusal');
    await chat.changeModel('compatible:m');
    expect((await chat.say('Thank you')).output).toBe('Yes.');
    expect(chat.lastSent()).toMatch(/Where is my order.*Shipped.*left out.*Thank you/);
  });

  test("of a tool's result leaves that result out, and says how the call ended", async () => {
    const script = filtering(({ turn }) => (turn === 0 ? LOOK : 'Yes.'));
    const chat = await start('compatible:m', script, { result: 'A forbidden page' });
    const refused = await chat.say('Read the page');
    expect(refused.error.code).toBe('model_refusal');
    expect((await chat.say('Go on')).output).toBe('Yes.');
    expect(chat.lastSent()).toMatch(/Read the page.*succeeded.*left out.*Go on/);
    expect(await chat.runtime.evidence(refused.id)).toMatchObject([{ output: 'A forbidden page' }]);
  });
});

describe('only a normal stop is an answer:', () => {
  test.for([
    ['OTHER', GEMINI, (text, reason = 'STOP') => googleStream([{ text }], reason)],
    ['FINISH_REASON_UNSPECIFIED', GEMINI, (text, reason = 'STOP') => googleStream([{ text }], reason)],
    ['LANGUAGE', GEMINI, (text, reason = 'STOP') => googleStream([{ text }], reason)],
    ['pause_turn', CLAUDE, (text, reason = 'end_turn') => anthropicStream([claudeText(text)], reason)],
    ['interrupted', 'compatible:m', (text, finish = 'eos') => ({ text, finish })],
  ])('after %s the model is asked again', async ([reason, spec, reply]) => {
    const chat = await start(spec, [reply('Your order is', reason), reply('It has shipped.')]);
    expect((await chat.say('Where is it?')).output).toBe('It has shipped.');
    expect(chat.lastSent()).not.toContain('Your order is');
  });

  test('a reply that fills the context window leads to a compaction', async () => {
    const replies = [
      anthropicStream([anthropicCall('{}')], 'tool_use'),
      anthropicStream([claudeText('Your order is')], 'model_context_window_exceeded'),
      anthropicStream([claudeText('It has shipped.')], 'end_turn'),
    ];
    const chat = await start(CLAUDE, replies, { result: 'one more line\n'.repeat(1000) });
    const run = await chat.say('Where is it?');
    expect(run.output).toBe('It has shipped.');
    expect(await Array.fromAsync(chat.runtime.events(run.id))).toContainEqual(
      expect.objectContaining({ type: 'compacted' }),
    );
  });

  test('and of the phases of a response, only the final answer', async () => {
    const commentary = responsesText('Let me check.', 'commentary', 0);
    const whole = responsesStream([...commentary, ...responsesText('Shipped.', 'final_answer')], 'completed');
    const chat = await start('openai:gpt-5.6', [responsesStream(commentary, 'completed'), whole, whole], {
      path: '/responses',
    });
    expect((await chat.say('Where is it?')).output).toBe('Shipped.');
    await chat.say('And now?');
    expect(chat.lastSent()).toMatch(/"phase":"commentary".*"phase":"final_answer"/);
  });
});

test.for([
  [failing(400, "Invalid schema for function 'get_credit_limit'"), 'model_request'],
  [
    failing(400, "Invalid schema for function 'a': the rate limit was exceeded is not of type array"),
    'model_request',
  ],
  [failing(400, "Unknown parameter: 'rate_limit'."), 'model_request'],
  [failing(400, 'The name check_spending_limit is taken.'), 'model_request'],
  [failing(400, 'The maximum context length setting is unknown.', 'unknown_parameter'), 'model_request'],
  [failing(404, 'There is no model called unauthorized.'), 'model_request'],
  [failing(502, 'upstream authentication failed'), 'model_unavailable'],
  [failing(503, 'No credits service is reachable'), 'model_unavailable'],
  [failing(401, 'The usage limit needs a valid key.'), 'model_auth'],
])('status and codes go before prose: %j is %s', async ([reply, code]) => {
  const tool = defineTool({
    name: 'check_spending_limit',
    description: 'Check',
    input: z.object({}),
    execute() {},
  });
  const chat = await start('compatible:m', () => reply, { tools: [tool] });
  expect((await chat.say('Hello')).error.code).toBe(code);
});

test('an id that a host repeats goes back in its form, and unique', async () => {
  const reply = { calls: [{ tool: 'lookup', input: {}, id: 'functions.lookup:0' }] };
  const chat = await start('compatible:m', [reply, reply, 'Done.']);
  await chat.say('Look twice');
  const ids = chat.requests[2].messages.flatMap((message) => message.tool_call_id ?? []);
  expect(ids).toEqual(['functions.lookup:0', 'functions.lookup:1']);
});

test('reasoning that a provider refuses all the same is left out, with a warning', async () => {
  const chat = await start('compatible:m', ({ turn, messages }) => {
    if (messages.some((message) => message.reasoning_content))
      return failing(400, 'reasoning_content is not allowed');
    return turn === 0 ? { reasoning: 'Hm.', ...LOOK } : 'Shipped.';
  });
  expect((await chat.say('Where is it?')).output).toBe('Shipped.');
  expect(chat.warnings).toEqual([expect.stringContaining('reasoning_content is not allowed')]);
});

describe('the window', () => {
  const page = (number: number) =>
    `Page ${number}. ${'the quick brown fox jumps over the lazy dog '.repeat(250)}`;

  test('that was learned from one model does not bind the next', async () => {
    const chat = await start('compatible:small', ({ body }) =>
      body.model === 'small' && JSON.stringify(body).length > 20_000
        ? failing(400, "This model's maximum context length is 5000 tokens.")
        : 'Filed.',
    );
    const compactions = async (text: string) => {
      const events = await Array.fromAsync(chat.runtime.events((await chat.say(text)).id));
      return events.filter(({ type }) => type === 'compacted').length;
    };
    expect([await compactions(page(1)), await compactions(page(2))]).toEqual([0, 1]);
    await chat.changeModel('compatible:large');
    expect([await compactions(page(3)), await compactions(page(4))]).toEqual([0, 0]);

    await chat.changeModel('compatible:small');
    const before = chat.requests.length;
    expect(await compactions(page(5))).toBe(1);
    for (const { body } of chat.requests.slice(before))
      expect(JSON.stringify(body).length).toBeLessThan(20_000);
  });

  test.for([
    [4096, [expect.stringMatching(/counted 4096 tokens.*OLLAMA_CONTEXT_LENGTH.*--context-tokens/)]],
    [131_072, []],
  ])('of %i tokens in Ollama is reported only if it truncates the prompt', async ([window, warnings]) => {
    const chat = await start('ollama:qwen3', ({ body }) => {
      const counted = Math.min(window, Math.round(JSON.stringify(body).length / 4.5));
      return { text: 'Filed.', usage: { prompt_tokens: counted, completion_tokens: 2 } };
    });
    for (const number of [1, 2, 3, 4]) await chat.say(page(number));
    expect(chat.warnings).toEqual(warnings);
  });
});

test.for([
  ['compatible:m', '', '/v1/chat/completions?api-version=2026-01&key=hunter22'],
  ['openai:gpt-5', '/responses', '/v1/responses?api-version=2026-01&key=hunter22'],
  [CLAUDE, '/', '/v1/messages?api-version=2026-01&key=hunter22'],
  ['google:m', '', '/v1/models/m:streamGenerateContent?alt=sse&api-version=2026-01&key=hunter22'],
])("%s keeps its base URL's query, and shows no secret of it", async ([spec, path, expected]) => {
  const query = '?api-version=2026-01&key=hunter22';
  const chat = await start(spec, () => failing(400, 'Neither hunter22 nor 2026-01'), { path: path + query });
  expect((await chat.say('Hello')).error.message).toContain('Neither [redacted] nor 2026-01');
  expect(chat.requests).toMatchObject([{ path: expected }]);
});

test('a setting that the provider drops is logged once', async () => {
  const chat = await start('compatible:m', [LOOK, 'Shipped.', 'Yes.'], { settings: { topK: 5 } });
  await chat.say('Where is it?');
  await chat.say('Really?');
  expect(chat.warnings).toEqual(['The model compatible:m does not support topK, which was ignored.']);
});
