import { expect, test } from 'vitest';
import { sse } from '../support/endpoint.ts';
import { eachStore } from '../support/stores.ts';
import { call, goal, lookup, note, plan, reflect, refund, refusal, together } from './replies.ts';
import { held, ofType, skippingClock, startShop, times } from './support.ts';

function anthropicReply(stopReason, ...blocks) {
  const usage = { input_tokens: 10, output_tokens: 5 };
  const raw = sse(
    { type: 'message_start', message: { id: 'msg', model: 'test', role: 'assistant', usage } },
    ...blocks.flatMap(([block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block: block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: stopReason }, usage },
    { type: 'message_stop' },
  );
  return { raw };
}

const THOUGHT = ' The customer’s «claim» holds.\r\n\t退款 😀 ';

eachStore('across a restart', (newStore) => {
  const start = (script, agent = {}, more = {}) => startShop(script, agent, { store: newStore(), ...more });

  test('no request comes before Retry-After has passed', async () => {
    const clock = skippingClock();
    const askedAt = [];
    const timed = (reply) => () => (askedAt.push(clock.now()), reply);
    const script = [
      timed(refusal(429, 'Slow down', { 'retry-after': '30' })),
      'Meanwhile.',
      timed('At last.'),
    ];
    const shop = await start(script, {}, { clock });
    const run = await shop.start();
    await expect.poll(async () => (await shop.runtime.get(run.id)).blockedOn?.reason).toBe('retry');
    await shop.restart();
    clock.skip(10_000);
    expect((await shop.run()).output).toBe('Meanwhile.');
    clock.skip(20_000);
    expect((await shop.runtime.wait(run.id)).output).toBe('At last.');
    expect(askedAt[1] - askedAt[0]).toBeGreaterThanOrEqual(30_000);
    expect(ofType(await shop.events(run), 'retry')).toMatchObject([{ attempt: 2 }]);
  });

  test.each([
    [
      'a wait of days',
      refusal(429, 'Slow down', { 'retry-after': '259200' }),
      'model_unavailable',
      '259200 s',
    ],
    ['a spent quota', refusal(429, 'You exceeded your current quota'), 'model_quota', 'quota'],
  ])('%s is Terminal at once, with the reason', async (_, reply, code, reason) => {
    const shop = await start([reply]);
    const { id } = await shop.run();
    await shop.restart();
    expect((await shop.runtime.get(id)).error).toEqual({ code, message: expect.stringContaining(reason) });
    expect(shop.requests).toHaveLength(1);
  });

  test('reasoning beside a gated call goes back byte for byte', async () => {
    const shop = await start([{ reasoning: THOUGHT, ...refund() }, reflect('Refunded.')]);
    const run = await shop.run();
    await shop.restart();
    expect((await shop.reply(run)).output).toBe('Refunded.');
    expect(shop.requests[1].messages[2].reasoning_content).toBe(THOUGHT);
  });

  test('a signed thinking block beside a gated call goes back byte for byte', async () => {
    const signature = 'Zm9v+/bar==';
    const thinking = [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: THOUGHT },
      { type: 'signature_delta', signature },
    ];
    const use = [
      { type: 'tool_use', id: 'toolu_1', name: 'refund', input: {} },
      { type: 'input_json_delta', partial_json: '{"usd":10}' },
    ];
    const text = [
      { type: 'text', text: '' },
      { type: 'text_delta', text: 'Refunded.' },
    ];
    const script = [anthropicReply('tool_use', thinking, use), anthropicReply('end_turn', text)];
    const shop = await start(script, { reflect: false }, { provider: 'anthropic:claude-sonnet-4-5' });
    const run = await shop.run();
    await shop.restart();
    expect((await shop.reply(run)).output).toBe('Refunded.');
    expect(shop.requests[1].messages[1].content[0]).toEqual({
      type: 'thinking',
      thinking: THOUGHT,
      signature,
    });
  });

  /** Pauses the run while the model writes `reply`, and resumes it in a new runtime. */
  async function restartAt(shop, reply, options?) {
    const { id } = await shop.start('Help me', options);
    await reply.reached;
    await shop.runtime.pause(id);
    reply.release();
    expect((await shop.runtime.wait(id)).status).toBe('paused');
    await shop.restart();
    await shop.runtime.resume(id);
    return shop.runtime.wait(id);
  }

  test.each([
    ['step_limit', { steps: 4 }, 4, (index) => lookup(`${index}`)],
    ['token_limit', { tokens: 60 }, 4, (index) => lookup(`${index}`)],
    ['recovery_exhausted', {}, 5, () => call('broken')],
    ['no_progress', {}, 8, () => lookup()],
    ['evaluation_failed', {}, 3, () => 'See [e9].'],
  ])('the count towards %s goes on', async (guardReason, limits, steps, step) => {
    const second = held(step(1));
    const shop = await start([...times(steps, step).with(1, second), 'I stopped.'], { limits });
    expect(await restartAt(shop, second)).toMatchObject({ guardReason, usage: { modelCalls: steps + 1 } });
  });

  test('the ReflectGate stays armed, and goals stay open', async () => {
    const second = held(lookup());
    const shop = await start([
      note(),
      second,
      'Early.',
      reflect('Early.'),
      plan([goal('g1', 'answered')], 'Now.'),
    ]);
    expect((await restartAt(shop, second, { goals: ['Say when'] })).output).toBe('Now.');
    expect(shop.told(3)).toContain('not reflected');
    expect(shop.told(4)).toContain('g1: Say when');
  });

  test('the prompt is rebuilt exactly as it was', async () => {
    const shop = await start([
      { text: 'First this.', ...together(lookup(), call('nope')) },
      '',
      refund(),
      reflect('Done.'),
    ]);
    const run = await shop.run();
    await shop.restart();
    await shop.reply(run);
    const [before, after] = shop.requests.slice(-2);
    expect(after.messages.slice(0, -2)).toEqual(before.messages);
    expect(after.tools).toEqual(before.tools);
  });
});
