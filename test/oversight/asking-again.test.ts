// What people agreed to can go out of date before the call runs: by a redeploy, an edit or a doubt.
import { defineWorkflow, fromTool } from 'detent/workflow';
import { expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { open, tool } from '../kernel/support.ts';
import { newSqliteStore } from '../support/stores.ts';
import { desk, forbidden, HOUR_MS, support } from './support.ts';

const CHANGED = expect.stringContaining('Who must agree has changed');
const finance = (by: string, more = {}) => ({ ...support(by, more), roles: ['finance'] });
const escalating = (afterMs: number) => ({ roles: ['support'], escalate: { afterMs, roles: ['finance'] } });

/** A request that was opened under one `approval`, and a worker that has another. */
async function redeployed(before: unknown, after: unknown, { approvedBefore = false } = {}) {
  const store = newSqliteStore();
  const old = await open(store, [desk(before).agent]);
  const { id, requests } = await old.run('clerk', 'Refund', { by: 'u1' });
  await old.close();
  if (approvedBefore)
    await (await open(store, [], { concurrency: 0 })).respond(id, requests[0].id, support('u2'));
  const { agent, paid } = desk(after);
  const runtime = await open(store, [agent]);
  async function reply(given: object) {
    await runtime.respond(id, (await runtime.wait(id)).requests[0].id, given);
    return runtime.wait(id);
  }
  return { paid, reply, settled: () => runtime.wait(id) };
}

test.for([
  ['a quorum', undefined, { quorum: 2 }, support('u2')],
  ['a role', { roles: ['support', 'finance'] }, { roles: ['finance'] }, support('u2')],
  ['notStarter', { roles: ['support'] }, { roles: ['support'], notStarter: true }, support('u1')],
  ['a later escalation', escalating(0), escalating(HOUR_MS), finance('u2')],
] as const)('a redeploy that demands %s asks again', async ([, before, after, given]) => {
  const { paid, reply } = await redeployed(before, after);
  expect(await reply(given)).toMatchObject({
    requests: [{ reason: CHANGED, approvals: [] }],
    receipt: [expect.not.objectContaining({ approvedBy: expect.anything() })],
  });
  expect(paid).toEqual([]);
});

test('so it does if the call was approved before, and the new people then let it run', async () => {
  const { paid, reply, settled } = await redeployed(undefined, { quorum: 2 }, { approvedBefore: true });
  expect([(await settled()).requests, paid]).toMatchObject([[{ needs: { quorum: 2 } }], []]);
  await reply(support('u2'));
  expect([(await reply(support('u3'))).receipt[0].approvedBy, paid]).toEqual([['u2', 'u3'], [2000]]);
});

test('a redeploy that demands less leaves the request as it was', async () => {
  const { paid, reply } = await redeployed({ quorum: 2, roles: ['support'] }, undefined);
  await expect(reply(finance('u2'))).rejects.toMatchObject(forbidden('support'));
  expect((await reply(support('u2'))).status).toBe('waiting');
  expect([(await reply(support('u3'))).status, paid]).toEqual(['completed', [2000]]);
});

test.for([{}, { input: { usd: 5 } }])('an escalated role is enough for the reply %j', async (more) => {
  const { paid, reply } = await redeployed(escalating(0), escalating(0));
  expect([(await reply(finance('u2', more))).status, paid.length]).toEqual(['completed', 1]);
});

test('an editor who holds the role that the edit needs is asked no further', async () => {
  const bySize = ({ input }) => (input.usd > 5000 ? { roles: ['finance'] } : undefined);
  const { paid, reply } = await redeployed(bySize, bySize);
  const { receipt } = await reply(finance('u2', { input: { usd: 9000 } }));
  expect([receipt, paid]).toMatchObject([[{ approvedBy: ['u2'], edited: true }], [9000]]);
});

test("the request for an edit gives Policy's reason for the edited call", async () => {
  const tier = ({ usd }) => (usd > 100 ? 'high' : 'mid');
  const rules = [{ decision: 'ask', reason: 'Money moves.' }];
  const runtime = await open(newSqliteStore(), [desk({ quorum: 2 }, 50, { tier, rules }).agent]);
  let run = await runtime.run('clerk', 'Refund');
  for (const usd of [60, 900])
    run = await runtime.respond(run.id, run.requests[0].id, support('u2', { input: { usd } }));
  expect(run.requests).toMatchObject([
    {
      tier: 'high',
      reason: 'A person edited the arguments. A high-tier call always needs a person. Money moves.',
    },
  ]);
});

test('an edit does not answer for a doubt that its editor was not shown', async () => {
  const execute = vi.fn(() => JSON.parse('{'));
  const approval = ({ input }) => ({ quorum: input.isSmall ? 1 : 2 });
  const actors = { refund: fromTool(tool('refund', execute, { tier: 'high', approval })) };
  const region = {
    initial: 'paying',
    states: { paying: { invoke: { src: 'refund', onError: 'over' } }, over: {} },
  };
  const machine = setup({ actors }).createMachine({ type: 'parallel', states: { a: region, b: region } });
  const runtime = await open(newSqliteStore(), [], { workflows: [defineWorkflow({ name: 'job', machine })] });
  const { id, requests } = await runtime.run('job');
  for (const by of ['u2', 'u3']) await runtime.respond(id, requests[0].id, support(by));
  await runtime.wait(id);

  await runtime.respond(id, requests[1].id, support('u2', { input: { isSmall: true } }));
  expect((await runtime.wait(id)).requests).toMatchObject([
    { input: { isSmall: true }, reason: expect.stringContaining('may have been applied') },
  ]);
  expect(execute).toHaveBeenCalledOnce();
});
