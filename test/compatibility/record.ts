// Records the fixtures of the present format. Run it once, when a format is new: released ones never change.
//   node --conditions=detent-source test/compatibility/record.ts
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, type Store } from 'detent';
import { redisStore } from 'detent/redis';
import { sqliteStore } from 'detent/sqlite';
import { Redis } from 'ioredis';
import { FORMAT } from '../../actors/stores/format.ts';
import { startRedis } from '../support/redis.ts';
import { clerk, NAMESPACE } from './stored-runs.ts';
import { recordWaits, waits } from './stored-waits.ts';

async function record(store: Store) {
  const { agents, workflows } = waits();
  const runtime = await createRuntime({ agents: [clerk(true), ...agents], workflows, store });
  await recordWaits(runtime);
  const optionsOf = (id: string) => ({ id, sessionId: id, tenant: 'north', context: { plan: 'team' } });
  await runtime.setGuardrails('clerk', { budget: { amounts: { usd: 500 } } });
  for (const id of ['approval', 'unknown', 'paused', 'compacted'])
    await runtime.run('clerk', `Task: ${id}`, optionsOf(id));
  await runtime.pause('paused');
  await runtime.start('clerk', 'Task: queued', { id: 'queued', sessionId: 'approval' });
  await runtime.start('clerk', 'Task: retry', optionsOf('retry'));
  while (!(await runtime.get('retry')).blockedOn) await sleep(10);
  const seen = {
    at: Date.now(),
    runs: (await runtime.list({ agent: 'clerk' })).items,
    waits: (await runtime.list({ label: 'customer:c8' })).items,
    evidence: await runtime.evidence('compacted'),
  };
  await runtime.close();
  return seen;
}

const folder = join(import.meta.dirname, `format-${FORMAT}`);
// It fails if the folder exists.
mkdirSync(folder);
const save = (name: string, value: unknown) =>
  writeFileSync(join(folder, name), `${JSON.stringify(value, null, 1)}\n`);

save('sqlite.seen.json', await record(sqliteStore(join(folder, 'sqlite.db'))));

const server = await startRedis();
try {
  save('redis.seen.json', await record(redisStore(server.url, { namespace: NAMESPACE })));
  const redis = new Redis(server.url);
  // BullMQ's keys are hints, so a store has to open without them.
  const keys = (await redis.keys('*')).filter((key) => !key.includes(':bull:')).sort();
  const dumps = await Promise.all(
    keys.map(async (key) => [key, (await redis.dumpBuffer(key)).toString('base64')]),
  );
  save('redis.dump.json', Object.fromEntries(dumps));
  redis.disconnect();
} finally {
  await server.stop();
}
