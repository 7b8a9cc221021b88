// What reading a run with 50 results of 5 MB costs. `write` makes the run, and each other part is a new process,
// so that the peak of its memory is its own.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { redisStore } from '../actors/stores/redis.ts';
import { sqliteStore } from '../actors/stores/sqlite.ts';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import { createApp } from '../server/index.ts';
import type { StoreKind } from './contenders/detent.ts';
import type { Setup } from './workload.ts';

export type Part = 'write' | 'events' | 'piece' | 'all';

const RESULTS = 50;
const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind; part: Part };

const dump = defineTool({
  name: 'dump',
  description: 'Dump',
  input: { type: 'object' },
  readOnly: true,
  execute: () => randomBytes(3_750_000).toString('base64'),
});
const model = scriptedModel(({ turn }) => (turn < RESULTS ? { calls: [{ tool: 'dump' }] } : 'Done.'));
const runtime = await createRuntime({
  agents: [defineAgent({ name: 'bench', model, tools: [dump], limits: { contextTokens: 1e9 } })],
  store:
    job.store === 'sqlite'
      ? sqliteStore(join(job.folder, 'large.db'))
      : redisStore(job.redisUrl, { namespace: 'large' }),
});
const app = createApp(runtime, { authenticate: () => ({ name: 'bench', scopes: ['read'] }) });

async function download(path: string, leastBytes: number): Promise<void> {
  let bytes = 0;
  for await (const piece of (await app.request(`/v1/runs/large/${path}`)).body!) bytes += piece.length;
  if (bytes < leastBytes) throw new Error(`${path} gave only ${bytes} bytes.`);
}

async function readEvents(): Promise<void> {
  let results = 0;
  for await (const event of runtime.events('large'))
    if (event.type === 'call.ended' && event.output) results++;
  if (results !== RESULTS) throw new Error(`A reader got ${results} results.`);
}

const before = process.memoryUsage().rss;
await {
  write: () => runtime.run('bench', 'Dump it all', { id: 'large' }),
  events: () => Promise.all(Array.from({ length: 10 }, readEvents)),
  piece: () => download('evidence/e25', 5e6),
  all: () => download('evidence', RESULTS * 5e6),
}[job.part]();
await runtime.close();
process.stdout.write(JSON.stringify((process.resourceUsage().maxRSS * 1024 - before) / 1e6));
