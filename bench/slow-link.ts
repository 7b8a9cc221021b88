// How many of these fail over a Redis link of 20 MB/s: an approved call in a session with 30 results of 5 MB, and
// the unrelated runs that are started while it is carried out.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { Transform } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { redisStore } from '../actors/stores/redis.ts';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import type { Setup } from './workload.ts';

const RESULTS = 30;
const UNRELATED = 18;
const BYTES_A_MS = 20_000;
const { redisUrl } = JSON.parse(process.argv[2]!) as Setup;

// One budget for all connections and both directions.
let freeAt = 0;
const throttle = (): Transform =>
  new Transform({
    transform(chunk: Buffer, _, done) {
      freeAt = Math.max(freeAt, performance.now()) + chunk.length / BYTES_A_MS;
      setTimeout(done, freeAt - performance.now(), null, chunk);
    },
  });
const link = createServer((near) => {
  const far = connect(Number(new URL(redisUrl).port), '127.0.0.1');
  near.pipe(throttle()).pipe(far).pipe(throttle()).pipe(near);
  for (const socket of [near, far]) socket.unref().on('error', () => {});
}).unref();
await once(link.listen(0, '127.0.0.1'), 'listening');

const common = { description: 'A tool', input: { type: 'object' } } as const;
const tools = [
  defineTool({
    ...common,
    name: 'dump',
    readOnly: true,
    execute: () => randomBytes(3_750_000).toString('base64'),
  }),
  defineTool({ ...common, name: 'pay', tier: 'high', execute: () => 'Paid.' }),
];
const dumps = { calls: Array.from({ length: RESULTS }, (_, at) => ({ tool: 'dump', input: { at } })) };
const model = scriptedModel([dumps, { calls: [{ tool: 'pay' }] }, 'Done.']);
const runtime = await createRuntime({
  agents: [
    defineAgent({ name: 'large', model, tools, reflect: false, limits: { contextTokens: 1e9 } }),
    defineAgent({ name: 'small', model: scriptedModel(['Done.']) }),
  ],
  store: redisStore(`redis://127.0.0.1:${(link.address() as AddressInfo).port}`, { namespace: 'slow' }),
});

const patience = { signal: AbortSignal.timeout(120_000) };
async function approved(): Promise<boolean> {
  const { id, requests } = await runtime.run('large', 'Dump it all, and pay', patience);
  await runtime.respond(id, requests[0]!.id, { type: 'approve' });
  return (await runtime.wait(id, patience)).receipt[0]?.outcome === 'succeeded';
}
async function unrelated(_: unknown, at: number): Promise<boolean> {
  await sleep(at * 600);
  return (await runtime.run('small', 'Hello', patience)).status === 'completed';
}
const outcomes = await Promise.all(
  [approved(), ...Array.from({ length: UNRELATED }, unrelated)].map((each) => each.catch(() => false)),
);
await runtime.close();
process.stdout.write(JSON.stringify(outcomes.filter((isWell) => !isWell).length));
