import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { languageModel } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createActor } from 'xstate';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { limiter } from '../../machines/limiter.ts';
import { retry } from '../../machines/retry.ts';
import { held, ofType, skippingClock, times } from '../loop/support.ts';
import { scratch } from '../support/scratch.ts';
import { openRuntime, serve } from './support.ts';

const TOO_MANY = { status: 429, body: { error: { message: 'Too many requests' } } };

/** A model whose calls each wait to be ended. `asked` has their inputs, in order. */
function gated(options) {
  const [asked, waiting] = [[], []];
  const model = scriptedModel(({ prompt }) => {
    asked.push(prompt.at(-1).content[0].text);
    return new Promise((resolve) => waiting.push(resolve));
  });
  async function endOne() {
    await expect.poll(() => waiting.length, { interval: 2 }).toBeGreaterThan(0);
    waiting.shift()('Done.');
  }
  return { model: languageModel(model, options), asked, endOne };
}

async function startQueued(runtime, input, options?) {
  const { id } = await runtime.start('clerk', input, options);
  await expect
    .poll(async () => (await runtime.get(id)).blockedOn, { interval: 2 })
    .toMatchObject({ reason: 'model', detail: expect.stringContaining(':') });
  return id;
}

test('no run fails at a provider that takes three calls at once', async () => {
  let [inFlight, rateLimits] = [0, 0];
  const { model } = await serve('compatible:m', async () => {
    if (inFlight === 3) return (rateLimits++, TOO_MANY);
    inFlight++;
    await sleep(30);
    inFlight--;
    return 'Done.';
  });
  // With so short a back-off and no limiter, most of them would spend all their attempts.
  const runtime = await openRuntime({ model, retry: { attempts: 4, baseMs: 1, maxMs: 1 } });
  const runs = await Promise.all(times(60, () => runtime.run('clerk', 'Go')));
  expect(runs.filter(({ status }) => status !== 'completed')).toEqual([]);
  expect(rateLimits).toBeGreaterThan(0);
  expect(rateLimits).toBeLessThan(70);
});

test('rate limits beside other calls are excused, but not for ever', async () => {
  const [slow, asked] = [held('Done.'), []];
  const { model } = await serve('compatible:m', ({ messages }) => {
    asked.push(messages.at(-1).content);
    return asked.at(-1) === 'slow' ? slow() : TOO_MANY;
  });
  const runtime = await openRuntime({ model, retry: { attempts: 2, baseMs: 0, maxMs: 0 } });
  await runtime.start('clerk', 'slow');
  await slow.reached;
  const id = await startQueued(runtime, 'huge');
  slow.release();
  expect((await runtime.wait(id)).error.code).toBe('model_unavailable');
  // One beside the slow call, and then its two attempts.
  expect(asked).toEqual(['slow', 'huge', 'huge', 'huge']);

  const policy = { attempts: 2, crashes: 1, baseMs: 0, maxMs: 0 };
  const attempts = createActor(retry, { input: { work: { name: 'plan', key: 1 }, policy } }).start();
  for (let count = 0; count < 20 && attempts.getSnapshot().status === 'active'; count++) {
    attempts.send({ type: 'deadline', at: 0 });
    attempts.send({ type: 'fail', at: 0, jitter: 0, message: '', isExcused: true });
  }
  expect(attempts.getSnapshot()).toMatchObject({ value: 'failed', context: { attempt: 12 } });
});

describe('a call that waits for its turn', () => {
  test("spends no attempt, and holds neither memory nor the place of another model's run", async () => {
    const { model, asked, endOne } = gated({ concurrency: 1 });
    const others = [{ name: 'other', model: scriptedModel(['Hi']) }];
    const runtime = await openRuntime({ model, retry: { attempts: 1 } }, { others, concurrency: 2 });
    await runtime.start('clerk', 'a');
    const ids = [];
    for (const input of 'bcd') ids.push(await startQueued(runtime, input));
    expect((await runtime.run('other', 'Go')).output).toBe('Hi');
    await expect.poll(async () => (await runtime.diagnostics.health()).sessions).toBe(1);

    for (const _ of 'abcd') await endOne();
    for (const id of ids) {
      expect(await runtime.wait(id)).toMatchObject({ output: 'Done.', usage: { modelCalls: 1 } });
      expect(ofType(await Array.fromAsync(runtime.events(id)), 'retry')).toEqual([]);
    }
    expect(asked).toHaveLength(4);
  });

  test("does not wait behind all of another tenant's", async () => {
    const { model, asked, endOne } = gated({ concurrency: 1 });
    const runtime = await openRuntime({ model });
    await runtime.start('clerk', 'a', { tenant: 'flood' });
    for (const input of 'bcd') await startQueued(runtime, input, { tenant: 'flood' });
    await startQueued(runtime, 'X', { tenant: 'small' });
    for (const _ of 'abXcd') await endOne();
    expect(asked.join('')).toBe('abXcd');
  });

  test('can be cancelled at no cost, and its turn passes on', async () => {
    const { model, asked, endOne } = gated({ concurrency: 1 });
    const runtime = await openRuntime({ model });
    const first = await runtime.start('clerk', 'a');
    const [cancelled, last] = [await startQueued(runtime, 'b'), await startQueued(runtime, 'c')];
    expect(await runtime.cancel(cancelled)).toMatchObject({ status: 'cancelled', usage: { modelCalls: 0 } });
    await runtime.cancel(first.id);
    for (const _ of 'ac') await endOne();
    expect((await runtime.wait(last)).output).toBe('Done.');
    expect(asked.join('')).toBe('ac');
  });

  test('outlives the worker whose queue it was in', async () => {
    const store = sqliteStore(join(scratch(), 'queue.db'));
    const before = await openRuntime({ model: gated({ concurrency: 1 }).model }, { store });
    await before.start('clerk', 'a');
    const id = await startQueued(before, 'b');
    await before.close();

    const clock = skippingClock();
    clock.skip(10_000);
    const agents = [{ name: 'clerk', model: scriptedModel(['Done.']) }];
    const after = await createRuntimeIn(clock, { agents, store });
    onTestFinished(() => after.close());
    expect(await after.wait(id)).toMatchObject({ output: 'Done.', usage: { modelCalls: 1 } });
  });
});

describe('while a model is waiting out a rate limit', () => {
  const limited = { ...TOO_MANY, headers: { 'retry-after': '600' } };

  test('other runs wait too, and go on when it ends', async () => {
    const { model, requests } = await serve('compatible:m', () => (requests.length > 1 ? 'Done.' : limited));
    const clock = skippingClock();
    const agents = [{ name: 'clerk', model, retry: { attempts: 1 } }];
    const runtime = await createRuntimeIn(clock, { agents, store: sqliteStore(':memory:') });
    onTestFinished(() => runtime.close());
    expect((await runtime.run('clerk', 'a')).error.code).toBe('model_unavailable');
    const id = await startQueued(runtime, 'b');
    expect(requests).toHaveLength(1);
    clock.skip(600_000);
    expect((await runtime.wait(id)).output).toBe('Done.');
  });

  test('its fallback is asked at once', async () => {
    const { model, requests } = await serve('compatible:m', () => ({
      ...TOO_MANY,
      headers: { 'retry-after': '600' },
    }));
    const runtime = await openRuntime({ model: [model, scriptedModel(['Done.'])] });
    for (const input of 'ab') expect((await runtime.run('clerk', input)).output).toBe('Done.');
    expect(requests).toHaveLength(1);
  });
});

test('the limit falls to what the provider was serving, and grows back to the concurrency', () => {
  const actor = createActor(limiter, { input: { concurrency: 20 } }).start();
  const fill = () => {
    while (actor.getSnapshot().can({ type: 'acquire' })) actor.send({ type: 'acquire' });
    return actor.getSnapshot().context.inFlight;
  };
  const after = (count, event) => times(count, () => (actor.send(event), fill())).at(-1);
  expect(fill()).toBe(20);
  expect(after(16, { type: 'rateLimited', at: 0, baseMs: 500, maxMs: 500 })).toBe(4);
  expect([11, 1, 5, 30, 30].map((count) => after(count, { type: 'succeeded' }))).toEqual([4, 5, 6, 16, 20]);
});
