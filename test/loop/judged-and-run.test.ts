// Nothing may come between what was defined, judged and approved, and what runs.
import { randomUUID } from 'node:crypto';
import { type Agent, createRuntime, defineAgent, definePlugin, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { type ScriptedReply, scriptedModel } from 'detent/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';

const pay = (input: object) => ({ calls: [{ tool: 'pay', input }] });
const plan = (goal: object) => ({
  calls: [{ tool: 'plan', input: { goals: [{ id: 'g1', text: 'Pay', ...goal }] } }],
});

async function start(tool: object, replies: ScriptedReply[], agent: Partial<Agent> = {}) {
  const paid: unknown[] = [];
  const tools = [
    defineTool({
      name: 'pay',
      description: 'Pay',
      input: z.object({}),
      execute: (input) => void paid.push(input),
      ...tool,
    }),
  ];
  const model = scriptedModel(({ turn }) => replies[turn] ?? 'Done.');
  const runtime = await createRuntime({
    agents: [defineAgent({ name: 'clerk', model, tools, reflect: false, ...agent })],
    store: sqliteStore(':memory:'),
  });
  onTestFinished(() => runtime.close());
  const answer = async ({ id, requests }, reply) => {
    await runtime.respond(id, requests[0].id, reply);
    return runtime.wait(id);
  };
  return { runtime, paid, answer };
}

describe('a transform', () => {
  test('that reads a price cannot change an approved call, or what it counts for', async () => {
    let price = 10;
    const input = z.object({ order: z.string() }).transform(({ order }) => ({ order, usd: price }));
    const { runtime, paid, answer } = await start({ input, spends: ({ usd }) => ({ usd }) }, [
      pay({ order: '7' }),
    ]);
    const waiting = await runtime.run('clerk', 'Pay');
    price = 900;
    await answer(waiting, { type: 'approve' });
    expect(paid).toEqual([{ order: '7', usd: 10 }]);
    expect((await runtime.guardrails('clerk')).used.amounts).toEqual({ usd: 10 });
  });

  test('whose value JSON cannot hold stops the call if it comes out differently', async () => {
    let cents = 10n;
    const input = z.object({ order: z.string().transform(() => cents) });
    const { runtime, paid, answer } = await start({ input }, [pay({ order: '7' })]);
    const waiting = await runtime.run('clerk', 'Pay');
    cents = 900n;
    expect((await answer(waiting, { type: 'approve' })).receipt).toMatchObject([{ outcome: 'failed' }]);
    expect(paid).toEqual([]);
  });

  test('is applied before the rules judge the call', async () => {
    const input = z.object({ env: z.string().trim().toLowerCase(), replicas: z.string().transform(Number) });
    const rules = [{ when: (call) => call.input.env === 'prod', decision: 'deny' as const }];
    const { runtime, paid } = await start({ input, tier: 'mid' }, [pay({ env: ' PROD', replicas: '2' })], {
      rules,
    });
    expect(await runtime.run('clerk', 'Pay')).toMatchObject({ guardReason: 'policy_denied' });
    expect(paid).toEqual([]);
  });

  test('is applied to an edit, once', async () => {
    const input = z.object({ usd: z.number().transform((usd) => usd * 100) });
    const { runtime, paid, answer } = await start({ input }, [pay({ usd: 5 })]);
    await answer(await runtime.run('clerk', 'Pay'), { type: 'approve', input: { usd: 7 } });
    expect(paid).toEqual([{ usd: 700 }]);
  });
});

test('a refinement that hangs makes the call invalid, and the run goes on', async () => {
  const reached = Promise.withResolvers<void>();
  const input = z.object({}).refine(() => new Promise(() => reached.resolve()));
  const { runtime } = await start({ input }, [pay({})]);
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  const running = runtime.run('clerk', 'Pay');
  await reached.promise;
  vi.advanceTimersByTime(5000);
  vi.useRealTimers();
  expect(await running).toMatchObject({ output: 'Done.', receipt: [{ outcome: 'invalid' }] });
});

test('a rejected call is known again, though a default of it is drawn afresh', async () => {
  const input = z.object({ key: z.string().default(randomUUID) });
  const { runtime, answer } = await start({ input }, [pay({}), pay({})]);
  const run = await answer(await runtime.run('clerk', 'Pay'), { type: 'reject' });
  expect(run).toMatchObject({
    status: 'completed',
    receipt: [{ outcome: 'rejected' }, { outcome: 'rejected' }],
  });
});

test('an idempotent write is not run again once shadow mode is on', async () => {
  let attempts = 0;
  const execute = async (_input, { signal }) => {
    attempts++;
    await runtime.setGuardrails('clerk', { shadow: true });
    await new Promise((_, reject) => signal.addEventListener('abort', reject));
  };
  const { runtime } = await start({ tier: 'mid', idempotent: true, timeoutMs: 50, execute }, [pay({})]);
  expect((await runtime.run('clerk', 'Pay')).requests).toMatchObject([{ type: 'unknown_outcome' }]);
  expect(attempts).toBe(1);
});

describe("a caller's goal", () => {
  test('that was dropped before a question still guards the next answer', async () => {
    const ask = { calls: [{ tool: 'ask_user', input: { question: 'Anything else?' } }] };
    const { runtime } = await start({}, [plan({ status: 'dropped', reason: 'Too hard' }), ask]);
    const { sessionId } = await runtime.run('clerk', 'Pay', { goals: ['Pay'] });
    expect(await runtime.run('clerk', 'No', { sessionId })).toMatchObject({ guardReason: 'goal_dropped' });
  });

  test('that requires a tool is not met by a call from before it was set', async () => {
    const { runtime } = await start({ tier: 'mid' }, [
      pay({}),
      'Paid.',
      plan({ status: 'covered', evidence: ['e1'] }),
    ]);
    const { sessionId } = await runtime.run('clerk', 'Pay');
    const again = await runtime.run('clerk', 'Pay again', {
      sessionId,
      goals: [{ text: 'Pay', requires: 'pay' }],
    });
    expect(again).toMatchObject({ guardReason: 'goals_open', receipt: [] });
  });
});

describe('on a worker whose plugin has failed', () => {
  async function waiting() {
    const bank = { paid: 0, outage: undefined as Promise<void> | undefined };
    const wire = defineTool({
      name: 'wire',
      description: 'Wire',
      input: z.object({}),
      execute: () => ++bank.paid,
    });
    const plugin = definePlugin({
      name: 'bank',
      async setup({ addTool }) {
        await bank.outage;
        addTool(wire);
      },
    });
    const { runtime } = await start({}, [{ calls: [{ tool: 'wire', input: {} }] }], { plugins: [plugin] });
    const { id, requests } = await runtime.run('clerk', 'Pay');
    const { promise, reject } = Promise.withResolvers<void>();
    bank.outage = promise;
    const reloading = runtime.plugins.reload('bank');
    await expect.poll(() => runtime.plugins.list()[0].state).toBe('LOADING');
    const fail = () => (reject(new Error('The bank is down.')), reloading);
    const approve = (more = {}) => runtime.respond(id, requests[0].id, { type: 'approve', ...more });
    return { runtime, id, bank, fail, approve };
  }

  test.each([{}, { input: {} }])(
    'an approval with %j is refused, and serves after a reload',
    async (edit) => {
      const { runtime, id, bank, fail, approve } = await waiting();
      await fail();
      await expect(approve(edit)).rejects.toMatchObject({
        code: 'conflict',
        message: expect.stringMatching(/plugin "bank" has failed.*still waits/),
      });
      bank.outage = undefined;
      await runtime.plugins.reload('bank');
      await approve(edit);
      expect([(await runtime.wait(id)).status, bank.paid]).toEqual(['completed', 1]);
    },
  );

  test('a call that was approved earlier is superseded, and the reason names the plugin', async () => {
    const { runtime, id, fail, approve } = await waiting();
    await approve();
    await fail();
    await runtime.wait(id);
    expect(await runtime.evidence(id)).toMatchObject([
      { outcome: 'superseded', summary: expect.stringContaining('plugin "bank" has failed') },
    ]);
  });
});

test("a glob is refused as a name to shadow, since it would leave a plugin's tools live", async () => {
  const plugins = [definePlugin({ name: 'crm', setup() {} })];
  await expect(start({}, [], { plugins, shadow: ['crm__*'] })).rejects.toThrow('whole name');
  const { runtime } = await start({}, [], { plugins });
  await expect(runtime.setGuardrails('clerk', { shadow: ['crm__*'] })).rejects.toThrow('whole name');
});

// The test run fails on a rejection that nobody handled.
test.each(['tier', 'spends'])('an async %s fails the run, and not the process', async (option) => {
  const { runtime } = await start({ [option]: () => Promise.reject(new Error('No database')) }, [pay({})]);
  expect((await runtime.run('clerk', 'Pay')).error).toEqual({
    code: 'policy_error',
    message: expect.stringContaining(`${option}() returned a promise`),
  });
});

test('a rule for a tool that the agent lacks is warned of', async () => {
  const logger = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const rules = ['refnud', 'github_*'].map((tool) => ({ tool, decision: 'deny' as const }));
  const agents = [defineAgent({ name: 'clerk', model: scriptedModel([]), rules })];
  await (await createRuntime({ agents, store: sqliteStore(':memory:'), logger })).close();
  expect(logger.warn.mock.calls).toEqual([
    [{ agent: 'clerk', tool: 'refnud' }, expect.stringContaining('spelling')],
  ]);
});

describe('a definition that would switch a check off in silence is refused:', () => {
  test.for([
    ['zod fields with no z.object', { input: { usd: z.number() } }, 'Wrap it in z.object()'],
    [
      'zod fields under properties',
      { input: { type: 'object', properties: { usd: z.number() } } },
      'Wrap it in z.object()',
    ],
    ['a wrapped JSON Schema', { input: { jsonSchema: { type: 'object' } } }, 'says nothing of its arguments'],
    ['a misspelt spends', { spend: () => ({ usd: 1 }) }, 'no option "spend", but there is spends'],
    ['a misspelt readOnly', { readonly: true }, 'but there is readOnly'],
  ] as const)('%s', async ([, tool, message]) => {
    await expect(start(tool, [])).rejects.toThrow(message);
  });

  test('but a field of its own is not', async () => {
    const { runtime } = await start(
      { title: 'Pay', inputSchema: {}, parameters: {}, type: 'function', client: {} },
      [],
    );
    expect(await runtime.tools('clerk')).toHaveLength(1);
  });
});

test.each([
  ['finds a failure', () => ({ summary: 'Declined.', failed: true }), 'failed', 'Declined.'],
  ['throws', () => JSON.parse('{'), 'succeeded', 'Returned nothing.'],
  ['rejects', () => Promise.reject(new Error('No.')), 'succeeded', 'Returned nothing.'],
])('a summarize that %s leaves true evidence', async (_, summarize, outcome, summary) => {
  const { runtime } = await start({ tier: 'mid', summarize }, [pay({})]);
  const { id } = await runtime.run('clerk', 'Pay');
  expect(await runtime.evidence(id)).toMatchObject([{ outcome, summary }]);
});
