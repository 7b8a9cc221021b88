// 500 runs of one model call each, three workers in processes of their own, and a provider that takes 10 calls at
// once. The workers are not told of that limit. Given `baseUrl`, this file is one of them.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { redisStore } from '../actors/stores/redis.ts';
import { sqliteStore } from '../actors/stores/sqlite.ts';
import { createRuntime, defineAgent, languageModel, type Runtime } from '../index.ts';
import { startEndpoint } from '../test/support/endpoint.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import { type Setup, timeMs } from './workload.ts';

export interface Limited {
  failures: number;
  rateLimits: number;
  timeRatio: number;
}

type Job = Setup & { store: StoreKind };
type WorkerJob = Job & { name: string; path: string; baseUrl: string };

const [RUNS, WORKERS, CAPACITY, CALL_MS] = [500, 3, 10, 500];

function open({ store, redisUrl, name, path, baseUrl }: WorkerJob, concurrency?: number): Promise<Runtime> {
  return createRuntime({
    agents: [defineAgent({ name: 'bench', model: languageModel('compatible:bench', { baseUrl }) })],
    store: store === 'sqlite' ? sqliteStore(path) : redisStore(redisUrl, { namespace: name }),
    concurrency,
  });
}

async function work(job: WorkerJob): Promise<void> {
  const runtime = await open(job);
  process.send!('ready');
  await once(process, 'disconnect');
  await runtime.close();
}

async function measure(job: Job): Promise<Limited> {
  let [inFlight, rateLimits] = [0, 0];
  const provider = await startEndpoint(async () => {
    if (inFlight === CAPACITY) {
      rateLimits++;
      return { status: 429, body: { error: { message: 'Too many requests at once.' } } };
    }
    inFlight++;
    await sleep(CALL_MS);
    inFlight--;
    return 'Done.';
  });
  const { name, path } = freshStore(job.store, job);
  const shared = { ...job, name, path, baseUrl: provider.url };
  const client = await open(shared, 0);
  const workers = Array.from({ length: WORKERS }, () => fork(import.meta.filename, [JSON.stringify(shared)]));
  await Promise.all(workers.map((worker) => once(worker, 'message')));

  let failures = 0;
  const ms = await timeMs(async () => {
    const runs = await Promise.all(Array.from({ length: RUNS }, () => client.start('bench', 'Go')));
    for (const { id } of runs) if ((await client.wait(id)).status !== 'completed') failures++;
  });
  for (const worker of workers) worker.disconnect();
  await Promise.all([...workers.map((worker) => once(worker, 'exit')), client.close()]);
  await provider.close();
  return { failures, rateLimits, timeRatio: ms / ((RUNS / CAPACITY) * CALL_MS) };
}

const job = JSON.parse(process.argv[2]!) as Job | WorkerJob;
if ('baseUrl' in job) await work(job);
else process.stdout.write(JSON.stringify(await measure(job)));
