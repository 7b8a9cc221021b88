// On every route that takes a reply, a person is the authenticated caller, whatever the body says.
import { createApp } from 'detent/server';
import { expect, test } from 'vitest';
import { open } from '../kernel/support.ts';
import { newSqliteStore } from '../support/stores.ts';
import { desk, LARGE_NEEDS_TWO, support } from './support.ts';

const ROLES = { u1: ['support'], u2: ['support'], u3: ['support'], u4: [] };
const tokens = Object.entries(ROLES).map(([name, roles]) => ({
  name,
  token: `token-of-${name}`,
  roles,
  scopes: ['run', 'approve'],
}));

/** Each gives a path and a body. `claim` names someone other than the caller. */
const WAYS = {
  HTTP: {
    start: () => ['/v1/runs', { agent: 'clerk', input: 'Refund', sessionId: 's', by: 'u7' }],
    approve: (runId, id, claim) => [`/v1/runs/${runId}/requests/${id}`, claim],
  },
  'AG-UI': {
    start: () => [
      '/v1/agents/clerk/agui',
      { threadId: 's', runId: 'r', messages: [{ id: 'm', role: 'user', content: 'Refund' }] },
    ],
    approve(runId, id, claim) {
      const resume = [{ interruptId: `${runId}/${id}`, status: 'resolved', payload: claim }];
      return ['/v1/agents/clerk/agui', { threadId: 's', runId: 'r', messages: [], resume }];
    },
  },
  useChat: {
    start: () => [
      '/v1/agents/clerk/chat',
      { id: 's', messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Refund' }] }] },
    ],
    approve(runId, id, claim) {
      const parts = [{ state: 'approval-responded', approval: { ...claim, id, approved: true } }];
      return ['/v1/agents/clerk/chat', { id: 's', messages: [{ id: runId, role: 'assistant', parts }] }];
    },
  },
};

test.for(Object.entries(WAYS))('over %s, the callers and their roles make the quorum', async ([, way]) => {
  const { agent, paid } = desk(LARGE_NEEDS_TWO);
  const runtime = await open(newSqliteStore(), [agent]);
  const app = createApp(runtime, { tokens });
  async function post(name: string, [path, body]) {
    const response = await app.request(path, {
      method: 'POST',
      headers: { authorization: `Bearer token-of-${name}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    return response.text();
  }
  await post('u1', way.start());
  const { id, requests } = await runtime.wait((await runtime.list()).items[0].id);
  const approve = (name: string, by: string) => post(name, way.approve(id, requests[0].id, support(by)));

  expect(await approve('u1', 'u8')).toContain('whoever started the run');
  expect(await approve('u4', 'u2')).toContain('needs the role support');
  await approve('u2', 'u5');
  await approve('u2', 'u6');
  expect([(await runtime.get(id)).requests, paid]).toMatchObject([[{ approvals: [{ by: 'u2' }] }], []]);
  await approve('u3', 'u6');
  expect([(await runtime.wait(id)).receipt[0].approvedBy, paid]).toEqual([['u2', 'u3'], [2000]]);
});
