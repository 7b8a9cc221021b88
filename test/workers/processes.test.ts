import { describe, expect, test } from 'vitest';
import { redisServer } from '../support/redis.ts';
import { ENDLESS_LEASE_MS, newSite, startMany, statusesOnceStopped } from './site.ts';

const ENDLESS_LEASE = ['--lease-ms', String(ENDLESS_LEASE_MS)];

describe.skipIf(!redisServer)('worker processes', () => {
  test('after kill -9, another carries the runs on within the lease plus 5 s', async () => {
    const leaseMs = 3000;
    const site = await newSite();
    const client = await site.client();
    const doomed = await site.workerProcess('--lease-ms', String(leaseMs));
    site.hold();
    const reads = await startMany(client, 10, 'fetch');
    const write = await client.start('porter', 'carry');
    await site.toolsBegun(11);
    await site.workerProcess();

    const killedAt = Date.now();
    await doomed.kill('SIGKILL');
    await site.toolsBegun(21);
    const inDoubt = await client.wait(write.id);
    const tookMs = Date.now() - killedAt;
    site.release();

    expect(tookMs).toBeLessThan(leaseMs + 5000);
    expect(inDoubt.requests).toMatchObject([{ type: 'unknown_outcome' }]);
    expect(await statusesOnceStopped(client, reads)).toEqual(reads.map(() => 'completed'));
    await site.toolsBegun(21);
  });

  test('a cancel reaches a tool in another process by a signal, with no renewal to tell of it', async () => {
    const site = await newSite();
    const client = await site.client();
    await site.workerProcess(...ENDLESS_LEASE);
    site.hold();
    const { id } = await client.start('porter', 'carry');
    await site.toolsBegun(1);

    await client.cancel(id);

    expect(await client.wait(id)).toMatchObject({ status: 'cancelled', receipt: [{ outcome: 'unknown' }] });
    expect(site.ledger.lines()[1]).toMatch(/^aborted/);
  });

  test('a reader in another process gets the live deltas', async () => {
    const site = await newSite();
    const client = await site.client();
    await site.workerProcess();
    const { id } = await client.run('porter', 'lift');
    let streamed = '';

    for await (const event of client.events(id)) {
      if (event.type === 'request.opened') await client.respond(id, event.requestId, { type: 'approve' });
      if (event.type === 'text.delta') streamed += event.text;
    }

    expect(streamed).toBe('Done.');
  });

  test('on SIGTERM a worker finishes its tool, takes nothing new, and hands its runs over', async () => {
    const site = await newSite();
    const client = await site.client();
    const worker = await site.workerProcess(...ENDLESS_LEASE);
    site.hold();
    const begun = await client.start('porter', 'carry');
    await site.toolsBegun(1);

    const ended = worker.kill('SIGTERM');
    await worker.printed('Stopping');
    const later = await client.start('porter', 'carry');
    site.release();

    expect(await ended).toMatchObject({ status: 0 });
    expect(site.ledger.lines()).toEqual(['began', 'ended']);
    expect(await client.get(begun.id)).toMatchObject({
      status: 'running',
      receipt: [{ outcome: 'succeeded' }],
    });
    await site.runtime();
    expect(await statusesOnceStopped(client, [begun, later])).toEqual(['completed', 'completed']);
    await site.toolsBegun(2);
  });

  test('a worker outlives a restart of Redis, with a result that came meanwhile', async () => {
    const site = await newSite();
    const client = await site.client();
    const worker = await site.workerProcess();
    site.hold();
    const { id } = await client.start('porter', 'carry');
    await site.toolsBegun(1);

    await site.redis.kill();
    site.release();
    await worker.printed('A session waits for the store.');
    await worker.printed('The store cannot be swept.');
    await site.redis.restart();
    await expect.poll(() => client.diagnostics.health()).toMatchObject({ ok: true });

    await expect
      .poll(() => client.get(id))
      .toMatchObject({ status: 'completed', receipt: [{ outcome: 'succeeded' }] });
    expect(await client.run('porter', 'fetch')).toMatchObject({ status: 'completed' });
    const { status, stderr } = await worker.kill('SIGTERM');
    expect(status).toBe(0);
    const isRoutine = (line: string) => /^\{"level":[34]0,/.test(line);
    expect(
      stderr
        .trim()
        .split('\n')
        .filter((line) => !isRoutine(line)),
    ).toEqual([]);
  });
});
