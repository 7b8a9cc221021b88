import { defineTool, languageModel } from 'detent';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { base64Of, invoice, photo, text } from '../files/samples.ts';
import { approve } from '../server/support.ts';
import { deploy, deploying } from '../server/team.ts';
import { HTML, modelOf, openConsole, refund } from './support.ts';

const pane = 'conversation';

const MARKDOWN = `## Your **refund**
1. R&amp;D \`code\` and [the policy](https://example.test/policy), <https://bank.test@example.test>

| Order | USD |
|---|--:|
| 7 | 20 |

${HTML}

[Click](javascript:alert(1)), <javascript:alert(1)>, [this](JaVa&#83;cript:alert(1)), [that](/v1/runs) ![pixel](https://example.test/c)`;

test('nine turns are one conversation, each with its status and receipt, in Markdown that fetches nothing', async () => {
  const answers = [3, 4, 5, 6, 7, 8].map((turn) => `Answer ${turn}`);
  const replies = [refund('7', 20), 'Answer 1', refund('8', 5), ...answers, MARKDOWN];
  const { page, visit, press, textOf, runtime } = await openConsole({ replies, pane });
  const turn = (number) => runtime.run('support', `Question ${number}`, { sessionId: 'chat' });
  const history = [{ role: 'user', text: 'Question 0' }];
  const first = await runtime.run('support', 'Question 1', { sessionId: 'chat', history });
  await approve(runtime, first);
  await runtime.wait(first.id);
  await runtime.cancel((await turn(2)).id);
  for (let number = 3; number <= 9; number++) await turn(number);

  await visit(`run?id=${first.id}`);
  await textOf('.said.request p').toBe([0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => `Question ${n}`).join('\n'));
  await textOf('.turn-foot .status').toMatch(/^Completed\nCancelled(\nCompleted){7}$/);
  await textOf('.receipt li').toMatch(
    /^refund orderId: "7", usd: 20.*Succeeded\nrefund orderId: "8".*Cancelled$/,
  );
  await textOf('.markdown :is(h3 strong, li code, td)').toBe('refund\ncode\n7\n20');
  await textOf('.markdown li').toBe(
    'R&D code and the policy (example.test), https://bank.test@example.test (example.test)',
  );
  await textOf('.markdown').toContain('<img src="https://example.test/a.png"');
  await textOf('.markdown').toMatch(/\[Click]\(javascript:.*!\[pixel]/);
  const links = await page.locator('.markdown a').evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toEqual(['https://example.test/policy', 'https://bank.test@example.test/']);
  expect(await page.locator('main img').count()).toBe(0);

  await page.getByLabel('Message').fill('Question 10');
  await press('Send');
  await textOf('.turn[aria-current] .said p').toBe('Question 10\nDone.');
  await textOf('.said.request p').toMatch(/^Question 0\nQuestion 1\n/);
});

test('a start whose response is lost can be sent again, and makes one run', async () => {
  const { page, visit, press, textOf, runtime } = await openConsole({ pane });
  const loseResponse = () =>
    page.route('**/v1/runs', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await visit('runs');
  await press('New run');
  await page.getByLabel('Request').fill('Hello');
  await loseResponse();
  await press('Start');
  await textOf('dialog [role=alert]').toContain('does not answer');
  await press('Not now');
  await press('New run');
  await textOf('dialog h2, dialog [role=alert]').toBe('New run');
  await press('Start');
  await textOf('.said p').toBe('Hello\nDone.');

  await page.getByLabel('Message').fill('Again');
  await loseResponse();
  await press('Send');
  await textOf('.composer [role=alert]').toContain('does not answer');
  await press('Send');
  await textOf('h1').toBe('Again');
  expect((await runtime.list()).items.map(({ title }) => title)).toEqual(['Again', 'Hello']);
});

test('an edit shows before the call has run, and the timeline says where the time went', async () => {
  const { page, visit, press, textOf, runtime, refunds } = await openConsole({
    agent: { model: languageModel(modelOf([refund('7', 20)]), { prices: { input: 900, output: 900 } }) },
    pane,
  });
  const { id } = await runtime.run('support', 'Refund order 7');
  await runtime.pause(id);
  await visit(`run?id=${id}`);
  await textOf('.request-card').toContain('The run is paused');
  await press('Edit');
  await page.getByLabel('Arguments').fill('{ "orderId": "7", "usd": 12.5 }');
  await press('Approve with edits');
  await textOf('summary').toMatch(/usd: 12.5Pending$/);
  await textOf('.request-card dd').toBe('"7"\n12.5');
  expect(refunds).toEqual([]);

  await press('Resume');
  await textOf('.receipt li').toBe(
    'refund orderId: "7", usd: 12.5high tier · edited and approved by rootSucceeded',
  );
  await press('Timeline');
  await textOf('.spans span.one-line').toBe(
    'Model, step 1\nApproval of refund\nPaused\nrefund\nModel, step 2',
  );
  await textOf('.spans [data-kind=model]').toMatch(/^(Model.* tokens · \$[\d.]+ m?s\n?){2}$/);
  await textOf('.spans [data-kind=person] .span-time').toMatch(/^[\d.]+ s$/);
  const { usd } = (await runtime.get(id)).usage;
  await textOf('.totals').toContain(`Cost$${usd.toFixed(usd < 1 ? 4 : 2)}`);
  await textOf('.models').toContain('scripted:scripted2 calls');
  await press('Model, step 2');
  await textOf('dialog summary').toMatch(
    /\nUserRefund order 7.*\nAssistantrefund\(.*\nTool.*receipt number 1/s,
  );
});

test('a receipt of 100 lines folds, leads to its calls, and has an unknown outcome settled', async () => {
  const credit = defineTool({
    name: 'credit',
    description: 'Credit a customer',
    input: z.object({ customer: z.number() }),
    tier: 'mid',
    execute: ({ customer }, { suspend }) => (customer < 100 ? 'ok' : suspend()),
  });
  const batch = (from) => ({
    calls: Array.from({ length: 25 }, (_, index) => ({ tool: 'credit', input: { customer: from + index } })),
  });
  const { page, visit, press, textOf, runtime } = await openConsole({
    replies: [1, 26, 51, 76].map(batch),
    agent: { tools: [credit] },
    pane,
  });
  const { id } = await runtime.run('support', 'Credit them all');
  await visit('runs');
  await textOf('tbody small').toContain("Waits for a call's result");
  await runtime.cancel(id);

  await visit(`run?id=${id}`);
  await textOf('.receipt .change').toBe([1, 2, 3, 4, 100].map((n) => `credit customer: ${n}`).join('\n'));
  await textOf('.receipt footer small').toBe('1 unknown, 99 succeeded');
  await textOf('.fold').toBe('Show 93 more calls');
  await press('Settle…');
  await page.getByLabel('It was not applied').check();
  await press('Correct the receipt');
  await textOf('.receipt footer small').toBe('1 failed, 99 succeeded');

  await press('Show all 100 calls');
  await page.locator('.receipt a', { hasText: 'customer: 42' }).click();
  await textOf('.step[open] .arguments dd').toBe('42');
  const { y } = await page.locator('.step[open]').boundingBox();
  expect(y).toBeGreaterThan(0);
  expect(y).toBeLessThan(400);
});

test('the images of an input and a result are shown, and a PDF is a download', async () => {
  const scan = defineTool({
    name: 'scan',
    description: 'Scan the label',
    input: z.object({}),
    readOnly: true,
    execute: (_, { attach }) =>
      attach({ name: 'label.png', mediaType: 'image/png', base64: base64Of(photo), show: true }),
  });
  const replies = [{ calls: [{ tool: 'scan', input: {} }] }];
  const { page, visit, textOf, runtime } = await openConsole({ replies, agent: { tools: [scan] }, pane });
  const { id } = await runtime.run('support', [
    text('It came broken'),
    photo,
    { ...invoice, name: 'invoice.exe' },
  ]);
  await visit(`run?id=${id}`);
  await expect
    .poll(() => page.getByAltText('dent.png').evaluate((image) => image.naturalWidth))
    .toBeGreaterThan(0);
  await page.locator('summary').click();
  await expect
    .poll(() => page.getByAltText('label.png').evaluate((image) => image.naturalWidth))
    .toBeGreaterThan(0);
  await textOf('.files button').toMatch(/^invoice.exePDF, \d+ kB$/);
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.locator('.files button').click(),
  ]);
  expect(download.suggestedFilename()).toBe('invoice.exe.pdf');
});

test("a fallback is named, and a call's line has its latest progress until it ends", async () => {
  const isDone = Promise.withResolvers();
  const reindex = defineTool({
    name: 'reindex',
    description: 'Rebuild an index',
    input: z.object({ index: z.string() }),
    readOnly: true,
    execute(_, { progress }) {
      progress({ progress: 1 });
      progress({ progress: 30, total: 1200, message: '<b>Orders</b>' });
      return isDone.promise;
    },
  });
  const error = Object.assign(new Error('Overloaded'), { statusCode: 503 });
  const down = { ...modelOf([]), modelId: 'down', doStream: () => Promise.reject(error) };
  const spare = { ...modelOf([{ calls: [{ tool: 'reindex', input: { index: 'all' } }] }]), modelId: 'spare' };
  const agent = { model: [down, spare], tools: [reindex] };
  const { page, visit, textOf, runtime } = await openConsole({ agent, pane });
  await visit(`run?id=${(await runtime.start('support', 'Reindex')).id}`);
  await textOf('.divider').toMatch(/^The model failed, and scripted:spare takes over: .*Overloaded/);
  await textOf('summary').toBe('reindex30 of 1,200 · <b>Orders</b>Running');
  expect(await page.getByRole('progressbar').evaluate(({ position }) => position)).toBe(0.025);
  isDone.resolve('Rebuilt');
  await textOf('summary').toBe('reindexindex: "all"e1Succeeded');
});

test('whoever is settling a call is told when someone else has, and keeps their note', async () => {
  const { page, visit, press, textOf, runtime } = await openConsole({
    replies: [deploying],
    agent: { tools: [deploy()] },
    pane,
  });
  const { id } = await runtime.run('support', 'Deploy');
  await runtime.cancel(id);
  const { receipt } = await runtime.wait(id, { until: 'ended' });
  await visit(`run?id=${id}`);
  await press('Settle…');
  await page.getByLabel('What you found').fill('No trace of it');
  await runtime.respond(id, receipt[0].callId, { type: 'resolve', outcome: 'applied' });
  await textOf('dialog [role=alert]').toBe(
    'This call has been settled meanwhile. The receipt now says “succeeded”.',
  );
  await textOf('dialog button').toBe('Close');
  expect(await page.getByLabel('What you found').inputValue()).toBe('No trace of it');
});

test('what is typed while a steer is on its way is kept', async () => {
  const { page, visit, press, runtime } = await openConsole({ replies: [refund(), refund()], pane });
  await visit(`run?id=${(await runtime.run('support', 'Refund order 7')).id}`);
  const box = page.getByLabel('Message');
  await page.route('**/steer', (route) => box.fill('Only half. And say sorry').then(() => route.continue()));
  await box.fill('Only half.');
  await press('Steer');
  await expect.poll(() => box.inputValue()).toBe('And say sorry');
});
