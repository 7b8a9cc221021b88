import { join } from 'node:path';
import { HttpAgent } from '@ag-ui/client';
import { expect, test } from 'vitest';
import { demoWorkflow } from '../../server/cli/demo/returns.ts';
import { scratch } from '../support/scratch.ts';
import { readFrames, service } from './support.ts';

const PARCEL = { type: 'parcel.arrived' };
const PHOTO = { type: 'photo.uploaded' };

async function returning() {
  const world = await service({ runtime: { workflows: [demoWorkflow(join(scratch(), 'ledger'))] } });
  const json = { agent: 'returns', input: { orderId: '7' }, id: 'one' };
  const { body: run } = await world.call('POST /v1/runs?wait=true', { json });
  const give = (body, as = 'root', query = '') =>
    world.call(`POST /v1/runs/one/send${query}`, { json: body, as });
  return { ...world, run, give };
}

test('a workflow starts with JSON, and only a caller with the scope run sees what its event did', async () => {
  const { call, run, give } = await returning();
  expect((await call('GET /v1/workflows')).body).toMatchObject([
    { name: 'returns', inputSchema: { required: ['orderId'] } },
  ]);
  expect(run).toMatchObject({
    status: 'waiting',
    state: { returning: { parcel: 'awaited', photo: 'awaited' } },
  });

  expect((await give({ event: PARCEL }, 'only-signal', '?wait=true')).status).toBe(403);
  expect(await give({ event: PARCEL, id: 'scan' }, 'only-signal')).toMatchObject({ status: 204, body: '' });
  expect((await give({ event: PARCEL, id: 'scan' }, 'only-signal')).status).toBe(204);
  expect((await give({ event: PARCEL })).status).toBe(409);
  expect((await give({ event: PARCEL, defer: true })).status).toBe(200);
  const { body } = await give({ event: PHOTO }, 'only-run', '?wait=true');
  expect(body).toMatchObject({ state: 'refunding', requests: [{ tool: 'refund', input: { usd: 85 } }] });
});

test('a wrong input or event is refused, and changes nothing', async () => {
  const { call, run, give, runtime } = await returning();
  for (const json of [
    { agent: 'returns', input: { orderId: 7 } },
    { agent: 'support', input: {} },
    { agent: 'support' },
  ]) {
    expect((await call('POST /v1/runs', { json })).status).toBe(400);
  }
  for (const json of [
    { event: 'parcel.arrived' },
    { event: { type: 'xstate.done.state.returns.returning' } },
    PARCEL,
  ]) {
    expect((await give(json)).status).toBe(400);
  }
  expect((await runtime.list()).items).toEqual([run]);
});

test("the inspector gets the user's own machine, with its regions and its events", async () => {
  const { send, give, runtime } = await returning();
  await give({ event: PARCEL });
  await runtime.cancel('one');
  const events = (await readFrames(send('GET /v1/runs/one/inspect'))).map(({ data }) => data);
  const { sessionId, definition } = events.find(({ name }) => name === 'returns');
  expect(JSON.parse(definition).states.returning.type).toBe('parallel');
  expect(events.filter((event) => event.sessionId === sessionId).slice(-2)).toMatchObject([
    { type: '@xstate.event', event: PARCEL },
    {
      type: '@xstate.snapshot',
      snapshot: { value: { returning: { parcel: 'received', photo: 'awaited' } }, context: {} },
    },
  ]);
});

test('over AG-UI, a workflow takes JSON, tells its states, and is interrupted by its waits', async () => {
  const world = await service({ runtime: { workflows: [demoWorkflow(join(scratch(), 'ledger'))] } });
  const clientWith = (content) =>
    new HttpAgent({
      url: `${world.url}/v1/agents/returns/agui`,
      headers: { authorization: 'Bearer secret-root' },
      initialMessages: [{ id: 'first', role: 'user', content }],
    });
  const agent = clientWith('{"orderId": "7"}');
  const states = [];
  agent.subscribe({
    onCustomEvent({ event }) {
      if (event.name === 'detent.state.changed') states.push(event.value.state);
    },
  });
  const resume = (payload) =>
    agent.runAgent({
      resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: 'resolved', payload })),
    });

  await agent.runAgent({ runId: 'one' });
  expect(agent.pendingInterrupts).toMatchObject([{ reason: 'detent:waiting' }]);
  for (const event of [PARCEL, PHOTO]) await world.runtime.send('one', event);
  await resume({ wait: true });
  expect(agent.pendingInterrupts).toMatchObject([{ reason: 'tool_call' }]);
  expect((await resume({ approved: true })).result).toMatchObject({ status: 'completed', state: 'refunded' });
  expect(states.filter((state) => typeof state === 'string')).toEqual(['lookingUp', 'refunding', 'refunded']);

  const json = { threadId: 'other', runId: 'two', messages: [{ role: 'user', content: 'Order 7, please' }] };
  expect(await world.call('POST /v1/agents/returns/agui', { json })).toMatchObject({
    status: 400,
    body: { detail: expect.stringContaining('JSON') },
  });
});
