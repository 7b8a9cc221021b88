// What runs that wait, for approval or for a call's result, cost the worker that made them. Run with --expose-gc.
import { setTimeout as sleep } from 'node:timers/promises';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import { median, type Setup, timeMs } from './workload.ts';

export interface Waiting {
  heapGrowthMb: number;
  idleCpuPercent: number;
  /** The slowest of five searches for a word that every request has. */
  searchMs: number;
  few: { listMs: number; answerMs: number };
  many: { listMs: number; answerMs: number };
}

const IDLE_MS = 10_000;
const job = JSON.parse(process.argv[2]!) as Setup & {
  store: StoreKind;
  waitsFor: 'approval' | 'result';
  count: number;
};
const isSuspended = job.waitsFor === 'result';

const refund = defineTool({
  name: 'refund',
  description: 'Refund',
  input: { type: 'object' },
  tier: isSuspended ? 'mid' : 'high',
  execute: (_input, { suspend }) => (isSuspended ? suspend() : 'ok'),
});
const model = scriptedModel(({ turn }) => (turn === 0 ? { calls: [{ tool: 'refund' }] } : 'Done.'));
const agent = defineAgent({
  name: 'bench',
  model,
  tools: [refund],
  reflect: false,
  budget: { actions: 1e9 },
});
const runtime = await createRuntime({ agents: [agent], store: freshStore(job.store, job).store });

async function addWaiting(count: number): Promise<void> {
  for (let made = 0; made < count; made += 100) {
    await Promise.all(
      Array.from({ length: Math.min(100, count - made) }, () => runtime.run('bench', 'Refund it')),
    );
  }
}

async function heapMb(): Promise<number> {
  await sleep(1500);
  gc!();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

/** Each run that is answered is replaced, so the number that wait stays the same. */
async function latencies(): Promise<Waiting['few']> {
  const [lists, answers]: [number[], number[]] = [[], []];
  for (let round = 0; round < 200; round++) {
    lists.push(await timeMs(() => runtime.requests()));
    const [{ id, requests, receipt }] = (await runtime.list({ status: 'waiting', limit: 1 })).items;
    const answer = (): Promise<unknown> =>
      isSuspended
        ? runtime.finishCall(id, receipt[0].callId, { output: 'ok' })
        : runtime.respond(id, requests[0].id, { type: 'approve' });
    answers.push(await timeMs(answer));
    await runtime.wait(id);
    await addWaiting(1);
  }
  return { listMs: median(lists), answerMs: median(answers) };
}

const emptyMb = await heapMb();
await addWaiting(100);
// The first round only warms up, or the JIT would flatter the second figure.
await latencies();
await latencies();
const few = await latencies();
await addWaiting(job.count - 100);
const heapGrowthMb = (await heapMb()) - emptyMb;
const many = await latencies();
const searches: number[] = [];
while (searches.length < 5) searches.push(await timeMs(() => runtime.requests({ search: 'refund it' })));

await heapMb();
const before = process.cpuUsage();
await sleep(IDLE_MS);
const { user, system } = process.cpuUsage(before);
await runtime.close();
process.stdout.write(
  JSON.stringify({
    heapGrowthMb,
    idleCpuPercent: (user + system) / 10 / IDLE_MS,
    searchMs: Math.max(...searches),
    few,
    many,
  } satisfies Waiting),
);
