import { join } from 'node:path';
import { definePlugin, defineTool } from 'detent';
import { defineWorkflow } from 'detent/workflow';
import { buildSync } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { demoWorkflow } from '../../server/cli/demo/returns.ts';
import { approve, lookupCall, readFrames } from '../server/support.ts';
import { TEAM } from '../server/team.ts';
import { findProgram } from '../support/programs.ts';
import { scratch } from '../support/scratch.ts';
import { HTML, launch, openConsole, PHONE, refund, TOKEN, typing } from './support.ts';

const chromium = findProgram('chromium');

describe.skipIf(!chromium)('the console, in Chromium', () => {
  beforeAll(() => launch(chromium));
  // These share the browser, and so are no test files of their own.
  describe('the inbox', () => import('./inbox.ts'));
  describe('a conversation', () => import('./conversation.ts'));
  describe('the charts', () => import('./charts.ts'));
  describe('the settings', () => import('./settings.ts'));

  test('an approval shows what the tool gets before what the model wrote', async () => {
    const input = z.object({ usd: z.number().transform((usd) => usd * 100) });
    const pay = defineTool({ name: 'pay', description: 'Pay', input, tier: 'high', execute() {} });
    const replies = [{ calls: [{ tool: 'pay', input: { usd: 5 } }] }];
    const { visit, textOf, runtime } = await openConsole({ replies, agent: { tools: [pay] } });
    await runtime.run('support', 'Pay');
    await visit('inbox');
    await textOf('.request-card dd').toBe('500\n5');
  });

  test("a root shows its family and a grandchild's request, and the grandchild says what it waits for", async () => {
    const { script, agent } = TEAM();
    const { page, visit, press, textOf, litState, runtime } = await openConsole({
      replies: [script[0]],
      agent,
    });
    const {
      id,
      requests: [request],
    } = await runtime.run('support', 'Ship it');
    await visit(`run?id=${id}`);
    await textOf('.family .member .status').toBe('Waiting\nCompleted\nWaiting\nWaiting');
    await textOf('.step .status').toBe('Succeeded\nWaiting');
    await textOf('.request-card').toContain('Asked by releaser');
    await press('Approve');
    await press('releaser', 'link');
    await textOf('.blocked').toMatch(/a call's result \(Waiting for the build\), until .*\d{4}/);
    await textOf('.step .status').toBe('Waiting');
    await page.getByTitle('loop/call.0', { exact: true }).click();
    await litState().toBe('running');

    await runtime.finishCall(request.runId, request.callId, { output: 'Built' });
    await textOf('.family .member .status').toBe('Completed\nCompleted\nCompleted\nCompleted');
    await expect.poll(() => page.locator('.composer').count()).toBe(0);
  });

  const litStates = (page) =>
    expect.poll(() =>
      page.locator('.state.active').evaluateAll((all) => all.map(({ dataset }) => dataset.state)),
    );

  test('a workflow is started, drawn with its regions and timers, sent events and replayed', async () => {
    const workflows = [demoWorkflow(join(scratch(), 'ledger'))];
    const { page, visit, press, textOf } = await openConsole({ workflows });
    await visit('runs');
    await press('New run');
    await page.getByLabel('Agent or workflow').selectOption('returns');
    await press('Start');
    await litStates(page).toEqual(['returning.parcel.awaited', 'returning.photo.awaited']);
    await textOf('.timers li').toMatch(
      /after 2 min in returning.photo.awaited.*\nTimerafter 14 d in returningin 14 days/,
    );

    await page.getByLabel('Event', { exact: true }).selectOption('photo.uploaded');
    await press('Send event');
    await litStates(page).toEqual(['returning.parcel.awaited', 'returning.photo.received']);
    await textOf('.timers li').not.toContain('2 min');
    await press('Send event');
    await press('Approve');
    await litStates(page).toEqual(['refunded']);
    await textOf('.arrow.taken text').toContain('refund done');
    await expect.poll(() => page.locator('.timers, .composer').count()).toBe(0);

    await page.getByRole('slider').fill('2');
    await litStates(page).toEqual(['returning.parcel.awaited', 'returning.photo.awaited']);
    await textOf('.timers li').toContain('2 min');
  });

  test('a workflow with every kind of transition is drawn whole, and a child machine while it runs', async () => {
    const courier = createMachine({ initial: 'driving', states: { driving: {} } });
    const machine = createMachine(
      {
        id: 'order',
        initial: 'open',
        on: { abandon: '.closed' },
        states: {
          open: {
            initial: 'packing',
            on: { hold: 'held', restart: '.packing', poke: { target: 'open', reenter: true } },
            states: {
              packing: { on: { packed: 'shipping', again: 'packing' } },
              shipping: {
                invoke: { src: 'courier' },
                on: { delivered: '#order.closed', lost: '#order.open' },
              },
              last: { type: 'history' },
            },
          },
          held: { on: { release: 'open.last' } },
          closed: { type: 'final' },
        },
      },
      { actors: { courier } },
    );
    const workflows = [defineWorkflow({ name: 'order', machine })];
    const { page, visit, textOf, runtime } = await openConsole({ workflows });
    const { id } = await runtime.run('order');
    await runtime.send(id, { type: 'packed' });
    await visit(`run?id=${id}`);
    await litStates(page).toEqual(['open.shipping']);
    await textOf('.actors').toContain('courier driving');
    const lengths = await page
      .locator('.arrow path')
      .evaluateAll((all) => all.map((path) => path.getTotalLength()));
    expect(lengths.filter((length) => length > 0)).toHaveLength(9);
    await runtime.send(id, { type: 'hold' });
    await textOf('.actors').not.toContain('courier');
  });

  test('a person takes a run from its start to its receipt, then rehearses one in shadow mode', async () => {
    const [opening, answer] = [Promise.withResolvers(), typing()];
    const ship = { calls: [{ tool: 'ship', input: { orderId: '7' } }] };
    const replies = [opening.promise, refund('7', 20), ship, answer, refund('8', 5)];
    const { page, visit, press, textOf, litState, runtime, refunds } = await openConsole({
      replies,
    });

    await visit('runs');
    await press('New run');
    await page.getByLabel('Request').fill('Refund order 7, and send another');
    await press('Start');
    await litState().toBe('planner');
    opening.resolve({ calls: [lookupCall()] });
    await litState().toBe('approval');
    await textOf('.actors').toContain('refund approval waiting');
    await textOf('.arrow.taken').toContain('uses tools');

    await page.locator('summary', { hasText: 'lookup' }).click();
    await textOf('.step-body .output').toBe(HTML);
    expect(await page.locator('main img').count()).toBe(0);

    await textOf('.request-card .added').toContain('+refund of 20');
    await press('Edit');
    await page.getByLabel('Arguments').fill('{ "orderId": "7", "usd": 12.5 }');
    await press('Approve with edits');
    await textOf('.request-card').toContain('Outcome unknown');
    expect(refunds).toEqual([{ orderId: '7', usd: 12.5 }]);
    await press('It was applied');

    answer.type('Refunded, ');
    await textOf('.draft p').toBe('Refunded, ');
    const steps = await page.locator('summary').allTextContents();
    await page.reload();
    await textOf('.draft p').toBe('Refunded, ');
    answer.type('and shipped.');
    await textOf('.draft p').toBe('Refunded, and shipped.');
    await textOf('summary').toBe(steps.join('\n'));
    answer.finish();
    await textOf('.said p').toBe('Refund order 7, and send another\nRefunded, and shipped.');
    await litState().toBe('completed');
    await textOf('[aria-label=Receipt] li').toMatch(/^refund.*Succeeded\nship.*Succeeded$/);

    await page.getByRole('slider').fill('5');
    await litState().toBe('planner');
    await textOf('.state.visited').toBe('prepareContext\nplanner');
    await press('End');
    await litState().toBe('completed');

    await press('Guardrails', 'link');
    await textOf('.gauge').toContain('2 of 100');
    await press('Shadow mode for refund', 'switch');
    await page.getByRole('switch', { name: 'refund', checked: true }).waitFor();
    await approve(runtime, await runtime.run('support', 'Refund order 8'));
    await textOf('.simulated-call').toMatch(/Refund order 8.*\+refund of 5/s);
    expect(refunds).toHaveLength(1);
  });

  test('the agent loop fits a 1440 px screen with its labels at a readable size', async () => {
    const { page, visit, litState, runtime } = await openConsole({ replies: [refund()] });
    await visit(`run?id=${(await runtime.run('support', 'Refund order 7')).id}`);
    await litState().toBe('approval');
    const { scale, overflow } = await page.locator('.diagram').evaluate((frame) => ({
      scale: frame.querySelector('svg').getScreenCTM().a,
      overflow: frame.scrollHeight - frame.clientHeight,
    }));
    // The layout is measured in the system's font, and some are wide.
    expect(scale).toBeGreaterThan(0.75);
    expect(overflow).toBe(0);
  });

  test('a token leaves the address at once, and a wrong or narrow one is told so', async () => {
    const { page, url, visit, press, textOf, runtime } = await openConsole({ replies: [refund()] });
    await runtime.run('support', 'Refund order 7');
    await visit('inbox', 'wrong');
    await textOf('[role=alert]').toBe('The server does not know that token.');
    await page.getByLabel('Token').fill('reader-secret');
    await page.keyboard.press('Enter');
    await textOf('.request-card').toContain('lacks the “approve” scope');
    expect(await page.getByRole('button', { name: 'Approve' }).isDisabled()).toBe(true);

    await page.goto(`${url}#token=${TOKEN}`);
    await textOf('.caller').toBe('root');
    expect(page.url()).toBe(url);
    await expect.poll(() => page.title()).toBe('(1) Detent');
    await press('Sign out');
    await expect.poll(() => page.title()).toBe('Detent');
    await page.reload();
    await textOf('h1').toBe('Sign in to Detent');
  });

  test('the inbox shows invisible characters, keeps a refused edit, and takes one decision a click', async () => {
    const replies = [refund('7\u202e1', 20), refund('8', 30)];
    const { page, visit, press, textOf, runtime, refunds } = await openConsole({ replies });
    await visit('inbox');
    await textOf('.empty h2').toBe('Nothing waits for you');
    await runtime.run('support', 'First');
    const second = await runtime.run('support', 'Second');
    await textOf('.count').toBe('2');
    await textOf('.arguments mark').toBe('\\u202e');

    const approveButton = page.getByRole('button', { name: 'Approve' });
    await approveButton.first().click();
    await textOf('.verdict p').toBe('Approved by root');
    await approveButton.dispatchEvent('click', { detail: 2 });

    await press('Edit');
    await page.getByLabel('Arguments').fill('{ usd');
    await press('Approve with edits');
    await textOf('[role=alert]').toContain('not JSON');
    await page.getByLabel('Arguments').fill('{"orderId":"8","usd":-1}');
    await press('Approve with edits');
    await textOf('[role=alert]').toContain('usd');
    expect(await page.getByLabel('Arguments').inputValue()).toContain('-1');

    await press('Back');
    await press('Reject');
    await page.getByLabel('Reason').fill('Too much');
    await page.keyboard.press('Enter');
    await textOf('.verdict p').toContain('Rejected by root: Too much');
    await press('Clear closed');
    await textOf('.empty h2').toBe('Nothing waits for you');
    expect(refunds).toEqual([{ orderId: '7\u202e1', usd: 20 }]);
    await visit(`run?id=${second.id}`);
    await page.locator('summary').click();
    await textOf('.step-body').toContain('Rejected by root: Too much');
    await page.locator('.taken[data-arrow="approval>evidence"]').waitFor({ state: 'attached' });
  });

  test('streamed text that no message confirms goes away', async () => {
    const reply = typing();
    const agent = { retry: { attempts: 2, baseMs: 1, maxMs: 1 } };
    const replies = [reply, refund()];
    const { visit, textOf, runtime } = await openConsole({ replies, agent });
    await visit(`run?id=${(await runtime.start('support', 'Refund order 7')).id}`);
    reply.type('It is all paid');
    await textOf('.draft').toContain('not yet an answerIt is all paid');
    reply.breakOff();
    await textOf('.request-card').toContain('Approval needed');
    await textOf('.timeline').not.toContain('It is all paid');
  });

  test('a broken stream resumes where it stopped', async () => {
    const { page, visit, textOf, litState, runtime, server } = await openConsole({
      replies: [refund()],
    });
    const run = await runtime.run('support', 'Refund order 7');
    await visit(`run?id=${run.id}`);
    await litState().toBe('approval');
    await textOf('summary').toContain('Waiting');
    server.closeAllConnections();
    await approve(runtime, run);
    await textOf('.said p').toBe('Refund order 7\nDone.');
    await litState().toBe('completed');
    const steps = await Array.fromAsync(runtime.diagnostics.trace(run.id));
    await expect.poll(() => page.getByRole('slider').getAttribute('max')).toBe(String(steps.length));
  });

  test('a hidden tab gives its connections back, and catches up when it is shown', async () => {
    const { page, visit, litState, runtime, url } = await openConsole({ replies: [refund()] });
    const run = await runtime.run('support', 'Refund order 7');
    const streams = new Set();
    page.on('request', (request) => /\/(feed|events|trace)$/.test(request.url()) && streams.add(request));
    page.on('requestfailed', (request) => streams.delete(request));
    // A headless browser hides no tab by itself.
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);

    await visit(`run?id=${run.id}`);
    await expect
      .poll(() => new Set([...streams].map((request) => request.url())))
      .toEqual(new Set(['events', 'trace'].map((name) => `${url}v1/runs/${run.id}/${name}`)));
    await setHidden(true);
    await expect.poll(() => streams.size).toBe(0);
    await approve(runtime, run);
    await setHidden(false);
    await litState().toBe('completed');
  });

  test('on a phone, a run is paused, resumed, steered and cancelled, and the chat goes on', async () => {
    const replies = [refund('7', 20), refund('7', 10), 'Goodbye.'];
    const { page, visit, press, textOf, runtime, refunds } = await openConsole({ replies, tab: PHONE });
    await visit(`run?id=${(await runtime.run('support', `Refund ${'x'.repeat(200)}`)).id}`);
    await press('Pause');
    await textOf('.run-title [role=status]').toBe('Paused');
    await press('Resume');
    await textOf('.run-title [role=status]').toBe('Waiting');
    await page.getByLabel('Message').fill('Only half');
    await press('Steer');
    await textOf('.request-card .added').toContain('+refund of 10');
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    await press('Cancel…');
    await press('Cancel run');
    await textOf('.run-title [role=status]').toBe('Cancelled');
    await page.getByLabel('Message').fill('Never mind');
    await page.keyboard.press('Enter');
    await textOf('.said p').toMatch(/^Refund x+\nOnly half\nNever mind\nGoodbye\.$/);
    await page.locator('textarea:focus').waitFor();
    expect(refunds).toEqual([]);
  });

  test('runs are paged and filtered', async () => {
    const { visit, press, textOf, runtime } = await openConsole({ replies: [refund()] });
    await runtime.run('support', 'The oldest');
    for (let count = 1; count <= 25; count++) await runtime.run('support', `Number ${count}`);
    await visit('runs');
    await textOf('tbody a').toMatch(/^Number 25\n.*\nNumber 1$/s);
    await press('Next page', 'link');
    await textOf('tbody a').toBe('The oldest');
    await press('Failed', 'link');
    await textOf('.empty h2').toBe('No run matches');
    await press('Waiting', 'link');
    await textOf('tbody a').toBe('The oldest');
    await visit('run?id=nothing');
    await textOf('[role=alert]').toContain('nothing');
  });

  test('a limit is changed, and a plugin says what it waits for or why it failed', async () => {
    let isBroken = true;
    let report;
    const database = definePlugin({
      name: 'database',
      setup({ provide, setDisconnected }) {
        report = setDisconnected;
        if (isBroken) throw new Error('No <b>password</b>');
        provide('orders', {});
      },
    });
    const billing = definePlugin({ name: 'billing', needs: ['orders'], setup() {} });
    const agent = { plugins: [database, billing] };
    const { page, visit, press, textOf, runtime } = await openConsole({ agent });
    await visit('plugins');
    await textOf('[aria-label=database]').toMatch(/Failed.*No <b>password<\/b>/);
    await textOf('[aria-label=billing]').toMatch(/Pending.*provides orders/);
    isBroken = false;
    await page.getByRole('article', { name: 'database' }).getByRole('button', { name: 'Reload' }).click();
    await textOf('.plugin .status').toBe('Active\nActive');
    report('The server is down');
    await page.reload();
    await textOf('[aria-label=database]').toMatch(/Disconnected.*The server is down/);

    await press('Guardrails', 'link');
    await press('Change limits');
    await page.getByRole('spinbutton').fill('7');
    await press('Save');
    await textOf('.gauge').toContain('0 of 7');
    await press('Shadow mode for the whole agent', 'switch');
    await expect
      .poll(() => runtime.guardrails('support'))
      .toMatchObject({ shadow: true, budget: { actions: 7 } });
  });

  test("the Stately inspector opens only after a warning, and the package's receiver gets the run", async () => {
    const { page, url, visit, press, textOf, runtime } = await openConsole({ replies: [refund()] });
    const context = page.context();
    await context.route('https://stately.ai/inspect', (route) => route.fulfill(standInInspector()));
    const run = await runtime.run('support', 'A private request');
    await visit(`run?id=${run.id}`);
    await press('Open in Stately inspector');
    await textOf('dialog').toContain("third party's page");
    expect(context.pages()).toHaveLength(1);

    const [inspector] = await Promise.all([context.waitForEvent('page'), press('Open stately.ai')]);
    const received = () => inspector.evaluate(() => globalThis.received);
    await expect.poll(async () => JSON.stringify(await received())).toContain('"value":"waiting"');
    await approve(runtime, run);
    const headers = { authorization: `Bearer ${TOKEN}` };
    const frames = await readFrames(fetch(`${url}v1/runs/${run.id}/inspect`, { headers }));
    await expect.poll(received).toEqual(frames.map(({ data }) => data));
    expect(JSON.stringify(await received())).not.toMatch(/private request|orderId|receipt number|secret/);
  });
});

/** Answers for the hosted page inside the browser, with the receiver that @statelyai/inspect gives such pages. */
function standInInspector() {
  const contents = `
    import { createBrowserReceiver } from '@statelyai/inspect';
    globalThis.received = [];
    createBrowserReceiver().subscribe((frame) => received.push(frame));`;
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    write: false,
  });
  return { contentType: 'text/html; charset=utf-8', body: `<script>${outputFiles[0].text}</script>` };
}
