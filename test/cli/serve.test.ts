import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratch } from '../support/scratch.ts';
import { call, detentJson, launch, linesOf, startServer, withShop } from './command.ts';

describe('with no model and no config', () => {
  test('it serves by default, says how to set a model, and keeps the token out of a pipe', async () => {
    const cwd = scratch();
    const server = launch({ cwd }, ['--port', '0']);
    await server.printed('DETENT_MODEL');
    const file = join(cwd, '.detent/token');
    const url = /http:\/\/127\.0\.0\.1:[1-9]\d*/.exec(server.output.stdout)![0];
    const token = readFileSync(file, 'utf8').trim();
    expect((await fetch(`${url}/v1/runs`)).status).toBe(401);
    expect((await fetch(`${url}/v1/runs`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(
      200,
    );
    expect(statSync(file).mode & 0o777).toBe(0o600);

    const { status, stdout, stderr } = await server.kill('SIGINT');
    expect(status).toBe(0);
    expect(stdout).toContain(file);
    expect(stdout + stderr).not.toContain(token);
    for (const line of stderr.trim().split('\n')) expect(JSON.parse(line)).toHaveProperty('msg');
  });

  test('one demo run waits, across restarts, and its approval pays once', async () => {
    const cwd = scratch();
    const first = await startServer({ cwd });
    await first.kill('SIGTERM');
    const { api, token } = await startServer({ cwd });
    expect(token).toBe(first.token);
    expect(JSON.stringify(await api('/agents'))).toMatch(/"demo".*scripted/);
    expect((await api('/runs?agent=returns')).items).toMatchObject([{ blockedOn: { reason: 'event' } }]);
    const { items } = await api('/requests');
    expect(items).toMatchObject([
      { tool: 'refund', tier: 'high', preview: expect.stringContaining('+1041,49.00') },
    ]);

    const run = await api(`/runs/${items[0].runId}/requests/${items[0].id}`, { type: 'approve' });
    expect(await api(`/runs/${run.id}?wait=true`)).toMatchObject({
      outputKind: 'answer',
      goals: [{ status: 'covered' }],
    });
    expect(linesOf(join(cwd, '.detent/demo-ledger.csv'))).toHaveLength(2);
    const again = await api('/runs?wait=true', {
      agent: 'demo',
      input: 'Refund order 1041',
      sessionId: run.sessionId,
    });
    expect(again).toMatchObject({ outputKind: 'answer', output: expect.stringContaining('Nothing is left') });
  });

  test('the demo agent answers whatever it is asked, and owns up to a rejection', async () => {
    const { api } = await startServer({ cwd: scratch() });
    const ask = (input: string) => api('/runs?wait=true', { agent: 'demo', input });
    expect((await ask('Write me a poem')).output).toContain('I am a script');
    expect((await ask('What is in order 7?')).output).toContain('Order 7 is a desk lamp');
    const { id, requests } = await ask('Refund order 8');
    await api(`/runs/${id}/requests/${requests[0].id}`, { type: 'reject' });
    expect(await api(`/runs/${id}?wait=true`)).toMatchObject({
      outputKind: 'answer',
      output: expect.stringContaining('has not been refunded'),
    });
  });
});

describe('stopping', () => {
  async function inMidRefund() {
    const shop = await withShop([call('refund', { usd: 20 }), 'Done.']);
    writeFileSync(shop.hold, '');
    const server = await startServer(shop);
    const { id, requests } = await server.api('/runs?wait=true', { agent: 'shop', input: 'Refund' });
    await server.api(`/runs/${id}/requests/${requests[0].id}`, { type: 'approve' });
    await expect.poll(shop.ledger).toEqual(['20']);
    void server.kill('SIGTERM');
    await server.printed('Stopping');
    return { shop, server, id };
  }

  test('SIGTERM lets the running tool finish and records its result', async () => {
    const { shop, server, id } = await inMidRefund();
    rmSync(shop.hold);
    expect((await server.ended).status).toBe(0);
    expect((await detentJson(shop, 'show', id)).json.receipt).toMatchObject([{ outcome: 'succeeded' }]);
  });

  test('a second signal exits at once', async () => {
    const { server } = await inMidRefund();
    expect((await server.kill('SIGTERM')).status).toBe(143);
  });
});

test('a server with --concurrency 0 leaves the work to a worker, and --retention clears up', async () => {
  const shop = await withShop(['Hello.']);
  const { api } = await startServer(shop, '--concurrency', '0');
  await api('/runs', { agent: 'shop', input: 'Hi' });
  await launch(shop, ['worker', '--retention', '1s']).printed('"status":"completed"');
  await expect.poll(async () => (await api('/runs')).items).toEqual([]);
});
