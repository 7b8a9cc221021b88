import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { createRuntime, defineAgent, defineTool } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { Hono } from 'hono';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { SCOPES, silent } from '../server/support.ts';

export const HTML =
  '<img src="https://example.test/a.png" onerror="document.title=1"> ![a](https://example.test/b)';
export const TOKEN = 'root+secret/1=';

const TOKENS = [
  { name: 'root', token: TOKEN, scopes: SCOPES },
  { name: 'reader', token: 'reader-secret', scopes: ['read'] },
];

export function launch(executablePath) {
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** A model that says its replies in order. Where one is a `typing()`, the test types it out. */
function modelOf(replies) {
  const model = scriptedModel(() => replies.shift() ?? 'Done.');
  return {
    ...model,
    doStream: async (options) => (replies[0]?.stream ? replies.shift() : model.doStream(options)),
  };
}

export function typing() {
  let parts;
  const stream = new ReadableStream({ start: (controller) => void (parts = controller) });
  parts.enqueue({ type: 'text-start', id: 'text' });
  return {
    stream,
    type: (delta) => parts.enqueue({ type: 'text-delta', id: 'text', delta }),
    breakOff: () => parts.close(),
    finish() {
      const usage = { inputTokens: { total: 10 }, outputTokens: { total: 5 } };
      parts.enqueue({ type: 'text-end', id: 'text' });
      parts.enqueue({ type: 'finish', finishReason: { unified: 'stop', raw: 'stop' }, usage });
      parts.close();
    },
  };
}

function toolsOf(refunds) {
  const input = z.object({ orderId: z.string() });
  return [
    defineTool({
      name: 'lookup',
      description: 'Look up an order',
      input,
      readOnly: true,
      execute: () => HTML,
    }),
    defineTool({
      name: 'refund',
      description: 'Refund an order',
      input: input.extend({ usd: z.number().positive() }),
      tier: 'high',
      preview: ({ usd }) => `@@ -1,0 +1,1 @@\n+refund of ${usd}`,
      execute: (refund) => `receipt number ${refunds.push(refund)}`,
    }),
    defineTool({
      name: 'ship',
      description: 'Book a courier, who never answers',
      input,
      tier: 'mid',
      timeoutMs: 1,
      execute: (_, { signal }) => once(signal, 'abort').then(() => signal.throwIfAborted()),
    }),
  ];
}

/**
 * A real service, mounted under a path, and a tab for it. The test fails if the tab throws, breaks the content
 * security policy, or asks anything of another origin. Such a request is stopped before it leaves.
 */
export async function openConsole(browser, { replies = [], agent, workflows, tab } = {}) {
  const refunds = [];
  const tools = toolsOf(refunds);
  const support = defineAgent({ name: 'support', model: modelOf(replies), tools, reflect: false, ...agent });
  const runtime = await createRuntime({
    agents: [support],
    workflows,
    store: sqliteStore(':memory:'),
    logger: silent,
  });
  const site = new Hono().route('/agents', createApp(runtime, { tokens: TOKENS, logger: silent }));
  const server = serve({ fetch: site.fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}/agents/`;

  const faults = [];
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...tab });
  context.setDefaultTimeout(20_000);
  await context.route(
    ({ href }) => !href.startsWith(url),
    (route) => {
      faults.push(`A request for ${route.request().url()}`);
      return route.abort();
    },
  );
  context.on('weberror', (event) => faults.push(event.error().message));
  context.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    server.closeAllConnections();
    server.close();
    await runtime.close();
    expect(faults).toEqual([]);
  });

  const page = await context.newPage();
  return {
    runtime,
    refunds,
    server,
    url,
    page,
    visit: async (route, token = TOKEN) => {
      if (page.url() === 'about:blank') await page.goto(`${url}#token=${encodeURIComponent(token)}`);
      await page.goto(`${url}#/${route}`);
    },
    press: (name, role = 'button') => page.getByRole(role, { name, exact: true }).click(),
    /** Polls the text of whatever matches. */
    textOf: (selector) =>
      expect.poll(async () => (await page.locator(selector).allTextContents()).join('\n')),
    litState: () => expect.poll(() => page.locator('.state.active').getAttribute('data-state')),
  };
}
