import { describe, expect, test } from 'vitest';
import { call, lookup, note, refund, together } from './replies.ts';
import { reader } from './shop.ts';
import { ofType, skippingClock, startShop } from './support.ts';

const start = (script, agent = {}, settings = {}) =>
  startShop(script, { reflect: false, ...agent }, settings);
/** Makes the call in every run, then answers. */
const always =
  (reply) =>
  ({ messages }) =>
    messages.at(-1).content === 'Help me' ? reply : 'Over.';

describe('rules', () => {
  const allow = { decision: 'allow' };
  const ask = { decision: 'ask' };
  const fetching = { effects: ['network'] };
  const high = { readOnly: false };

  test.each([
    ['a read', {}, [], 'low', 'allow'],
    ['a read over the network', fetching, [], 'mid', 'ask'],
    ['a read over the network, with an allow rule', fetching, [{ ...allow, tool: 'pro*' }], 'mid', 'allow'],
    ['a write inside the workspace', { readOnly: false, workspaceBound: true }, [], 'mid', 'allow'],
    ['any other write, even with an allow rule', high, [allow], 'high', 'ask'],
    ['a call that matches both ask and allow', {}, [allow, ask], 'low', 'ask'],
    ['a high call that matches deny', high, [ask, { decision: 'deny' }], 'high', 'deny'],
    ['a call whose effect is denied', fetching, [{ ...fetching, decision: 'deny' }], 'mid', 'deny'],
    ['a call whose arguments match', {}, [{ ...ask, when: ({ input }) => input.size > 5 }], 'low', 'ask'],
    ['a call whose arguments do not', {}, [{ ...ask, when: ({ input }) => input.size > 50 }], 'low', 'allow'],
    [
      'a call whose tier follows its arguments',
      { tier: ({ size }) => (size > 5 ? 'high' : 'low') },
      [],
      'high',
      'ask',
    ],
  ])('%s', async (_, traits, rules, tier, decision) => {
    let executions = 0;
    const tools = [reader('probe', () => ++executions, traits)];
    const shop = await start([call('probe', { size: 9 }), 'Over.'], { tools, rules });
    const run = await shop.run();
    if (decision === 'ask') await shop.runtime.cancel(run.id);
    const reason = expect.stringMatching(/\w/);
    expect(ofType(await shop.events(run), 'call.decided')).toMatchObject([{ tier, decision, reason }]);
    expect(executions).toBe(decision === 'allow' ? 1 : 0);
  });

  test('control tools never pass through Policy', async () => {
    const script = [together(call('think', { goal: 'Look' }), call('retrieve', { query: 'x' })), 'Nothing.'];
    const shop = await startShop(script, { rules: [{ decision: 'deny' }], knowledge: () => [] });
    expect((await shop.run()).outputKind).toBe('answer');
  });
});

describe('grants', () => {
  const rules = [
    { tool: 'note', decision: 'ask' },
    { tool: 'note', when: ({ input }) => input.text === 'rude', decision: 'deny' },
  ];

  test('a grant lifts ask for one tool in one session, and never deny', async () => {
    const shop = await start([note('a'), 'Over.', note('b'), note('rude'), 'Denied.', note('c')], { rules });
    const { sessionId } = await shop.reply(await shop.run(), { type: 'approve', remember: true });
    expect((await shop.runtime.sessions.get(sessionId)).grants).toEqual(['note']);
    expect((await shop.run('More', { sessionId })).guardReason).toBe('policy_denied');
    expect((await shop.run()).status).toBe('waiting');
    expect(shop.ledger.lines()).toEqual(['note a', 'note b']);
  });

  test('a high call cannot be remembered, and its request goes on waiting', async () => {
    const shop = await start([refund()]);
    const run = await shop.run();
    await expect(shop.reply(run, { type: 'approve', remember: true })).rejects.toMatchObject({
      code: 'invalid_input',
    });
    expect(await shop.runtime.get(run.id)).toEqual(run);
  });
});

describe('the budget', () => {
  test('is counted for each tenant and day, and can be raised at run time', async () => {
    const clock = skippingClock();
    clock.skip(86_400_000 - (clock.now() % 86_400_000));
    const shop = await start(always(note()), { budget: { actions: 1 } }, { clock });
    const kindFor = async (tenant) => (await shop.run('Help me', { tenant })).outputKind;
    expect([await kindFor('a'), await kindFor('a'), await kindFor('b')]).toEqual([
      'answer',
      'guarded',
      'answer',
    ]);
    clock.skip(86_400_000);
    expect([await kindFor('a'), await kindFor('a')]).toEqual(['answer', 'guarded']);
    await shop.runtime.setGuardrails('shop', { budget: { actions: 2 } });
    expect(await kindFor('a')).toBe('answer');
    expect(shop.ledger.lines()).toHaveLength(4);
  });

  test('blocks an amount past its cap before anyone is asked', async () => {
    const shop = await start([refund(30), refund(30), 'Over.'], { budget: { amounts: { usd: 50 } } });
    expect(await shop.reply(await shop.run())).toMatchObject({ guardReason: 'budget_exhausted' });
    expect((await shop.runtime.guardrails('shop')).used).toEqual({ actions: 1, amounts: { usd: 30 } });
  });

  test('takes no negative amount', async () => {
    const shop = await start([refund(-5)], { budget: { amounts: { usd: 50 } } });
    expect((await shop.run()).error).toMatchObject({ code: 'policy_error' });
  });
});

describe('shadow mode', () => {
  test('runs reads, records previews of writes, and costs no budget', async () => {
    const shop = await start([together(lookup(), note()), 'Over.'], { shadow: true, budget: { actions: 0 } });
    expect(await shop.runtime.evidence((await shop.run()).id)).toMatchObject([
      { outcome: 'succeeded' },
      { outcome: 'simulated', output: 'Would note a', answerReadiness: false },
    ]);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('a request that was shown as simulated stays so after the switch', async () => {
    const shop = await start([together(note(), refund()), 'Over.'], { shadow: ['refund'] });
    const run = await shop.run();
    expect(run.requests).toMatchObject([{ shadow: true }]);
    await shop.runtime.setGuardrails('shop', { shadow: false });
    expect((await shop.reply(run)).receipt).toMatchObject([
      { outcome: 'succeeded' },
      { outcome: 'simulated' },
    ]);
    expect(shop.ledger.lines()).toEqual(['note a']);
  });
});

test('tenant and context reach tools, tiers, rules, retrievers and instructions, and never the model', async () => {
  const seen = {};
  const noting =
    (who, value) =>
    ({ tenant, context }) => ((seen[who] = { tenant, context }), value);
  const second = (listener) => (_, scope) => listener(scope);
  const shop = await start(['Hi.', together(call('whoami'), call('retrieve', { query: 'x' })), 'Over.'], {
    tools: [reader('whoami', second(noting('tool', 'You')), { tier: second(noting('tier', 'low')) })],
    rules: [{ when: noting('rule', false), decision: 'deny' }],
    knowledge: second(noting('knowledge', [])),
    instructions: noting('instructions', 'Be brief.'),
  });
  const scope = { tenant: 'tenant-4711', context: { user: 'user-0815' } };
  const { sessionId } = await shop.run('Hello', scope);
  await shop.run('Who am I?', { sessionId });
  expect(seen).toEqual({ tool: scope, tier: scope, rule: scope, knowledge: scope, instructions: scope });
  expect(shop.requests[2].messages[0].content).toMatch(/^Be brief\./);
  expect(JSON.stringify(shop.requests)).not.toMatch(/tenant-4711|user-0815/);
  for (const other of [{ tenant: 'other' }, { context: { user: 'other' } }]) {
    await expect(shop.start('Hello', { sessionId, ...other })).rejects.toMatchObject({ code: 'conflict' });
  }
});
