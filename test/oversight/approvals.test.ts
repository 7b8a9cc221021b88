import { asTool, defineAgent, definePlugin, defineTool } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { agentWith, open } from '../kernel/support.ts';
import { eachStore, newSqliteStore } from '../support/stores.ts';
import { desk, forbidden, HOUR_MS, LARGE_NEEDS_TWO, support } from './support.ts';

eachStore('who must agree', (newStore) => {
  test('counts distinct, eligible people, and the receipt names them', async () => {
    const { agent, paid } = desk(LARGE_NEEDS_TWO);
    const runtime = await open(newStore(), [agent]);
    const { id, requests, startedBy } = await runtime.run('clerk', 'Refund', { by: 'u1' });
    const later = await runtime.run('clerk', 'Refund');
    expect([startedBy, requests[0].needs]).toEqual(['u1', { quorum: 2, roles: ['support'] }]);
    const reply = (given) => runtime.respond(id, requests[0].id, given);

    await expect(reply(support('u1'))).rejects.toMatchObject(forbidden('started the run'));
    await expect(reply({ type: 'approve', roles: ['support'] })).rejects.toMatchObject(
      forbidden('who answers'),
    );
    await expect(reply({ type: 'reject', by: 'u2' })).rejects.toMatchObject(forbidden('the role support'));
    await expect(reply(support('u2', { remember: true }))).rejects.toThrow('cannot be remembered');
    await reply(support('u2'));
    expect(await reply(support('u2'))).toMatchObject({
      status: 'waiting',
      requests: [{ approvals: [{ by: 'u2' }] }],
    });
    expect((await runtime.requests()).items.map(({ runId }) => runId)).toEqual([id, later.id]);

    await reply(support('u3'));
    expect((await runtime.wait(id)).receipt).toMatchObject([
      { outcome: 'succeeded', input: { usd: 2000 }, approvedBy: ['u2', 'u3'] },
    ]);
    await reply(support('u2'));
    await expect(reply(support('u4'))).rejects.toThrow('already approved');
    expect(paid).toEqual([2000]);
  });

  test('ends with one eligible rejection', async () => {
    const { agent, paid } = desk({ quorum: 3 });
    const runtime = await open(newStore(), [agent]);
    const { id, requests } = await runtime.run('clerk', 'Refund');
    await runtime.respond(id, requests[0].id, support('u2'));
    await runtime.respond(id, requests[0].id, { type: 'reject', by: 'u3' });
    expect([(await runtime.wait(id)).receipt[0].outcome, paid]).toEqual(['rejected', []]);
  });

  test.for([500, 2000])(
    "takes an edit of %i as a new question, which holds only the editor's approval",
    async (usd) => {
      const { agent, paid } = desk(LARGE_NEEDS_TWO, usd);
      const runtime = await open(newStore(), [agent]);
      const { id, requests } = await runtime.run('clerk', 'Refund');
      if (usd > 1000) await runtime.respond(id, requests[0].id, support('u2'));
      const edit = support('u3', { input: { usd: 9000 } });
      await runtime.respond(id, requests[0].id, edit);
      const asked = (await runtime.respond(id, requests[0].id, edit)).requests;
      expect(asked).toMatchObject([
        { input: { usd: 9000 }, needs: { quorum: 2 }, approvals: [{ by: 'u3' }] },
      ]);
      await expect(runtime.respond(id, requests[0].id, support('u4'))).rejects.toThrow('already superseded');

      await runtime.respond(id, asked[0].id, support('u4'));
      expect((await runtime.wait(id)).receipt).toMatchObject([{ edited: true, approvedBy: ['u3', 'u4'] }]);
      expect(paid).toEqual([9000]);
    },
  );

  test('lets an edit that needs fewer people run on its editor alone', async () => {
    const { agent, paid } = desk(LARGE_NEEDS_TWO);
    const runtime = await open(newStore(), [agent]);
    const { id, requests } = await runtime.run('clerk', 'Refund');
    await runtime.respond(id, requests[0].id, support('u2'));
    await runtime.respond(id, requests[0].id, support('u3', { input: { usd: 5 } }));
    expect([(await runtime.wait(id)).receipt[0].approvedBy, paid]).toEqual([['u3'], [5]]);
  });

  test.for(['a worker', 'nobody'])('escalates in time, with %s there to notice', async (who) => {
    const store = newStore();
    const { agent } = desk({
      quorum: 2,
      roles: ['support'],
      escalate: { afterMs: HOUR_MS, roles: ['finance'] },
    });
    const first = await open(store, [agent]);
    const { id, requests } = await first.run('clerk', 'Refund');
    const finance = { type: 'approve', by: 'u9', roles: ['finance'] };
    await expect(first.respond(id, requests[0].id, finance)).rejects.toMatchObject(forbidden('support'));
    await first.close();

    const env = { ...realEnvironment, now: () => Date.now() + HOUR_MS };
    const logger = { info() {}, warn() {}, error: console.error };
    const later = await createRuntimeIn(env, {
      agents: [agent],
      store: store.open(),
      logger,
      concurrency: who === 'nobody' ? 0 : 1,
    });
    onTestFinished(() => later.close());
    if (who === 'a worker')
      for await (const { type } of later.feed()) if (type === 'request.escalated') break;
    expect((await later.respond(id, requests[0].id, finance)).requests).toMatchObject([
      { needs: { roles: ['support', 'finance'] }, approvals: [{ by: 'u9' }] },
    ]);
  });
});

test("an ancestor's ask rule adds to a child's own needs, and the root's starter may not answer", async () => {
  const { agent: child } = desk({ roles: ['support'] }, 10, { name: 'child' });
  const root = agentWith([{ calls: [{ tool: 'child', input: { task: 'Refund' } }] }, 'Done.'], {
    tools: [asTool(child, { description: 'Refunds' })],
    rules: [{ tool: 'refund', decision: 'ask', approval: { roles: ['finance'], notStarter: true } }],
  });
  const runtime = await open(newSqliteStore(), [root]);
  const { id, requests } = await runtime.run('clerk', 'Go', { by: 'u1' });
  const reply = (by: string, roles: string[]) =>
    runtime.respond(id, requests[0].id, { type: 'approve', by, roles });
  await expect(reply('u1', ['support', 'finance'])).rejects.toMatchObject(forbidden('started'));
  await expect(reply('u2', ['support'])).rejects.toMatchObject(forbidden('support, and finance'));
  await reply('u2', ['support', 'finance']);
  expect((await runtime.wait(id)).receipt).toMatchObject([{ outcome: 'succeeded', approvedBy: ['u2'] }]);
});

test.for([
  ['throws', () => JSON.parse('{'), 'approval() threw: Expected property name'],
  ['can never be met', () => ({ roles: [] }), 'empty list'],
  ['has a misspelt key', () => ({ qourum: 2 }), 'qourum'],
  ['is async', async () => ({ quorum: 2 }), 'at once'],
] as const)('an approval function that %s fails closed, with its cause', async ([, approval, cause]) => {
  const { agent, paid } = desk(approval);
  const run = await (await open(newSqliteStore(), [agent])).run('clerk', 'Refund');
  expect([run.error, paid]).toEqual([{ code: 'policy_error', message: expect.stringContaining(cause) }, []]);
});

test('an approval of null, as a field that a tool has for its own use may be, is none', async () => {
  const { agent, paid } = desk(null, 10, { tier: 'mid' });
  await (await open(newSqliteStore(), [agent])).run('clerk', 'Refund');
  expect(paid).toEqual([10]);
});

test('an approval that nothing makes ask is warned of, on a tool of a plugin too', async () => {
  const { refund } = desk({ quorum: 2 }, 10, { tier: 'mid' });
  const named = (name: string, more = {}) => ({ ...refund, name, ...more });
  const agent = agentWith([], {
    tools: [
      named('idle'),
      named('ruled'),
      named('high', { tier: 'high' }),
      named('flagged', { needsApproval: true }),
    ],
    rules: [{ tool: 'ruled', decision: 'ask' }],
    plugins: [definePlugin({ name: 'shop', setup: ({ addTool }) => void addTool(named('added')) })],
  });
  const warned = [];
  const warn = ({ tool }, message) => message.includes('runs unasked') && warned.push(tool);
  await open(newSqliteStore(), [agent], { logger: { info() {}, warn, error: console.error } });
  expect(warned).toEqual(['idle', 'added']);
});

test("a misspelt approval is refused, and a tool's own field of such a name is not", () => {
  const { refund } = desk(undefined);
  const { approval: _, ...plain } = refund;
  expect(() => defineTool({ ...plain, approvals: { quorum: 2 } })).toThrow('there is approval');
  expect(() => defineTool({ ...plain, approvals: ['2026-01-05'] })).not.toThrow();
});

test('an approval that is written wrongly is refused when it is defined', () => {
  expect(() => desk({ quorum: 0 })).toThrow('quorum');
  const rules = [{ decision: 'allow', approval: { quorum: 2 } }];
  expect(() => defineAgent({ name: 'a', model: 'openai:gpt-5', rules })).toThrow('Only an ask rule');
});
