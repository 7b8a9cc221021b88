import { join } from 'node:path';
import { createRuntime, defineAgent, definePlugin, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { approve, silent } from '../server/support.ts';
import { scratch } from '../support/scratch.ts';
import { openConsole, PHONE, refund } from './support.ts';

const write = (name) =>
  defineTool({ name, description: name, input: z.object({}), tier: 'mid', execute() {} });

test('every click on a switch counts, one tool goes live alone, and going live asks first', async () => {
  const file = join(scratch(), 'runs.db');
  const earlier = defineAgent({ name: 'support', model: scriptedModel([]), tools: [write('fax')] });
  const before = await createRuntime({ agents: [earlier], store: sqliteStore(file), logger: silent });
  await before.setGuardrails('support', { shadow: ['fax'] });
  await before.close();
  const agent = { tools: ['email', 'pay', 'ship'].map(write) };
  const { page, visit, press, textOf, runtime } = await openConsole({ agent, store: sqliteStore(file) });
  const shadow = () => expect.poll(async () => (await runtime.guardrails('support')).shadow);

  const isFree = Promise.withResolvers();
  await page.route('**/guardrails', async (route) => {
    if (route.request().method() === 'PATCH') await isFree.promise;
    await route.continue();
  });
  await visit('guardrails');
  for (const tool of ['email', 'pay', 'ship']) await press(`Shadow mode for ${tool}`, 'switch');
  expect(await page.getByRole('switch', { checked: true }).count()).toBe(0);
  isFree.resolve();
  await shadow().toEqual(['fax', 'email', 'pay', 'ship']);

  await press('Shadow mode for the whole agent', 'switch');
  await page.getByRole('switch', { name: 'whole agent', checked: true }).waitFor();
  await press('Shadow mode for the whole agent', 'switch');
  await textOf('dialog h2').toBe('Take all of support live?');
  await press('Not now');
  await press('Shadow mode for pay', 'switch');
  await textOf('dialog').toContain('other tools stay in shadow mode');
  await shadow().toBe(true);
  await press('Go live');
  await shadow().toEqual(['email', 'ship']);
});

test("the budget lists the tenants' use, and its dialog says whom a change affects", async () => {
  const replies = ['1', '2', '3'].flatMap((order) => [refund(order), 'Done.']);
  const { page, visit, press, textOf, runtime } = await openConsole({ replies });
  for (const tenant of ['acme', 'globex', 'globex']) {
    const run = await runtime.run('support', 'Refund it', { tenant });
    await approve(runtime, run);
    await runtime.wait(run.id);
  }
  await visit('guardrails');
  await textOf('.tenants tbody tr').toBe('globex2 of 100\nacme1 of 100');
  await page.getByLabel('Tenant', { exact: true }).fill('acme');
  await textOf('.gauge').toBe('Actions1 of 100');
  await press('Change limits');
  await textOf('dialog').toContain('for every tenant of support');
});

test('a plugin that reloads shows each state as it comes', async () => {
  let ready = Promise.withResolvers();
  ready.resolve();
  const agent = { plugins: [definePlugin({ name: 'database', setup: () => ready.promise })] };
  const { visit, press, textOf } = await openConsole({ agent });
  await visit('plugins');
  await textOf('.plugin .status').toBe('Active');
  ready = Promise.withResolvers();
  await press('Reload');
  // The console's general refresh comes only every ten seconds.
  await textOf('.plugin .status', { timeout: 5000 }).toBe('Loading');
  ready.resolve();
  await textOf('.plugin .status').toBe('Active');
});

test('on a phone, every screen fits, and whatever is pressed is at least 44 px each way', async () => {
  const schedules = [{ name: 'digest', cron: '0 9 1 1 *', agent: 'support', input: 'Send the digest' }];
  const agent = { plugins: [definePlugin({ name: 'database', setup() {} })] };
  const replies = [refund('6'), 'Done.', refund('7')];
  const { page, visit, press, textOf, runtime } = await openConsole({
    replies,
    agent,
    schedules,
    tab: PHONE,
  });
  const options = { sessionId: 'chat', labels: { customer: 'c_88' } };
  await approve(runtime, await runtime.run('support', 'Refund order 6', options));
  const { id } = await runtime.run('support', 'Refund order 7', options);

  async function expectToFit(selector, text) {
    await textOf(selector).toContain(text);
    const small = await page.locator('a, button, input, select, textarea, summary').evaluateAll((all) =>
      all.flatMap((each) => {
        const { width, height } = (each.closest('tr, .check') ?? each).getBoundingClientRect();
        return width > 0 && Math.min(width, height) < 44 ? `${each.outerHTML} is ${width}×${height}` : [];
      }),
    );
    expect(small).toEqual([]);
    expect(
      await page.locator('html, main').evaluateAll((all) => all.map((each) => each.scrollWidth)),
    ).toEqual([360, 360]);
  }

  for (const [screen, selector, text] of [
    ['inbox', '.origin a', 'Refund order 7'],
    ['runs', 'tbody', 'Waits for an approval of refund'],
    ['schedules', '[aria-label=digest]', '0 9 1 1 * UTC'],
    ['guardrails', '.rows', 'refund'],
    ['plugins', '.plugin', 'database'],
    [`run?id=${id}`, 'summary', 'Waiting'],
  ]) {
    await visit(screen);
    await expectToFit(selector, text);
  }
  await press('Timeline');
  await expectToFit('.spans', 'Approval of refund');
  await press('Statechart');
  await expectToFit('.state.active', 'approval');
});

test('a filled button keeps its fill under the pointer, and a tall dialog stays on the screen', async () => {
  const { page, visit, press } = await openConsole({ tab: { viewport: { width: 740, height: 360 } } });
  await visit('runs');
  await press('New run');
  const { y, height } = await page.getByRole('dialog').boundingBox();
  expect(y + height).toBeLessThanOrEqual(360);

  const start = page.getByRole('button', { name: 'Start' });
  const fill = () => start.evaluate((button) => getComputedStyle(button).backgroundColor);
  const before = await fill();
  await start.hover();
  expect(await fill()).toBe(before);
});
