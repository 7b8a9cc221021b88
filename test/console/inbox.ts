import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool } from 'detent';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { approve, lookupCall } from '../server/support.ts';
import { HTML, openConsole, PHONE, refund, twoPeople } from './support.ts';

/** Leaves a refund waiting for each order. The script is a queue, so each reply is put first just before its run. */
async function ask(runtime, replies, orders, options) {
  const runs = [];
  for (const order of orders) {
    replies.unshift(refund(`order-${order}`, 20));
    runs.push(await runtime.run('support', `Ticket ${order}`, options));
  }
  return runs;
}

const boxesOf = ({ page }) =>
  page
    .locator('.request-card')
    .evaluateAll((cards) => cards.map((card) => card.getBoundingClientRect().toJSON()));

async function centreOf(button) {
  await button.click({ trial: true });
  const { x, y, width, height } = await button.boundingBox();
  return [x + width / 2, y + height / 2];
}

test('whoever loses a race is told who won, keeps what they typed, and is still told five seconds later', async () => {
  const replies = [];
  const { ann, bo, runtime, refunds } = await twoPeople({ replies });
  await ask(runtime, replies, ['a', 'b']);
  await Promise.all([ann.visit('inbox'), bo.visit('inbox')]);

  await bo.card('Ticket a').press('Edit');
  expect(await bo.card('Ticket a').button('Approve with edits').isDisabled()).toBe(true);
  await bo.page.getByLabel('Arguments').fill('{ "orderId": "order-a", "usd": 3 }');
  await ann.card('Ticket a').press('Approve');
  await bo.textOf('.verdict p').toBe('Approved by ann');

  // Bo's rejection is on its way when Ann's approval lands.
  const hasApproved = Promise.withResolvers();
  await bo.page.route('**/requests/*', (route) =>
    route.request().method() === 'POST' ? hasApproved.promise.then(() => route.continue()) : route.continue(),
  );
  await bo.card('Ticket b').press('Reject');
  await bo.page.getByLabel('Reason').fill('A fraud');
  await bo.press('Reject call');
  await ann.card('Ticket b').press('Approve');
  await ann.textOf('.verdict p').toBe('Approved by ann\nApproved by ann');
  hasApproved.resolve();
  const notices = 'Approved by ann\nYour reply changed nothing. Approved by ann';
  await bo.textOf('.verdict p').toBe(notices);

  await bo.page.getByRole('link', { name: 'Detent' }).tap();
  await ask(runtime, replies, ['c']);
  await sleep(5000);
  await bo.textOf('.verdict p').toBe(notices);
  expect(await bo.page.getByRole('alert').isVisible()).toBe(true);
  expect(await bo.page.getByLabel('Arguments').inputValue()).toContain('"usd": 3');
  expect(await bo.page.getByLabel('Reason').inputValue()).toBe('A fraud');
  expect(refunds.map(({ usd }) => usd)).toEqual([20, 20]);
});

test('nothing moves under the pointer, in the inbox or in a run', async () => {
  const replies = [];
  const { ann, bo, runtime, refunds } = await twoPeople({ replies });
  const [first, second] = await ask(runtime, replies, ['a', 'b', 'c']);
  await Promise.all([ann.visit('inbox'), bo.visit('inbox')]);
  await ann.textOf('.origin a').toBe('Ticket a\nTicket b\nTicket c');
  const aim = await centreOf(ann.card('Ticket b').button('Approve'));
  const tap = await centreOf(bo.card('Ticket c').button('Approve'));
  const before = [await boxesOf(ann), await boxesOf(bo)];

  await runtime.pause(second.id);
  const reason = 'The customer has had this refund already. '.repeat(20);
  await runtime.respond(first.id, first.requests[0].id, { type: 'reject', by: 'cy', reason });
  for (const { textOf } of [ann, bo]) {
    await textOf('.verdict').toContain('Rejected by cy');
    await textOf('.paused').toContain('The run is paused');
  }
  expect([await boxesOf(ann), await boxesOf(bo)]).toEqual(before);
  await runtime.resume(second.id);
  await ann.page.mouse.click(...aim);
  await expect.poll(() => refunds).toEqual([{ orderId: 'order-b', usd: 20 }]);
  await runtime.wait(second.id, { until: 'ended' });

  await ask(runtime, replies, ['d']);
  const tapTwice = async (point) => {
    await bo.page.touchscreen.tap(...point);
    await sleep(600);
    await bo.page.touchscreen.tap(...point);
  };
  await tapTwice(tap);
  await bo.textOf('.verdict').toContain('Approved by bo');

  replies.push(refund('order-e', 20), refund('order-f', 20));
  await bo.visit(`run?id=${(await runtime.run('support', 'Two refunds')).id}`);
  await tapTwice(await centreOf(bo.card('order-e').button('Approve')));
  await bo.card('order-f').button('Approve').click({ trial: true });
  expect(refunds.map(({ orderId }) => orderId)).toEqual(['order-b', 'order-c', 'order-e']);
});

test('among 300 requests, one is found, the count is true, and Back returns to the same place', async () => {
  const replies = [];
  const { page, visit, press, textOf, runtime } = await openConsole({ replies, pane: 'conversation' });
  const runs = await ask(
    runtime,
    replies,
    Array.from({ length: 299 }, (_, index) => 1001 + index),
  );
  await ask(runtime, replies, ['last'], { labels: { customer: 'c_88' } });
  await visit('inbox');
  await textOf('.count, .total').toBe('300\n300 requests waiting');
  expect(await page.title()).toBe('(300) Detent');

  await press('Next page', 'link');
  const link = page.getByRole('link', { name: 'Ticket 1033' });
  await link.click({ trial: true });
  const { y } = await link.boundingBox();
  await link.click();
  await textOf('h1').toBe('Ticket 1033');
  await page.goBack();
  await expect.poll(async () => (await link.boundingBox()).y).toBe(y);

  await page.getByLabel('Search').fill('c_88');
  await textOf('.total, .origin a').toBe('1 request found\nTicket last');
  await page.getByLabel('Tool').selectOption('ship');
  await textOf('.empty h2').toBe('No request matches');
  await page.goBack();
  await textOf('.origin a').toBe('Ticket last');
  expect(await page.getByLabel('Search').inputValue()).toBe('c_88');

  const { cursor } = await runtime.requests({ limit: 298 });
  await visit(`inbox?cursor=${cursor}`);
  await approve(runtime, runs.at(-1));
  await page
    .locator('.request-card', { hasText: 'Ticket last' })
    .getByText('Approve', { exact: true })
    .click();
  await textOf('.total').toBe('298 requests waiting');
  await press('Clear closed');
  await textOf('.empty').toBe('This page has been dealt withGo to the 298 requests before it');
});

test('a request says who has agreed so far, and shows the untrusted text that came before it', async () => {
  const { ann, bo, runtime, refunds } = await twoPeople({
    replies: [{ calls: [lookupCall()] }, refund('7', 20)],
    agent: { untrusted: ['lookup'] },
    approval: { quorum: 2, roles: ['support'] },
  });
  const { id } = await runtime.run('support', 'Refund order 7');
  await Promise.all([ann.visit(`run?id=${id}`), bo.visit('inbox')]);
  await bo.textOf('.agreement').toBe('0 of 2Nobody has approved yetNeeds 2 people with the role support');
  await bo.press('Read it');
  await bo.textOf('dialog .output').toBe(HTML);
  await bo.press('Close');

  const before = await boxesOf(bo);
  await ann.press('Approve');
  await bo.textOf('.agreement').toContain('1 of 2Approved by ann');
  expect(await boxesOf(bo)).toEqual(before);
  expect(refunds).toEqual([]);
  await bo.press('Approve');
  await ann.textOf('.verdict p').toBe('Approved by ann and bo');
  await ann.textOf('.receipt li').toContain('approved by ann and bo');
});

test('a request waits for others once a person has approved it, or while they lack its role', async () => {
  const replies = [];
  const approval = ({ input }) => ({
    quorum: 2,
    roles: [input.orderId === 'order-a' ? 'support' : 'finance'],
  });
  const bo = await openConsole({ replies, approval, tab: PHONE, token: 'bo-secret' });
  await ask(bo.runtime, replies, ['a', 'b']);
  await bo.visit('inbox');
  await bo.card('Ticket a').button('Approve').click({ trial: true });
  await bo.textOf('.kind, .why').toBe('Approval needed\nWaits for others\nYou lack the role. ');
  const heights = async () => (await boxesOf(bo)).map(({ height }) => height);
  const before = await heights();

  await bo.card('Ticket a').press('Approve');
  await bo.textOf('.kind, .why').toMatch(/^Waits for others\nYou have approved it/);
  await bo.textOf('.actions button:enabled').toBe('');
  expect(await heights()).toEqual(before);

  await bo.press('Reconsider');
  await bo.textOf('.actions button:enabled').toBe('Edit\nReject');
  await bo.card('Ticket a').press('Reject');
  await bo.press('Reject call');
  await bo.textOf('.verdict p').toBe('Rejected by bo');
});

test('beside a preview that is cut short, Enter still sends the rejection', async () => {
  const preview = () => 'x'.repeat(20_007);
  const tools = [
    defineTool({
      name: 'post',
      description: 'Post',
      input: z.object({}),
      tier: 'high',
      preview,
      execute() {},
    }),
  ];
  const replies = [{ calls: [{ tool: 'post', input: {} }] }];
  const { page, visit, press, textOf, runtime } = await openConsole({ replies, agent: { tools } });
  await runtime.run('support', 'Post it');
  await visit('inbox');
  await textOf('.reply-body button').toMatch(/^Show \d+ more characters$/);
  await press('Reject');
  await page.getByLabel('Reason').fill('Too long');
  await page.keyboard.press('Enter');
  await textOf('.verdict p').toBe('Rejected by root: Too long');
});
