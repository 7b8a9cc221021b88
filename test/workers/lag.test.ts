import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { redisServer } from '../support/redis.ts';
import { ENDLESS_LEASE_MS, newSite, onlyOwnRuns } from './site.ts';

const noSignals = () => ({ subscribe: async () => () => {} });

describe.skipIf(!redisServer)('a worker that is behind the store', () => {
  test('judges a command by what another process has stored', async () => {
    const site = await newSite();
    const worker = await site.runtime({ store: site.storeWith(noSignals), leaseMs: ENDLESS_LEASE_MS });
    site.hold();
    const { id } = await worker.start('porter', 'carry');
    await site.toolsBegun(1);

    await (await site.client()).pause(id);
    await worker.resume(id);
    site.release();

    expect(await worker.wait(id)).toMatchObject({ status: 'completed' });
  });

  test('notices a cancel at its next heartbeat when the signal is lost', async () => {
    const site = await newSite();
    await site.runtime({ store: site.storeWith(noSignals) });
    const client = await site.client();
    site.hold();
    const { id } = await client.start('porter', 'carry');
    await site.toolsBegun(1);

    await client.cancel(id);

    await expect.poll(site.ledger.lines).toEqual(['began', expect.stringContaining('aborted')]);
  });

  test('starts no tool on the word of a lease renewal that it heard after a freeze', async () => {
    const leaseMs = 1000;
    const site = await newSite();
    const thaw = Promise.withResolvers<void>();
    let phase: 'working' | 'intent stored' | 'checking' | 'frozen' = 'working';
    const store = site.storeWith((real) => ({
      ...onlyOwnRuns(),
      async commit(commit) {
        const result = await real.commit(commit);
        if (!commit.sync) return result;
        // Late enough that the worker checks its lease before it starts the tool.
        await sleep(leaseMs * 0.6);
        phase = 'intent stored';
        return result;
      },
      async session(id) {
        const session = await real.session(id);
        if (phase === 'intent stored') phase = 'checking';
        return session;
      },
      async renew(...args) {
        if (phase !== 'checking') return thaw.promise.then(() => real.renew(...args));
        phase = 'frozen';
        const [version] = await Promise.all([real.renew(...args), thaw.promise]);
        return version;
      },
    }));
    const sleeper = await site.runtime({ store, leaseMs });
    onTestFinished(() => thaw.resolve());
    const { id } = await sleeper.start('porter', 'carry');
    await expect.poll(() => phase).toBe('frozen');
    const heir = await site.runtime();
    await heir.wait(id);
    await heir.cancel(id);

    thaw.resolve();
    await sleeper.close();

    expect(site.ledger.lines()).toEqual([]);
    expect(await heir.get(id)).toMatchObject({ status: 'cancelled', receipt: [{ outcome: 'failed' }] });
  });
});
