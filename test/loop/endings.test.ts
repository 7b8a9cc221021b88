import { DatabaseSync } from 'node:sqlite';
import { TerminalError } from 'detent';
import { describe, expect, test } from 'vitest';
import { pack, unpack } from '../../actors/stores/packing.ts';
import { newSqliteStore } from '../support/stores.ts';
import { call, goal, lookup, note, plan, reflect, refund, refusal, together } from './replies.ts';
import { reader } from './shop.ts';
import { endlessTool, ofType, skippingClock, startShop, times } from './support.ts';

const DENY_NOTES = { rules: [{ tool: 'note', decision: 'deny', reason: 'Notes are closed.' }] };

describe('a Recoverable failure goes back to the Planner', () => {
  const tools = [
    reader('throws', () => Promise.reject(new Error('Socket closed'))),
    endlessTool('slow', { timeoutMs: 20 }).tool,
    reader('exits', () => 'No such file', { summarize: () => ({ summary: 'Exit 2.', failed: true }) }),
  ];
  const refusedCall = {
    status: 400,
    body: {
      error: { code: 'tool_use_failed', message: 'Failed to call a function. Please adjust your prompt.' },
    },
  };

  test.each([
    ['a throw', call('throws'), 'failed', 'Socket closed'],
    ['a timeout', call('slow'), 'timed_out', 'ran past its'],
    ['a result that reports a failure', call('exits'), 'failed', 'Exit 2.\nNo such file'],
    ['bad arguments', call('lookup', {}), 'invalid', 'order'],
    ['an unknown tool', call('teleport'), 'invalid', 'no such tool'],
    ['an empty reply', '', 'invalid', 'empty'],
    ['a reply of reasoning alone', { reasoning: 'Hm.' }, 'invalid', 'empty'],
    ['a cut-off answer', { text: 'The order is', finish: 'length' }, 'invalid', 'cut off'],
    ["the provider's refusal of the model's call", refusedCall, 'invalid', 'refused your tool call'],
  ])('%s', async (_, reply, outcome, said) => {
    const shop = await startShop([reply, 'That failed.'], { tools });
    const run = await shop.run();
    expect(run).toMatchObject({ status: 'completed', finishReason: 'stop', output: 'That failed.' });
    expect(await shop.runtime.evidence(run.id)).toMatchObject([{ outcome, answerReadiness: false }]);
    expect(shop.told(1)).toContain(said);
  });

  test.each([
    ['rejected', 'Too much', (shop, run) => shop.reply(run, { type: 'reject', reason: 'Too much' })],
    ['superseded', 'Stop that', (shop, run) => shop.runtime.steer(run.id, { message: 'Stop that' })],
    ['expired', 'in time', (_shop, _run, clock) => clock.skip(7 * 24 * 3_600_000)],
  ])('an approval that is %s', async (outcome, said, act) => {
    const clock = skippingClock();
    const shop = await startShop([refund(), 'No refund.'], {}, { clock });
    const run = await shop.run();
    await act(shop, run, clock);
    await expect
      .poll(() => shop.runtime.get(run.id))
      .toMatchObject({ output: 'No refund.', receipt: [{ outcome }] });
    expect(shop.told(1)).toContain(said);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('a success starts the count of failing steps again', async () => {
    const failures = (from) => times(4, (index) => call('broken', { try: from + index }));
    const shop = await startShop([...failures(0), lookup(), ...failures(4), 'Partly.']);
    expect((await shop.run()).outputKind).toBe('answer');
  });
});

describe('a guarded answer', () => {
  const goals = ['Close the account'];
  const dropped = plan([goal('g1', 'dropped', { reason: 'No tool for it' })], 'All done!');

  test.each([
    ['policy_denied', [note()], DENY_NOTES, 'Notes are closed.'],
    ['budget_exhausted', [refund(20)], { budget: { amounts: { usd: 10 } } }, 'refund (blocked)'],
    ['recovery_exhausted', ['', ''], { limits: { recoveries: 2 } }, 'Your reply was empty'],
    ['step_limit', [lookup(), note()], { limits: { steps: 2 } }, 'Changed: note.'],
    ['token_limit', [lookup()], { limits: { tokens: 15 } }, 'token limit'],
    ['no_progress', times(8, () => lookup()), {}, 'same result'],
    ['goals_open', times(3, () => 'All done!'), { goals }, 'Still open: "Close the account"'],
    ['reflection_missing', [note(), ...times(3, () => 'All done!')], {}, 'did not check'],
    ['evaluation_failed', times(3, () => 'All done! [e4]'), {}, 'failing its checks'],
    ['goal_dropped', [dropped], { goals }, 'Dropped: "Close the account" (No tool for it)'],
  ])(
    'for %s is one explanation with tool use off, then the facts',
    async (guardReason, script, given, fact) => {
      const { goals: set, ...agent } = given;
      const shop = await startShop([...script, 'I had to stop.'], agent);
      const run = await shop.run('Help me', { goals: set });
      expect(run).toMatchObject({
        status: 'completed',
        finishReason: 'stop',
        outputKind: 'guarded',
        guardReason,
      });
      expect(run.output).toMatch(/^I had to stop\.\n\nThe run stopped because/);
      expect(run.output).toContain(fact);
      expect(shop.told(-1)).toContain(fact);
      expect(shop.requests.map(({ body }) => body.tool_choice)).toEqual([
        ...script.map(() => 'auto'),
        'none',
      ]);
    },
  );

  test.each([
    ['fails', refusal(500, 'Oops')],
    ['is empty', ''],
    ['is cut off', { text: 'I was', finish: 'length' }],
    ['is a call', refund()],
    ['is a call written as text', '{"name":"refund","arguments":{"usd":10}}'],
    ['cites evidence that does not exist', 'It worked [e9].'],
  ])('is the facts alone when the explanation %s', async (_, explanation) => {
    const shop = await startShop([note(), explanation, 'Hello.'], DENY_NOTES);
    const run = await shop.run();
    expect(run.output).toMatch(/^The run stopped because a rule denied a call/);
    expect(shop.ledger.lines()).toEqual([]);
    expect((await shop.run('Hello?', { sessionId: run.sessionId })).output).toBe('Hello.');
  });

  test('a denied call cancels those after it, and not those before', async () => {
    const shop = await startShop([together(lookup(), note(), refund()), 'Denied.'], DENY_NOTES);
    const run = await shop.run();
    expect(run.receipt).toMatchObject([{ outcome: 'denied' }, { outcome: 'cancelled' }]);
    expect(shop.told(1)).toMatch(/Order 7 is paid[^]*denied[^]*cancelled/);
    expect(ofType(await shop.events(run), 'request.opened')).toEqual([]);
  });

  test('an answer on the last allowed step is a plain one', async () => {
    const shop = await startShop([note(), reflect('Noted.')], { limits: { steps: 2 } });
    expect((await shop.run()).outputKind).toBe('answer');
  });
});

describe('a Terminal failure ends the run without Generate', () => {
  const overloaded = refusal(503, 'Overloaded');
  const tooLong = refusal(400, "This model's maximum context length is 2048 tokens.");
  const throwing = () => {
    throw new Error('No database');
  };
  const frozen = reader('frozen', () => Promise.reject(new TerminalError('The account is frozen.')));

  test.each([
    ['model_auth', [refusal(401, 'Incorrect API key provided')], {}, 'key'],
    ['model_quota', [refusal(402, 'Insufficient Balance')], {}, 'quota'],
    ['model_request', [refusal(404, 'The model does not exist')], {}, 'does not exist'],
    ['model_request', [], { instructions: throwing }, 'No database'],
    ['model_unavailable', times(6, () => overloaded), { retry: { baseMs: 1 } }, 'Overloaded'],
    ['context_overflow', [tooLong, tooLong], {}, '2048'],
    ['policy_error', [note()], { rules: [{ when: throwing, decision: 'deny' }] }, 'No database'],
    ['tool_terminal', [together(call('frozen'), note())], { tools: [frozen] }, 'The account is frozen.'],
  ])('%s (%#)', async (code, script, agent, cause) => {
    const shop = await startShop(script, agent);
    const run = await shop.run();
    expect(run).toMatchObject({ status: 'failed', finishReason: 'error' });
    expect(run.error).toEqual({ code, message: expect.stringContaining(cause) });
    expect(run.output).toBeUndefined();
    expect(shop.requests).toHaveLength(script.length);
    expect(shop.ledger.lines()).toEqual([]);
  });

  test('integrity, when a stored call is no longer the one that was frozen', async () => {
    const store = newSqliteStore();
    const shop = await startShop([refund(10)], {}, { store });
    const run = await shop.run();
    await shop.runtime.close();
    const database = new DatabaseSync(store.location);
    database.function('altered', (chunk) =>
      pack(unpack(chunk, run.sessionId).replaceAll('"usd":10', '"usd":99')),
    );
    database.exec('UPDATE journal SET chunk = altered(chunk)');
    // A checkpoint would still hold the call as it was.
    database.exec("DELETE FROM blobs WHERE key LIKE 'checkpoint:%'");
    database.close();
    await shop.restart();
    expect(await shop.reply(run)).toMatchObject({ status: 'failed', error: { code: 'integrity' } });
    expect(shop.ledger.lines()).toEqual([]);
  });
});

test('a stream that ends with no finish reason is tried again, and its call does not run', async () => {
  const shop = await startShop([{ ...note(), finish: null }, 'Hello.'], { retry: { baseMs: 1 } });
  expect((await shop.run()).output).toBe('Hello.');
  expect(shop.requests[1].messages).toEqual(shop.requests[0].messages);
  expect(shop.ledger.lines()).toEqual([]);
});
