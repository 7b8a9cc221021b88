// How long a cancel from another runtime takes, with 1,000 steps of history and a model that takes 20 ms.
import { setTimeout as sleep } from 'node:timers/promises';
import { redisStore } from '../actors/stores/redis.ts';
import { sqliteStore } from '../actors/stores/sqlite.ts';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import { type Setup, timeMs } from './workload.ts';

const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind };
const isLong = Promise.withResolvers<void>();
let steps = 0;

const count = defineTool({
  name: 'count',
  description: 'Count',
  input: { type: 'object' },
  readOnly: true,
  execute: () => ++steps,
});
const model = scriptedModel(async () => {
  if (steps >= 1000) isLong.resolve(await sleep(20));
  return { calls: [{ tool: 'count' }] };
});
const agents = [
  defineAgent({ name: 'bench', model, tools: [count], limits: { steps: 1e6, contextTokens: 1e9 } }),
];
const { name, path, store } = freshStore(job.store, job);
const worker = await createRuntime({ agents, store });
const other = job.store === 'sqlite' ? sqliteStore(path) : redisStore(job.redisUrl, { namespace: name });
const client = await createRuntime({ agents, store: other, concurrency: 0 });

const { id } = await worker.start('bench', 'Count');
await isLong.promise;
const ms = await timeMs(() => client.cancel(id));
if ((await client.get(id)).status !== 'cancelled') throw new Error('The cancel did not land.');
await Promise.all([worker.close(), client.close()]);
process.stdout.write(JSON.stringify(ms));
