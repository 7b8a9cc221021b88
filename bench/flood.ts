// One tenant starts 5,000 runs on a worker with 8 slots. How many of them begin between the start of another
// tenant's run and its turn?
import { join } from 'node:path';
import { redisStore } from '../actors/stores/redis.ts';
import { sqliteStore } from '../actors/stores/sqlite.ts';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent } from '../index.ts';
import type { StoreKind } from './contenders/detent.ts';
import type { Setup } from './workload.ts';

const FLOOD = 5000;
const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind };

const { promise: released, resolve: release } = Promise.withResolvers<void>();
const begun: boolean[] = [];
const model = scriptedModel(async ({ prompt }) => {
  begun.push(JSON.stringify(prompt).includes('Only one'));
  await released;
  return 'Done.';
});
const runtime = await createRuntime({
  agents: [defineAgent({ name: 'bench', model })],
  store:
    job.store === 'sqlite'
      ? sqliteStore(join(job.folder, 'flood.db'))
      : redisStore(job.redisUrl, { namespace: 'flood' }),
  concurrency: 8,
});

for (let count = 0; count < FLOOD; count++) await runtime.start('bench', 'One of many', { tenant: 'big' });
const { id } = await runtime.start('bench', 'Only one', { tenant: 'small' });
const before = begun.length;
release();
await runtime.wait(id);
await runtime.close();
process.stdout.write(JSON.stringify(begun.indexOf(true) - before));
