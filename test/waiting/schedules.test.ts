import { hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, defineAgent, defineTool } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { detent, detentJson, launch } from '../cli/command.ts';
import { manualClock } from '../scenarios/fixtures/clock.ts';
import { scratch } from '../support/scratch.ts';
import { eachStore } from '../support/stores.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const wipe = defineTool({
  name: 'wipe',
  description: 'Wipe',
  input: z.object({}),
  tier: 'high',
  execute() {},
});
const agents = [
  defineAgent({ name: 'ops', model: scriptedModel(() => 'Fine.') }),
  defineAgent({
    name: 'asker',
    model: scriptedModel(() => ({ calls: [{ tool: 'wipe', input: {} }] })),
    tools: [wipe],
  }),
];
const hourly = { name: 'hourly', cron: '0 * * * *', agent: 'ops', input: 'Check the backups' };

/** Workers on one store and one clock. `dies` is asked before and after each call that a worker makes to the store. */
function site(store, start = '2030-06-01T12:10:00Z') {
  const clock = manualClock(start);
  const started: string[] = [];
  const warnings: string[] = [];
  let inFlight = 0;

  async function join(schedules, { dies = () => false, ...options } = {}) {
    const { promise: death, resolve: die } = Promise.withResolvers<void>();
    const worker = { isDead: false, isSlow: false, resume() {}, runtime: undefined };
    async function pass(method) {
      if (worker.isSlow && method === 'commit') await new Promise((resolve) => (worker.resume = resolve));
      if (!(worker.isDead ||= dies(method))) return;
      die();
      await new Promise(() => {});
    }
    async function connect(given) {
      const real = await store.open().connect(given);
      // Closing the connection keeps signals from a dead worker. One that was stopped cleanly has closed it already.
      void death.then(() => real.close()).catch(() => {});
      const call = async (method, args) => {
        await pass(method);
        inFlight++;
        const result = await real[method](...args).finally(() => inFlight--);
        if (method === 'commit' && result === 'committed') {
          started.push(...args[0].runs.filter((run) => run.isNew).map((run) => run.id));
        }
        await pass('after');
        return result;
      };
      return new Proxy(real, {
        get: (_, name) => (typeof real[name] === 'function' ? (...args) => call(name, args) : real[name]),
      });
    }
    const log = (fields, message) => fields.schedule && warnings.push(message);
    const logger = { info() {}, warn: log, error: log };
    const opening = createRuntimeIn(clock, { agents, schedules, logger, store: { connect }, ...options });
    worker.runtime = await Promise.race([opening, death]);
    onTestFinished(() => {
      worker.isDead = true;
      die();
    });
    return worker;
  }

  async function pass(ms) {
    clock.advance(ms);
    for (let calm = 0; calm < 10; calm = inFlight > 0 ? 0 : calm + 1) await nextTurn();
  }
  return { clock, started, warnings, join, pass };
}

eachStore('a schedule', (newStore) => {
  test.each([
    ['begins', '2030-03-30T23:50:00Z', 'fixed-20300331T010000Z'],
    ['ends', '2030-10-26T22:50:00Z', 'fixed-20301027T003000Z'],
  ])(
    'starts each tick once on three workers that are killed at random, as summer time %s',
    { timeout: 120_000 },
    async (_, start, fixed) => {
      const { clock, started, warnings, join, pass } = site(newStore(), start);
      const berlin = { ...hourly, timeZone: 'Europe/Berlin' };
      const schedules = [
        { ...berlin, name: 'fixed', cron: '30 2 * * *' },
        { ...berlin, name: 'often', cron: '*/20 * * * *' },
      ];
      let [throws, deaths] = [0, 0];
      const roll = () => hash('sha256', `${start} ${throws++}`, 'buffer')[0];
      const dies = (method) => roll() < (method === 'commit' ? 64 : 3) && ++deaths > 0;
      const first = await join(schedules);
      const { runtime: client } = await join([], { concurrency: 0 });
      await first.runtime.close();

      const workers = [];
      const options = { dies, leaseMs: 100, retentionMs: 0 };
      const isBusy = async () => (await client.list({ status: 'running' })).items.length > 0;
      const expected = [fixed];
      for (let step = 0; step < 24; step++) {
        await pass(10 * MINUTE - (clock.now() % (10 * MINUTE)));
        if (new Date(clock.now()).getUTCMinutes() % 20 === 0) {
          expected.push(`often-${new Date(clock.now()).toISOString().replaceAll(/[-:]|\.000/g, '')}`);
        }
        // Until a dead worker's run is recovered, or the next tick would rightly be skipped.
        do {
          for (let at = 0; at < 3; at++) {
            while (workers[at]?.isDead !== false) workers[at] = await join(schedules, options);
          }
          await pass(1000);
        } while (await isBusy());
      }
      expect(started.toSorted()).toEqual(expected.toSorted());
      expect(warnings).toEqual([]);
      expect(deaths).toBeGreaterThan(10);
    },
  );

  test('runs no tick from before it existed, and after downtime only the latest', async () => {
    const { started, join, pass } = site(newStore());
    await (await join([hourly])).runtime.close();
    expect(started).toEqual([]);
    await pass(5 * HOUR);
    const { runtime } = await join([hourly]);
    await join([hourly]);
    expect(started).toEqual(['hourly-20300601T170000Z']);
    expect(await runtime.wait(started[0])).toMatchObject({ status: 'completed', title: hourly.input });
    expect(await runtime.schedules.list()).toEqual([
      {
        name: 'hourly',
        cron: '0 * * * *',
        timeZone: 'UTC',
        agent: 'ops',
        lastTick: '2030-06-01T17:00:00.000Z',
        lastRunId: started[0],
        nextTick: '2030-06-01T18:00:00.000Z',
      },
    ]);
  });

  test('with a changed expression begins at its next tick, beside workers that have the old one or none', async () => {
    const { started, join, pass } = site(newStore());
    await join([hourly]);
    await join([]);
    await pass(30 * MINUTE);
    await join([{ ...hourly, cron: '30 * * * *' }]);
    await pass(20 * MINUTE);
    await pass(30 * MINUTE);
    expect(started).toEqual(['hourly-20300601T130000Z', 'hourly-20300601T133000Z']);
  });

  test('is not started again by a worker that wakes from a freeze after the run was deleted', async () => {
    const { started, join, pass } = site(newStore());
    const slow = await join([hourly]);
    slow.isSlow = true;
    await pass(HOUR);
    const { runtime } = await join([hourly]);
    await runtime.sessions.delete((await runtime.wait(started[0])).sessionId);
    slow.isSlow = false;
    slow.resume();
    await pass(0);
    expect(started).toHaveLength(1);
    expect((await runtime.sessions.list()).items).toEqual([]);
  });

  test('skips a tick, with one warning, while its last run is unfinished', async () => {
    const { started, warnings, join, pass } = site(newStore());
    const schedules = [{ ...hourly, agent: 'asker' }];
    const [{ runtime }] = [await join(schedules), await join(schedules)];
    await pass(HOUR);
    await pass(HOUR);
    expect(warnings).toEqual(['A tick was skipped, since run "hourly-20300601T130000Z" is unfinished.']);
    expect(await runtime.schedules.list()).toMatchObject([{ skipped: true, lastRunId: started[0] }]);
    await runtime.cancel(started[0]);
    await pass(HOUR);
    expect(started).toEqual(['hourly-20300601T130000Z', 'hourly-20300601T150000Z']);
  });

  test('starts its tick once the store is back', async () => {
    const { started, warnings, join, pass } = site(newStore());
    let isDown = false;
    const dies = () => {
      if (isDown) throw new Error('The store is down');
      return false;
    };
    await join([hourly], { dies });
    isDown = true;
    await pass(HOUR);
    await pass(1000);
    isDown = false;
    await pass(1000);
    expect(started).toEqual(['hourly-20300601T130000Z']);
    expect(warnings).toEqual(['A schedule cannot tick. Trying again every second.']);
  });
});

test.each([
  [{ cron: '61 * * * *' }, /"hourly" has a bad cron expression, "61 \* \* \* \*": .*minute/],
  [{ cron: '* * *' }, /bad cron expression/],
  [{ cron: '0 0 30 2 *' }, /no date matches it/],
  [{ cron: '2099-01-01T00:00:00' }, /it is a date/],
  [{ timeZone: 'Europe/Berlim' }, /"hourly".*timeZone.*IANA/],
  [{ timezone: 'Europe/Berlin' }, /timezone/],
  [{ name: 'every hour' }, /"every hour".*letters, digits/],
  [{ name: 'other' }, /Two schedules are named "other"/],
  [{ agent: 'opps' }, /"hourly".*no agent "opps"/],
  [{ input: ' ' }, /"hourly".*input must be text/],
])('a schedule with %j is refused, by its cause', async (fault, message) => {
  const schedules = [
    { ...hourly, name: 'other' },
    { ...hourly, ...fault },
  ];
  await expect(createRuntime({ agents, schedules, store: sqliteStore(':memory:') })).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringMatching(message),
  });
});

test("GET /v1/schedules shows a tenant's token only that tenant's", async () => {
  const schedules = [hourly, { ...hourly, name: 'theirs', tenant: 'acme' }];
  const runtime = await createRuntime({ agents, schedules, store: sqliteStore(':memory:'), concurrency: 0 });
  onTestFinished(() => runtime.close());
  const tokens = [undefined, 'acme'].map((tenant, at) => {
    return { token: `${at}`.repeat(32), name: `reader${at}`, scopes: ['read'], tenant };
  });
  const app = createApp(runtime, { tokens });
  const seen = tokens.map(async ({ token }) => {
    const response = await app.request('/v1/schedules', { headers: { authorization: `Bearer ${token}` } });
    return (await response.json()).map(({ name }) => name);
  });
  expect(await Promise.all(seen)).toEqual([['hourly', 'theirs'], ['theirs']]);
});

test(
  "a worker starts the config's schedules, and detent schedules lists them",
  { timeout: 60_000 },
  async () => {
    const place = { cwd: scratch() };
    writeFileSync(
      join(place.cwd, 'detent.config.mjs'),
      `import { scriptedModel } from 'detent/testing';
    export default {
      agents: [{ name: 'ops', model: scriptedModel(() => 'Fine.') }],
      schedules: [{ name: 'pulse', cron: '* * * * * *', agent: 'ops', input: 'Check' }],
    };`,
    );
    const worker = launch(place, ['worker']);
    await worker.printed('run.ended');
    expect((await worker.kill('SIGTERM')).status).toBe(0);
    const { json } = await detentJson(place, 'schedules');
    expect(json).toMatchObject([{ name: 'pulse', lastRunId: expect.stringMatching(/^pulse-\d{8}T\d{6}Z$/) }]);
    expect((await detent(place, 'schedules')).stdout).toContain(json[0].lastRunId);
  },
);
