import { createRuntime, defineAgent } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { describe, expect, test } from 'vitest';
import { call, lookup, note, refund, together } from './replies.ts';
import { reader } from './shop.ts';
import { endlessTool, held, skippingClock, startShop, times } from './support.ts';

const MIB = 1024 * 1024;
const nested = (levels) => JSON.parse(`${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`);

describe('bad input is refused with its cause, and changes nothing', () => {
  const starting =
    (input, options?) =>
    (runtime, { sessionId }) =>
      runtime.start('shop', input, { sessionId, ...options });
  const steering =
    (steer) =>
    (runtime, { id }) =>
      runtime.steer(id, steer);
  const replying =
    (reply) =>
    (runtime, { id, requests }) =>
      runtime.respond(id, requests[0].id, reply);

  test.each([
    ['an unknown agent', (runtime) => runtime.start('shoe', 'Hi'), 'not_found', 'The agents are: shop'],
    ['an unknown run', (runtime) => runtime.cancel('nope'), 'not_found', 'nope'],
    [
      'an unknown request',
      (runtime, { id }) => runtime.respond(id, 'nope', { type: 'approve' }),
      'not_found',
      'nope',
    ],
    ['a blank input', starting(' \n'), 'invalid_input', 'empty'],
    ['an input that is not text', starting({ text: 'Hi' }), 'invalid_input', 'text'],
    ['an input past 1 MiB', starting('é'.repeat(MIB / 2 + 1)), 'too_large', 'inputBytes'],
    ['a misspelt option', starting('Hi', { session: 'x' }), 'invalid_input', 'session'],
    ['an id with a line break', starting('Hi', { id: 'a\nb' }), 'invalid_input', 'id'],
    ['an empty goal', starting('Hi', { goals: [''] }), 'invalid_input', 'goals.0'],
    ['101 goals', starting('Hi', { goals: times(101, String) }), 'invalid_input', '100'],
    ['a context that is not JSON', starting('Hi', { context: { id: 1n } }), 'invalid_input', 'plain JSON'],
    ['a context of 65 levels', starting('Hi', { context: nested(65) }), 'too_large', 'argumentDepth'],
    ['an empty steer', steering({}), 'invalid_input', 'a message, or goals'],
    ['a steer past 1 MiB', steering({ message: 'x'.repeat(MIB + 1) }), 'too_large', 'inputBytes'],
    [
      'a steer past 100 goals',
      steering({ message: 'More', goals: times(100, String) }),
      'too_large',
      '100 goals',
    ],
    ['a reply of no known type', replying({ type: 'yes' }), 'invalid_input', 'type'],
    [
      'a reply of the wrong type',
      replying({ type: 'resolve', outcome: 'applied' }),
      'invalid_input',
      'approve',
    ],
    [
      'an edit past 1 MiB',
      replying({ type: 'approve', input: { usd: 1, x: 'x'.repeat(MIB) } }),
      'too_large',
      'argumentBytes',
    ],
    [
      'a negative budget',
      (runtime) => runtime.setGuardrails('shop', { budget: { actions: -1 } }),
      'invalid_input',
      'actions',
    ],
    [
      'a million shadowed tools',
      (runtime) => runtime.setGuardrails('shop', { shadow: times(1_000_000, () => 'note') }),
      'invalid_input',
      '10,000',
    ],
    [
      'a misspelt shadowed tool',
      (runtime) => runtime.setGuardrails('shop', { shadow: ['refnd'] }),
      'invalid_input',
      'refnd',
    ],
    [
      'an event id that is none',
      (runtime, { id }) => Array.fromAsync(runtime.events(id, { after: 'x' })),
      'invalid_input',
      'after',
    ],
  ])('%s', async (_, misuse, code, cause) => {
    const shop = await startShop([refund()]);
    const { runtime } = shop;
    const run = await shop.run('Help me', { goals: ['Refund'] });
    const stored = () =>
      Promise.all([
        runtime.list(),
        runtime.sessions.list(),
        runtime.sessions.messages(run.sessionId),
        runtime.guardrails('shop'),
      ]);
    const before = await stored();
    await expect(misuse(runtime, run)).rejects.toMatchObject({
      name: 'DetentError',
      code,
      message: expect.stringContaining(cause),
    });
    expect(await stored()).toEqual(before);
  });

  test('a run past the 100 that a session may queue', async () => {
    const shop = await startShop([refund()]);
    const { sessionId } = await shop.run();
    await Promise.all(times(100, () => shop.start('More', { sessionId })));
    const before = await shop.runtime.sessions.get(sessionId);
    await expect(shop.start('More', { sessionId, onBusy: 'interrupt' })).rejects.toThrow('queuedRuns');
    expect(await shop.runtime.sessions.get(sessionId)).toEqual(before);
  });

  test('an agent with more tools than the limit', async () => {
    const agents = [
      defineAgent({ name: 'a', model: 'ollama:x', tools: times(3, (n) => reader(`t${n}`, () => n)) }),
    ];
    const options = { agents, store: sqliteStore(':memory:'), limits: { toolsPerAgent: 2 } };
    await expect(createRuntime(options)).rejects.toThrow('toolsPerAgent');
  });
});

test('a refused steer leaves a running model call to finish', async () => {
  const first = held(call('ask_user', { question: 'Which?' }));
  const shop = await startShop([first]);
  const { id } = await shop.start('Help me', { goals: ['Refund'] });
  await first.reached;
  await expect(shop.runtime.steer(id, { goals: times(100, String) })).rejects.toMatchObject({
    code: 'too_large',
  });
  first.release();
  expect((await shop.runtime.wait(id)).output).toBe('Which?');
});

describe('past a limit, the model is told which, and nothing runs', () => {
  test.each([
    ['limit of 1048576 bytes', note('x'.repeat(MIB))],
    ['limit of 64 levels', call('note', { text: 'a', more: nested(64) })],
    ['limit of 64 (callsPerReply)', together(...times(65, () => note()))],
  ])('%s', async (limit, reply) => {
    const shop = await startShop([reply, 'Too much.']);
    expect(await shop.outcomes(await shop.run())).toEqual(['invalid']);
    expect(shop.told(1)).toContain(limit);
    expect(JSON.stringify(shop.requests[1].messages).length).toBeLessThan(5000);
    expect(shop.ledger.lines()).toEqual([]);
  });
});

test('64 calls in one reply all run', async () => {
  const shop = await startShop([together(...times(64, (order) => lookup(`${order}`))), 'All paid.']);
  expect((await shop.run()).usage.toolCalls).toBe(64);
});

test('a result past 8 MiB is stored as head and tail, and says so', async () => {
  const shop = await startShop([call('dump'), 'Long.'], {
    tools: [reader('dump', () => `<${'x'.repeat(9 * MIB)}>`)],
  });
  const [{ outcome, output }] = await shop.runtime.evidence((await shop.run()).id);
  expect(outcome).toBe('succeeded');
  expect(output.length).toBeLessThan(8 * MIB + 200);
  expect(output.replaceAll(/x{9,}/g, '')).toMatch(/^<\n.*resultBytes.*\n>$/);
});

test('a tool is stopped after two minutes', async () => {
  const clock = skippingClock();
  const { tool, started } = endlessTool('wait');
  const shop = await startShop([call('wait'), 'Too slow.'], { tools: [tool] }, { clock, leaseMs: 600_000 });
  const run = await shop.start();
  const signal = await started;
  clock.skip(120_000);
  await shop.runtime.wait(run.id);
  expect(signal.reason.message).toContain('120000 ms');
  expect(await shop.outcomes(run)).toEqual(['timed_out']);
});

test('a silent model is given up, naming the limit', async () => {
  const shop = await startShop(
    () => ({ hang: true }),
    { retry: { attempts: 2, baseMs: 1 } },
    { limits: { modelSilenceMs: 50 } },
  );
  expect((await shop.run()).error).toEqual({
    code: 'model_unavailable',
    message: expect.stringContaining('modelSilenceMs'),
  });
});
