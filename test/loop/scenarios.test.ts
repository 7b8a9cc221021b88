import { TerminalError, ToolError } from 'detent';
import { expect, test } from 'vitest';
import { eachStore } from '../support/stores.ts';
import { call, goal, lookup, note, plan, reflect, refusal, together } from './replies.ts';
import { reader } from './shop.ts';
import { endlessTool, held, startShop, times } from './support.ts';

eachStore('the loop', (newStore) => {
  const start = (script, agent = {}) => startShop(script, agent, { store: newStore() });

  test('a question that needs no tool costs one model call', async () => {
    const shop = await start(['Four.']);
    expect(await shop.run('What is 2 + 2?')).toMatchObject({
      status: 'completed',
      finishReason: 'stop',
      outputKind: 'answer',
      output: 'Four.',
      receipt: [],
      usage: { modelCalls: 1, toolCalls: 0, inputTokens: 10, outputTokens: 5, estimated: false },
    });
    expect(shop.requests).toHaveLength(1);
  });

  test('a run with one write costs two model calls', async () => {
    const shop = await start([note(), reflect('Noted it.')]);
    expect(await shop.run()).toMatchObject({
      output: 'Noted it.',
      receipt: [{ tool: 'note', tier: 'mid', outcome: 'succeeded', evidenceId: 'e1' }],
    });
    expect(shop.requests).toHaveLength(2);
    expect(shop.ledger.lines()).toEqual(['note a']);
  });

  test('an answer after the first of two goals is sent back', async () => {
    const covered = (id, evidence) => goal(id, 'covered', { evidence: [evidence] });
    const shop = await start([
      lookup('7'),
      plan([covered('g1', 'e1')], 'Order 7 is paid.'),
      lookup('8'),
      plan([covered('g2', 'e2')], 'Both are paid.'),
    ]);
    const run = await shop.run('Check both', { goals: ['Check order 7', 'Check order 8'] });
    expect(shop.told(2)).toMatch(/not delivered[^]*g2: Check order 8/);
    expect(run).toMatchObject({
      outputKind: 'answer',
      output: 'Both are paid.',
      goals: [
        { text: 'Check order 7', status: 'covered' },
        { status: 'covered', evidence: ['e2'] },
      ],
    });
    expect((await shop.runtime.evidence(run.id)).map(({ openGoals }) => openGoals)).toEqual([
      ['g1', 'g2'],
      ['g2'],
    ]);
  });

  test.each([
    ['failed', 'e1', 'the outcome of e1 is failed', 'open'],
    ['simulated', 'e2', 'e2 was only simulated', 'simulated'],
    ['invented', 'e9', 'there is no evidence "e9"', 'open'],
  ])('%s evidence does not cover a goal', async (_, id, reason, status) => {
    const claim = plan([goal('a', 'covered', { evidence: [id] })]);
    const script = [together(call('broken'), note()), claim, call('ask_user', { question: 'What now?' })];
    const shop = await start(script, { shadow: true });
    expect((await shop.run()).goals).toMatchObject([{ id: 'a', status }]);
    expect(shop.told(2)).toContain(reason);
  });

  test.each([
    ['with no reflection', note()],
    ['with a reflection in the same reply', together(note(), reflect('Too early.'))],
  ])('an answer after a write %s is sent back', async (_, write) => {
    const shop = await start([write, 'Done.', reflect(), 'Done, and checked.']);
    expect((await shop.run()).output).toBe('Done, and checked.');
    expect(shop.told(2)).toMatch(/not delivered.*Call reflect/);
    expect(shop.ledger.lines()).toEqual(['note a']);
  });

  test('a search that fails and then succeeds is in the evidence twice', async () => {
    let tries = 0;
    const search = reader('search', () => (tries++ === 0 ? Promise.reject(new Error('Timed out')) : ['hit']));
    const shop = await start([call('search'), call('search'), 'Found it [e2].'], { tools: [search] });
    const run = await shop.run();
    expect(run).toMatchObject({ status: 'completed', outputKind: 'answer' });
    expect(await shop.runtime.evidence(run.id)).toMatchObject([
      { id: 'e1', outcome: 'failed', error: 'Timed out', answerReadiness: false },
      { id: 'e2', outcome: 'succeeded', output: ['hit'], answerReadiness: true },
    ]);
  });

  test('when every call fails the answer is guarded', async () => {
    const shop = await start([...times(5, () => call('broken')), 'I could not search.']);
    expect(await shop.run()).toMatchObject({
      status: 'completed',
      finishReason: 'stop',
      outputKind: 'guarded',
      guardReason: 'recovery_exhausted',
      output: expect.stringMatching(/^I could not search\.[^]*The index is down/),
    });
  });

  test.each([
    ['tool_terminal', call('frozen')],
    ['model_auth', refusal(401, 'Incorrect API key provided')],
  ])('%s fails the run with no further model call, and the session goes on', async (code, reply) => {
    const frozen = reader('frozen', () => Promise.reject(new TerminalError('The account is frozen.')));
    const shop = await start([reply, 'Hello again.'], { tools: [frozen] });
    const run = await shop.run();
    expect(run).toMatchObject({ status: 'failed', finishReason: 'error', error: { code } });
    expect(run.output).toBeUndefined();
    expect(shop.requests).toHaveLength(1);
    expect((await shop.run('Hello?', { sessionId: run.sessionId })).output).toBe('Hello again.');
  });

  test('the same call with the same result is warned from the third time, and stopped at the eighth', async () => {
    const shop = await start([...times(8, () => lookup()), 'I am stuck.']);
    expect(await shop.run()).toMatchObject({ guardReason: 'no_progress', usage: { toolCalls: 8 } });
    expect(shop.told(2)).not.toContain('same result');
    expect(shop.told(3)).toContain('same result 3 times');
  });

  test('polling whose result changes carries on', async () => {
    let percent = 0;
    const tools = [reader('progress', () => `${(percent += 10)}%`)];
    const shop = await start([...times(10, () => call('progress')), 'It is done.'], { tools });
    expect(await shop.run()).toMatchObject({ outputKind: 'answer', usage: { toolCalls: 10 } });
  });

  test('a cap of 3 holds for ten runs on two workers at once', async () => {
    const shop = await start(({ turn }) => [note(), 'Over.'][turn], {
      budget: { actions: 3 },
      reflect: false,
    });
    const workers = [shop.runtime, await shop.open()];
    const runs = await Promise.all(times(10, (index) => workers[index % 2].run('shop', 'Note it')));
    expect(shop.ledger.lines()).toHaveLength(3);
    expect(runs.filter(({ guardReason }) => guardReason === 'budget_exhausted')).toHaveLength(7);
  });

  test('a cap of 3 holds for five calls in one reply, and a low-tier call still runs', async () => {
    const writes = times(5, (index) => note(`${index}`));
    const shop = await start([together(...writes, lookup()), 'Three of five.'], { budget: { actions: 3 } });
    const run = await shop.run();
    expect(shop.ledger.lines()).toEqual(['note 0', 'note 1', 'note 2']);
    expect(run).toMatchObject({ status: 'completed', guardReason: 'budget_exhausted' });
    expect(run.output).toContain('Changed: note ×3.\nNot applied: note (blocked) ×2.');
    expect((await shop.runtime.evidence(run.id)).at(-1)).toMatchObject({
      tool: 'lookup',
      outcome: 'succeeded',
    });
  });

  test('after a cancel during a tool, the next request is accepted', async () => {
    const { tool, started } = endlessTool('wait');
    const shop = await start([together(call('wait'), note()), 'Hello.'], { tools: [tool] });
    const run = await shop.start();
    const signal = await started;
    expect(await shop.runtime.cancel(run.id)).toMatchObject({
      status: 'cancelled',
      finishReason: 'cancelled',
    });
    expect(signal.aborted).toBe(true);
    expect((await shop.run('Hello?', { sessionId: run.sessionId })).output).toBe('Hello.');
    expect(await shop.outcomes(run)).toEqual(['cancelled', 'cancelled']);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('after a cancel halfway through streamed arguments, the next request is accepted', async () => {
    const shop = await start([{ text: 'Noting.', ...call('note', '{"text":"ha'), hang: true }, 'Hello.']);
    const run = await shop.start();
    for await (const { type } of shop.runtime.events(run.id)) if (type === 'text.delta') break;
    expect((await shop.runtime.cancel(run.id)).usage).toMatchObject({ modelCalls: 1, estimated: true });
    await shop.requests[0].closed;
    expect((await shop.run('Hello?', { sessionId: run.sessionId })).output).toBe('Hello.');
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('two messages to a busy session, one of them sent twice, are two runs in order', async () => {
    const first = held('Zero.');
    const shop = await start([first, lookup(), 'One.', lookup(), 'Two.']);
    const { sessionId } = await shop.start('0');
    const other = await shop.open();
    const send = (runtime, id) => runtime.start('shop', id, { id, sessionId });
    await Promise.all([send(shop.runtime, 'a'), send(other, 'b'), send(other, 'a')]);
    const { queuedRunIds } = await other.sessions.get(sessionId);
    expect(queuedRunIds.toSorted()).toEqual(['a', 'b']);
    first.release();
    await Promise.all(queuedRunIds.map((id) => other.wait(id)));
    const texts = (await other.sessions.messages(sessionId)).map(({ text }) => text);
    expect(texts).toEqual(['0', 'Zero.', queuedRunIds[0], 'One.', queuedRunIds[1], 'Two.']);
  });

  test('a failure that proves nothing was applied needs no reflection', async () => {
    const execute = () => Promise.reject(new ToolError('No such order.'));
    const tools = [reader('close', execute, { readOnly: false, tier: 'mid' })];
    const shop = await start([call('close'), 'There is no such order.'], { tools });
    expect(await shop.run()).toMatchObject({ outputKind: 'answer', receipt: [{ outcome: 'failed' }] });
    expect((await shop.runtime.guardrails('shop')).used.actions).toBe(0);
  });
});
