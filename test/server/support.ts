import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { createRuntime, defineAgent, definePlugin, defineTool } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { onTestFinished } from 'vitest';
import { z } from 'zod';

export const SCOPES = ['read', 'run', 'approve', 'signal', 'admin'];

/** Each token's secret is its name after `secret-`. */
export const TOKENS = [
  { name: 'root', scopes: SCOPES },
  { name: 'acme', scopes: SCOPES, tenant: 'acme' },
  { name: 'globex', scopes: SCOPES, tenant: 'globex' },
  { name: 'no-run-or-signal', scopes: ['read', 'approve', 'admin'] },
  ...SCOPES.map((scope) => ({ name: `only-${scope}`, scopes: [scope] })),
  ...SCOPES.map((scope) => ({ name: `no-${scope}`, scopes: SCOPES.filter((other) => other !== scope) })),
].map((token) => ({ ...token, token: `secret-${token.name}` }));

export const refundCall = (orderId = '7', usd = 20) => ({ tool: 'refund', input: { orderId, usd } });
export const lookupCall = (orderId = '7') => ({ tool: 'lookup', input: { orderId } });

export const silent = { info() {}, warn() {}, error() {} };

export function recordingLogger() {
  const lines = [];
  const at = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, info: at('info'), warn: at('warn'), error: at('error') };
}

/** A runtime whose agent looks up an order, asks to refund it, and answers. `refunds` is what really ran. */
export async function shop({ script, agent, runtime: options } = {}) {
  const refunds = [];
  const lookup = defineTool({
    name: 'lookup',
    description: 'Look up an order',
    input: z.object({ orderId: z.string() }),
    readOnly: true,
    execute: ({ orderId }) => ({ orderId, state: 'damaged in transit' }),
  });
  const refund = defineTool({
    name: 'refund',
    description: 'Refund an order',
    input: z.object({ orderId: z.string(), usd: z.number().positive() }),
    tier: 'high',
    execute: (input) => `receipt number ${refunds.push(input)}`,
  });
  const support = defineAgent({
    name: 'support',
    model: scriptedModel(script ?? [{ calls: [lookupCall()] }, { calls: [refundCall()] }, 'All settled.']),
    tools: [lookup, refund],
    plugins: [definePlugin({ name: 'audit', setup() {} })],
    reflect: false,
    ...agent,
  });
  const store = sqliteStore(':memory:');
  const runtime = await createRuntime({ agents: [support], store, logger: silent, ...options });
  onTestFinished(() => runtime.close());
  return { runtime, refunds };
}

/** Serves an app on a free loopback port until the test ends. */
export async function listen(app) {
  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Sends `'POST /v1/runs'` as the token of that name. `json` is a value to send, and `body` is raw. */
export function clientOf(url) {
  function send(route, { as = 'root', json, body = JSON.stringify(json), headers, ...init } = {}) {
    const [method, path] = route.split(' ');
    const authorization = as && { authorization: `Bearer secret-${as}` };
    const type = body !== undefined && { 'content-type': 'application/json' };
    return fetch(url + path, { method, body, headers: { ...authorization, ...type, ...headers }, ...init });
  }
  async function call(route, options) {
    const response = await send(route, options);
    const text = await response.text();
    const isJson = /json/.test(response.headers.get('content-type') ?? '') && text !== '';
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }
  return { url, send, call };
}

export async function service({ app: options, ...rest } = {}) {
  const { runtime, refunds } = await shop(rest);
  const logger = recordingLogger();
  const app = createApp(runtime, { tokens: TOKENS, logger, ...options });
  return { runtime, refunds, app, log: logger.lines, ...clientOf(await listen(app)) };
}

export async function* framesOf(response) {
  const frames = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  for await (const frame of frames) yield { ...frame, data: JSON.parse(frame.data) };
}

/** Reads up to the first frame that fits, or to the end, and hangs up. */
export async function readFrames(response, isLast = () => false) {
  const frames = [];
  for await (const frame of framesOf(await response)) {
    frames.push(frame);
    if (isLast(frame)) break;
  }
  return frames;
}

export async function approve(runtime, run) {
  await runtime.respond(run.id, run.requests[0].id, { type: 'approve' });
  return runtime.wait(run.id);
}

/** A script that says nothing until the test lets it. */
export function heldScript(reply = 'At last.') {
  const asked = Promise.withResolvers();
  const allowed = Promise.withResolvers();
  const script = () => {
    asked.resolve();
    return allowed.promise;
  };
  return { script, asked: asked.promise, release: () => allowed.resolve(reply) };
}
