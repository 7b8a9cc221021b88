// A deploy that ends in a webhook. The runtime that started it has gone by then, and another takes the result.
// The model is scripted, and a few lines stand in for the build service.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

const build = z.object({ runId: z.string(), callId: z.string(), ref: z.string() });
const builds: z.infer<typeof build>[] = [];

const deploy = defineTool({
  name: 'deploy',
  description: 'Deploy a git ref',
  input: z.object({ ref: z.string() }),
  tier: 'mid',
  execute({ ref }, { runId, callId, suspend }) {
    builds.push({ runId, callId, ref });
    return suspend({ timeoutMs: 3_600_000, note: `Building ${ref}` });
  },
});

const ops = defineAgent({
  name: 'ops',
  tools: [deploy],
  reflect: false,
  model: scriptedModel([{ calls: [{ tool: 'deploy', input: { ref: 'v2' } }] }, 'v2 is live.']),
});
const options = { agents: [ops], store: sqliteStore(':memory:') };

const first = await createRuntime(options);
const { id, status, blockedOn } = await first.run('ops', 'Deploy v2');
console.log(`The run is ${status}: ${blockedOn?.detail}.`);
await first.close();

const second = await createRuntime(options);
// A real receiver also checks the sender's signature.
const receiver = createServer((request, response) => {
  json(request)
    .then((body) => build.parse(body))
    .then(({ runId, callId, ref }) => second.finishCall(runId, callId, { output: { live: ref } }))
    .then(
      () => response.writeHead(204).end(),
      () => response.writeHead(400).end(),
    );
}).listen(0, '127.0.0.1');
await once(receiver, 'listening');

// Webhooks are delivered at least once, so this one comes twice.
const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
for (const delivery of [1, 2]) {
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(builds[0]) });
  console.log(`Delivery ${delivery}: ${response.status}`);
}

const run = await second.wait(id, { until: 'ended' });
receiver.close();
await second.close();
console.log(run.output);
console.log(`deploy: ${run.receipt[0]?.outcome}. Builds started: ${builds.length}`);
