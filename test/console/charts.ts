import { expect, test } from 'vitest';
import { approve, lookupCall } from '../server/support.ts';
import { openConsole, refund } from './support.ts';

test('only the transitions that were taken are lit, and the calls of a finished run are found by tool', async () => {
  const { page, visit, press, textOf, litState, runtime } = await openConsole({
    replies: [{ calls: [lookupCall()] }, refund('7', 20)],
    agent: { limits: { steps: 2 } },
  });
  const run = await runtime.run('support', 'Refund order 7');
  await approve(runtime, run);
  expect(await runtime.wait(run.id)).toMatchObject({ guardReason: 'step_limit' });

  await page.route('**/elk-worker*', (route) => route.abort());
  await visit(`run?id=${run.id}`);
  await textOf('.chart [role=alert]').toContain('layout engine did not load');
  await page.getByRole('button', { name: 'Try again' }).waitFor();
  await page.unroute('**/elk-worker*');
  // Any refresh tries again too, so the button may have gone by now.
  await page.getByRole('button', { name: 'Try again' }).evaluateAll(([button]) => button?.click());
  await litState().toBe('completed');
  await textOf('.taken[data-arrow$=">generate"] text').toBe('out of steps');
  expect(await page.locator('.taken[data-arrow$=">generate"]').getAttribute('data-arrow')).toBe(
    'planner>generate',
  );

  await textOf('.chart option').toBe('Finished calls…\n1. lookup\n2. refund\n2. refund approval');
  await page.getByLabel('Finished calls').selectOption('2. refund');
  await textOf('.taken text').toBe('was executed\nhas succeeded');
  await page.getByLabel('Finished calls').selectOption('1. lookup');
  await textOf('.taken text').toBe('needs no person\nhas succeeded');

  await press('Conversation');
  await page.reload();
  await textOf('.said.request p').toBe('Refund order 7');
  expect(await page.locator('.chart').count()).toBe(0);
  expect((await page.locator('.activity').boundingBox()).width).toBe(1440);
});

test('signing out stops what the inspector is sent', async () => {
  const { page, visit, press, textOf, runtime } = await openConsole({ replies: [refund()] });
  const body = `<script>opener.postMessage({ type: '@statelyai.connected' }, '*')</script>`;
  await page
    .context()
    .route('https://stately.ai/inspect', (route) => route.fulfill({ contentType: 'text/html', body }));
  const streams = new Set();
  page.on('request', (request) => request.url().endsWith('/inspect') && streams.add(request));
  page.on('requestfailed', (request) => streams.delete(request));
  await visit(`run?id=${(await runtime.run('support', 'Refund order 7')).id}`);
  await press('Open in Stately inspector');
  await press('Open stately.ai');
  await expect.poll(() => streams.size).toBe(1);
  await press('Sign out');
  await textOf('h1').toBe('Sign in to Detent');
  await expect.poll(() => streams.size).toBe(0);
});
