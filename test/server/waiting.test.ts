import { expect, test } from 'vitest';
import { approve, service } from './support.ts';
import { SOLO, TEAM } from './team.ts';

const resultRoute = ({ id, receipt: [{ runId = id, callId }] }) =>
  `POST /v1/runs/${runId}/calls/${callId}/result`;

test('a token that can only signal finishes a call, once, and learns nothing of the run', async () => {
  const { call, runtime } = await service(SOLO());
  const run = await runtime.run('support', 'Deploy');
  const give = (json) => call(resultRoute(run), { as: 'only-signal', json });
  for (const json of [{ outptu: 1 }, { output: 1, error: 'Both' }, { applied: false }]) {
    expect((await give(json)).body).toMatchObject({
      status: 400,
      detail: expect.stringContaining('Invalid body'),
    });
  }
  expect(await runtime.get(run.id)).toEqual(run);

  expect(await give({ output: 'live' })).toMatchObject({ status: 204, body: '' });
  expect(await give({ output: 'live' })).toMatchObject({ status: 204 });
  expect(await give({ output: 'down' })).toMatchObject({ status: 409 });
  expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'succeeded', output: 'live' }]);
  const unknown = await call(`POST /v1/runs/${run.id}/calls/call_none/result`, { json: { output: 'live' } });
  expect(unknown.body).toMatchObject({ status: 404, detail: expect.stringContaining('call_none') });
});

test('?until=ended waits through an approval and a suspended call, on each route that waits', async () => {
  const { call, runtime } = await service(TEAM());
  const json = { agent: 'support', input: 'Ship it', id: 'one' };
  const stopped = (await call('POST /v1/runs?until=stopped', { json })).body;
  expect(stopped).toMatchObject({ status: 'waiting', requests: [{ agent: 'releaser' }] });
  const responses = [
    call('POST /v1/runs?until=ended', { json }),
    call('GET /v1/runs/one?wait=true&until=ended'),
    call(`POST /v1/runs/one/requests/${stopped.requests[0].id}?until=ended`, { json: { type: 'approve' } }),
  ];
  await expect
    .poll(() => runtime.get(stopped.requests[0].runId))
    .toMatchObject({ blockedOn: { reason: 'call' } });
  await call(resultRoute(stopped), { json: { output: 'live' } });
  for (const { body } of await Promise.all(responses)) expect(body.output).toBe('All done.');
});

test("?parentId lists a run's children, within the caller's tenant", async () => {
  const { call, runtime } = await service(TEAM());
  const { id } = await runtime.run('support', 'Ship it', { tenant: 'acme' });
  const agentsFor = async (as) =>
    (await call(`GET /v1/runs?parentId=${id}`, { as })).body.items.map(({ agent }) => agent);
  expect((await agentsFor('acme')).sort()).toEqual(['engineer', 'writer']);
  expect(await agentsFor('globex')).toEqual([]);
});

test("metrics count a child's work and its correction once, under its own agent", async () => {
  const { call, runtime } = await service(TEAM());
  const run = await approve(runtime, await runtime.run('support', 'Ship it'));
  await runtime.cancel(run.id);
  await call(resultRoute(run), { json: { output: 'live' } });
  expect((await runtime.get(run.id)).receipt).toMatchObject([{ outcome: 'succeeded' }]);
  const lines = (await call('GET /metrics')).body.split('\n');
  expect(
    lines.filter((line) => /^detent_(corrections|tool_calls_suspended|requests_opened).* [^0]$/.test(line)),
  ).toEqual([
    'detent_tool_calls_suspended_total{agent="releaser"} 1',
    'detent_corrections_total{agent="releaser"} 1',
    'detent_requests_opened_total{agent="releaser",type="approval"} 1',
  ]);
  expect(lines).toContain('detent_requests_opened_total{agent="releaser",type="unknown_outcome"} 0');
});
