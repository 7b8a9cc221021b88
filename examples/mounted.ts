// Detent's API and console under /agents of your own Hono app, behind your own sign-in. The model is scripted.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { createRuntime, defineAgent, defineTool, type Run } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { Hono } from 'hono';
import { z } from 'zod';

const subscription = defineTool({
  name: 'subscription',
  description: "Look up the customer's subscription",
  input: z.object({}),
  readOnly: true,
  execute: (_input, { tenant }) => `${tenant} is on the Team plan`,
});
const model = scriptedModel([{ calls: [{ tool: 'subscription' }] }, 'You are on the Team plan.']);
const billing = defineAgent({ name: 'billing', model, tools: [subscription] });
const runtime = await createRuntime({ agents: [billing], store: sqliteStore(':memory:') });

/** Stands in for your own sign-in: each bearer key belongs to one tenant. */
const keys = { north: `Bearer ${randomUUID()}`, south: `Bearer ${randomUUID()}` };
const tenants = new Map(Object.entries(keys).map(([tenant, key]) => [key, tenant]));

const app = new Hono();
app.get('/', (c) => c.text('Your own app'));
app.route(
  '/agents',
  createApp(runtime, {
    authenticate(request) {
      const tenant = tenants.get(request.headers.get('authorization') ?? '');
      return tenant === undefined ? undefined : { name: tenant, tenant, scopes: ['read', 'run'] };
    },
  }),
);

const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 });
await once(server, 'listening');
const runs = `http://127.0.0.1:${(server.address() as AddressInfo).port}/agents/v1/runs`;

const started = await fetch(`${runs}?wait=true`, {
  method: 'POST',
  headers: { authorization: keys.north, 'content-type': 'application/json' },
  body: JSON.stringify({ agent: 'billing', input: 'Which plan are we on?' }),
});
const run = (await started.json()) as Run;
console.log(`${run.tenant} asks, and hears: ${run.output}`);

const pried = await fetch(`${runs}/${run.id}`, { headers: { authorization: keys.south } });
console.log(`south asks for that run, and gets ${pried.status}.`);

server.close();
await runtime.close();
