import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { redisStore } from 'detent/redis';
import { sqliteStore } from 'detent/sqlite';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { redisServer, startRedis } from '../support/redis.ts';
import { scratch } from '../support/scratch.ts';
import { clerk, NAMESPACE, PAGES } from './stored-runs.ts';
import { DAY_MS, LONG_MAIL, PDF, waits } from './stored-waits.ts';

const read = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));

const KINDS = redisServer ? (['sqlite', 'redis'] as const) : (['sqlite'] as const);

const RESTORE = {
  sqlite(folder: string) {
    const path = join(scratch(), 'copy.db');
    copyFileSync(join(folder, 'sqlite.db'), path);
    return Promise.resolve(sqliteStore(path));
  },
  async redis(folder: string) {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const redis = new Redis(server.url);
    for (const [key, dump] of Object.entries<string>(read(folder, 'redis.dump.json'))) {
      await redis.restore(key, 0, Buffer.from(dump, 'base64'));
    }
    redis.disconnect();
    return redisStore(server.url, { namespace: NAMESPACE });
  },
};

describe.for(readdirSync(import.meta.dirname).filter((name) => /^format-\d+$/.test(name)))(
  'what was stored in %s',
  (format) => {
    const folder = join(import.meta.dirname, format);

    test.for(KINDS)('opens whole on %s, and finishes', async (kind) => {
      const seen = read(folder, `${kind}.seen.json`);
      const acted: string[] = [];
      let now = seen.at;
      const runtime = await createRuntimeIn(
        { ...realEnvironment, now: () => now },
        { agents: [clerk(false, acted)], store: await RESTORE[kind](folder) },
      );
      onTestFinished(() => runtime.close());

      const { items } = await runtime.list({ agent: 'clerk' });
      expect(items).toMatchObject(seen.runs);
      expect(
        Object.fromEntries(items.map((run) => [run.id, run.blockedOn?.reason ?? run.requests[0].type])),
      ).toEqual({
        approval: 'approval',
        unknown: 'unknown_outcome',
        paused: 'approval',
        compacted: 'approval',
        queued: 'session',
        retry: 'retry',
      });
      expect(await runtime.evidence('compacted')).toMatchObject(seen.evidence);
      expect(seen.evidence).toHaveLength(PAGES);
      expect(await runtime.sessions.get('paused')).toMatchObject({
        tenant: 'north',
        context: { plan: 'team' },
      });
      expect(await runtime.guardrails('clerk', { tenant: 'north' })).toMatchObject({
        budget: { amounts: { usd: 500 } },
        used: { actions: 1, amounts: { usd: 20 } },
      });

      for (const { id, runId, type } of (await runtime.requests({ agent: 'clerk' })).items) {
        await runtime.respond(
          runId,
          id,
          type === 'approval' ? { type: 'approve' } : { type: 'resolve', outcome: 'applied' },
        );
      }
      await runtime.resume('paused');
      now += 60_000;
      for (const { id } of items)
        expect(await runtime.wait(id)).toMatchObject({ status: 'completed', output: `Finished ${id}.` });
      expect(acted.sort()).toEqual(['refund approval', 'refund compacted', 'refund paused']);
      expect((await Array.fromAsync(runtime.events('compacted'))).map(({ type }) => type)).toContain(
        'compacted',
      );

      const fork = await runtime.sessions.fork('compacted');
      expect((await runtime.sessions.export(fork.id)).messages).toEqual(
        await runtime.sessions.messages('compacted'),
      );
    });

    test.for(format === 'format-1' ? [] : KINDS)('goes on waiting for the world on %s', async (kind) => {
      const seen = read(folder, `${kind}.seen.json`);
      const acted: string[] = [];
      let now = seen.at;
      const runtime = await createRuntimeIn(
        { ...realEnvironment, now: () => now },
        { ...waits(acted), store: await RESTORE[kind](folder) },
      );
      onTestFinished(() => runtime.close());
      const ended = (id: string) => runtime.wait(id, { until: 'ended' });
      expect((await runtime.list({ label: 'customer:c8' })).items).toMatchObject(seen.waits);

      const [child] = (await runtime.list({ parentId: 'lead' })).items;
      await runtime.finishCall(child.id, child.receipt[0].callId, { output: 'Live' });
      expect((await ended('lead')).receipt).toMatchObject([{ tool: 'deploy', outcome: 'succeeded' }]);

      expect(await runtime.evidence('reader')).toMatchObject([{ output: LONG_MAIL }]);
      const [{ files }] = await runtime.sessions.messages('fork');
      expect(Buffer.from((await runtime.sessions.file('fork', files[0].id)).data)).toEqual(PDF);
      for (const sessionId of ['reader', 'fork']) {
        const { requests } = await runtime.run('reader', 'Do as it says', { sessionId });
        expect(requests).toMatchObject([{ tool: 'send', reason: expect.stringContaining('untrusted') }]);
      }

      now += 2 * DAY_MS;
      expect((await ended('order')).object).toEqual({ year: 2026, usd: 20 });
      const [request] = (await runtime.get('payer')).requests;
      await runtime.respond('payer', request.id, { type: 'approve', by: 'u3', roles: ['finance'] });
      expect((await ended('payer')).receipt).toMatchObject([{ approvedBy: ['u2', 'u3'] }]);
      expect(acted).toEqual(['ship', 'pay']);
    });
  },
);
