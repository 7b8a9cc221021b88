import { describe, expect, test } from 'vitest';
import { redisServer } from '../support/redis.ts';
import { porter } from './fixtures/porter.ts';
import { ENDLESS_LEASE_MS, newSite, noSweep, onlyOwnRuns, startMany, statusesOnceStopped } from './site.ts';

const noJobs = () => ({ remind() {} });

describe.skipIf(!redisServer)('getting a run to a worker', () => {
  test('a client runs nothing, and says that the run waits for a worker', async () => {
    const site = await newSite();
    const client = await site.client();

    const { id } = await client.start('porter', 'carry');
    await client.close();

    const run = await (await site.client()).get(id);
    expect(run).toMatchObject({
      status: 'running',
      blockedOn: { reason: 'worker' },
      usage: { modelCalls: 0 },
    });
    expect(site.ledger.lines()).toEqual([]);
    expect(await (await site.runtime()).wait(id)).toMatchObject({ status: 'completed' });
  });

  test('BullMQ alone brings a worker to a new run, and back after an approval', async () => {
    const site = await newSite();
    await site.runtime({ store: site.storeWith(noSweep) });
    const client = await site.client();

    const { id, requests } = await client.run('porter', 'lift');
    await client.respond(id, requests[0]!.id, { type: 'approve' });

    expect(await client.wait(id)).toMatchObject({ status: 'completed', receipt: [{ outcome: 'succeeded' }] });
  });

  test('BullMQ alone fires a near deadline, though the worker that set it has gone', async () => {
    const site = await newSite();
    const agents = [porter(site.ledger.path, { approvalTtlMs: 1500 })];
    const first = await site.runtime({ agents, store: site.storeWith(onlyOwnRuns) });
    const { id, status } = await first.run('porter', 'lift');
    await first.close();

    const second = await site.runtime({ agents, store: site.storeWith(noSweep) });

    expect(status).toBe('waiting');
    await expect
      .poll(() => second.get(id))
      .toMatchObject({ status: 'completed', receipt: [{ outcome: 'expired' }] });
  });

  test('the sweep alone finds a run and a deadline whose jobs were lost', async () => {
    const site = await newSite();
    const agents = [porter(site.ledger.path, { approvalTtlMs: 200 })];
    await site.runtime({ agents, store: site.storeWith(noJobs) });
    const client = await site.client({ store: site.storeWith(noJobs) });

    const { id } = await client.start('porter', 'lift');

    await expect
      .poll(() => client.get(id))
      .toMatchObject({ status: 'completed', receipt: [{ outcome: 'expired' }] });
  });

  test('a worker takes only the agents that it knows', async () => {
    const site = await newSite();
    const stranger = porter(site.ledger.path, { name: 'stranger' });
    const client = await site.client({ agents: [porter(site.ledger.path), stranger] });
    const { id } = await client.start('stranger', 'carry');

    await site.runtime();
    await client.run('porter', 'fetch');
    const sweptUp = await site.client({ store: site.storeWith(noJobs) });
    await sweptUp.run('porter', 'fetch');

    expect(await client.get(id)).toMatchObject({ blockedOn: { reason: 'worker' }, usage: { modelCalls: 0 } });
    await site.runtime({ agents: [stranger], store: site.storeWith(noSweep) });
    expect(await client.wait(id)).toMatchObject({ status: 'completed' });
  });

  test('a backlog drains, and never more than `concurrency` at once', async () => {
    const site = await newSite();
    site.hold();
    await site.runtime({ concurrency: 3 });
    const client = await site.client();

    const runs = await startMany(client, 40, 'carry');
    await site.toolsBegun(3);
    site.release();

    expect(await statusesOnceStopped(client, runs)).toEqual(runs.map(() => 'completed'));
    let running = 0;
    const atOnce = site.ledger.lines().map((line) => (running += line === 'began' ? 1 : -1));
    expect(atOnce).toHaveLength(80);
    expect(Math.max(...atOnce)).toBe(3);
  });

  test('retention deletes a finished session, and keeps one that waits', async () => {
    const site = await newSite();
    const client = await site.client();
    const keeper = await site.runtime();
    const waiting = await client.run('porter', 'lift');
    const finished = await client.run('porter', 'carry');
    await keeper.close();

    await site.runtime({ retentionMs: 1 });

    await expect.poll(async () => (await client.list()).items).toMatchObject([{ id: waiting.id }]);
    await expect(client.sessions.get(finished.sessionId)).rejects.toMatchObject({ code: 'not_found' });
  });

  test('after a restart of Redis, jobs and signals arrive again', async () => {
    const site = await newSite();
    await site.runtime({ store: site.storeWith(noSweep), leaseMs: ENDLESS_LEASE_MS });
    const client = await site.client();
    await client.run('porter', 'no tool');

    await site.redis.restart();
    await expect.poll(() => client.diagnostics.health()).toMatchObject({ ok: true });
    site.hold();
    const { id } = await client.start('porter', 'carry');
    await site.toolsBegun(1);
    await client.cancel(id);

    expect(await client.wait(id)).toMatchObject({ status: 'cancelled' });
  });
});
