import { once } from 'node:events';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { createRuntime, defineAgent, defineTool } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { Hono } from 'hono';
import { chromium } from 'playwright-core';
import { build } from 'vite';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { refundCall, SCOPES, silent } from '../server/support.ts';

export const HTML =
  '<img src="https://example.test/a.png" onerror="document.title=1"> ![a](https://example.test/b)';
export const TOKEN = 'root+secret/1=';

const TOKENS = [
  { name: 'root', token: TOKEN, scopes: SCOPES },
  { name: 'reader', token: 'reader-secret', scopes: ['read'] },
  { name: 'ann', token: 'ann-secret', scopes: SCOPES, roles: ['support'] },
  { name: 'bo', token: 'bo-secret', scopes: ['read', 'approve'], roles: ['support'] },
];

export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

let browser;

/** Builds the console, and starts the one browser that all its tests share. Gives what closes it. */
export async function launch(executablePath) {
  // Other suites serve the same folder meanwhile, so it is written over and not emptied.
  const root = join(import.meta.dirname, '../../server/console');
  await build({ root, logLevel: 'error', build: { emptyOutDir: false } });
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  return () => browser.close();
}

export const refund = (orderId, usd) => ({ calls: [refundCall(orderId, usd)] });

/** A model that says its replies in order. Where one is a `typing()`, the test types it out. */
export function modelOf(replies) {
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

function toolsOf(refunds, approval) {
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
      approval,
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

/** A real service, mounted under a path, and a tab for it. */
export async function openConsole({ replies = [], agent, approval, tab, pane, token, ...options } = {}) {
  const refunds = [];
  const tools = toolsOf(refunds, approval);
  const support = defineAgent({ name: 'support', model: modelOf(replies), tools, reflect: false, ...agent });
  const runtime = await createRuntime({
    agents: [support],
    store: sqliteStore(':memory:'),
    logger: silent,
    ...options,
  });
  const site = new Hono().route('/agents', createApp(runtime, { tokens: TOKENS, logger: silent }));
  const server = serve({ fetch: site.fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}/agents/`;
  onTestFinished(async () => {
    server.closeAllConnections();
    server.close();
    await runtime.close();
  });
  return {
    runtime,
    refunds,
    server,
    url,
    ...(await openTab(url, { tab, pane, token })),
  };
}

/** Ann sits at a desk, and Bo has a phone. */
export async function twoPeople(options) {
  const ann = await openConsole({ pane: 'conversation', ...options, token: 'ann-secret' });
  return { ...ann, ann, bo: await openTab(ann.url, { tab: PHONE, token: 'bo-secret' }) };
}

/**
 * The test fails if the tab throws, breaks the content security policy, or asks anything of another origin. Such a
 * request is stopped before it leaves.
 */
async function openTab(url, { tab, pane, token: own = TOKEN }) {
  const faults = [];
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...tab });
  context.setDefaultTimeout(20_000);
  await context.route(
    ({ href }) => !href.replace(/^blob:/, '').startsWith(new URL(url).origin),
    (route) => {
      faults.push(`A request for ${route.request().url()}`);
      return route.abort();
    },
  );
  context.on('weberror', (event) => faults.push(event.error().message));
  context.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });

  const page = await context.newPage();
  // Laying a chart out costs more than the rest of most tests.
  if (pane) await page.addInitScript((pane) => localStorage.setItem('detent.pane', pane), pane);
  const use = (locator) => (tab?.hasTouch ? locator.tap() : locator.click());
  return {
    page,
    visit: async (route, token = own) => {
      if (page.url() === 'about:blank') await page.goto(`${url}#token=${encodeURIComponent(token)}`);
      await page.goto(`${url}#/${route}`);
    },
    press: (name, role = 'button') => use(page.getByRole(role, { name, exact: true })),
    /** The card of the request that shows this text. */
    card(hasText) {
      const card = page.locator('.request-card', { hasText });
      const button = (name) => card.getByRole('button', { name, exact: true });
      return Object.assign(card, { button, press: (name) => use(button(name)) });
    },
    /** Polls the text of whatever matches. */
    textOf: (selector, options) =>
      expect.poll(async () => (await page.locator(selector).allTextContents()).join('\n'), options),
    litState: () => expect.poll(() => page.locator('.state.active').getAttribute('data-state')),
  };
}
