import * as entry from 'detent/guardrails';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ToolError } from '../../guardrails/errors.ts';
import { redisServer, startRedis } from '../support/redis.ts';

const { guardExecute, MemoryStorage, RedisStorage, setShadowMode } = entry;
const KEY = 'detent:guardrails';

/** Each action is named after its tier. */
function guarded(options = {}) {
  const ran: unknown[] = [];
  const storage = new MemoryStorage();
  const executor = { execute: (action, args) => ran.push({ action, ...args }) };
  const run = (action: string, more = {}, args = {}) =>
    guardExecute({ storage, executor, policy: (name) => name, ...options, ...more }, action, args);
  return { ran, storage, run };
}

const throwing = (error: Error) => ({ executor: { execute: () => Promise.reject(error) } });

test('the entry exports these values and no others', () => {
  const names = `D1Storage MemoryStorage RedisStorage ReflectGate defaultToolTier guardExecute isMutationTier
    missingPerspectives normalizeActions setShadowMode`;
  expect(Object.keys(entry).sort()).toEqual(names.split(/\s+/));
});

test('a cap of 30 lets exactly 30 of 200 simultaneous calls run, and low calls still run', async () => {
  const { ran, run } = guarded({ dailyCap: 30 });
  const results = await Promise.all(Array.from({ length: 200 }, () => run('mid')));
  expect(ran).toHaveLength(30);
  expect(results.filter((result) => result.summary.includes('30 of 30'))).toHaveLength(170);
  expect(await run('low')).toMatchObject({ ok: true, simulated: false, blocked: false, data: 31 });
});

test.skipIf(!redisServer)('two Redis clients share one cap, and another prefix has its own', async () => {
  const redis = await startRedis();
  const clients = [new Redis(redis.url), new Redis(redis.url)];
  onTestFinished(async () => {
    await Promise.all(clients.map((client) => client.quit()));
    await redis.stop();
  });
  const { ran, run } = guarded({ dailyCap: 30 });
  const results = await Promise.all(
    Array.from({ length: 200 }, (_, n) => run('mid', { storage: new RedisStorage(clients[n % 2]) })),
  );
  expect(ran).toHaveLength(30);
  expect(results.filter((result) => result.summary.includes('30 of 30'))).toHaveLength(170);
  expect((await run('mid', { storage: new RedisStorage(clients[0], { prefix: 'other:' }) })).ok).toBe(true);
});

test('a high action runs only on a plain yes, and with the arguments that were shown', async () => {
  const { ran, run } = guarded();
  for (const approve of [undefined, () => false, () => 'no', () => Promise.reject(new Error('down'))]) {
    expect(await run('high', { approve })).toMatchObject({ ok: false, blocked: true });
  }
  const args = { usd: 10 };
  const approve = (_, shown) => {
    args.usd = shown.usd = 900;
    return true;
  };
  await run('high', { approve }, args);
  expect(ran).toEqual([{ action: 'high', usd: 10 }]);
});

test('nobody is asked once the budget is spent', async () => {
  const approve = vi.fn(() => true);
  expect((await guarded({ dailyCap: 0, approve }).run('high')).blocked).toBe(true);
  expect(approve).not.toHaveBeenCalled();
});

test('shadow mode simulates for free, and lets low actions run', async () => {
  const { ran, run, storage } = guarded({ dailyCap: 1, approve: () => true });
  await setShadowMode(storage, true);
  expect(await run('mid')).toMatchObject({ ok: false, simulated: true, blocked: false });
  await run('low');
  await setShadowMode(storage, ['high']);
  await run('mid');
  expect((await run('high')).simulated).toBe(true);
  expect(ran).toEqual([{ action: 'low' }, { action: 'mid' }]);
});

test.each([true, false])('a switch of shadow mode from %s during an approval runs nothing', async (from) => {
  const { ran, run, storage } = guarded();
  await setShadowMode(storage, from);
  const result = await run('high', { approve: () => setShadowMode(storage, !from).then(() => true) });
  expect([result.simulated, ran]).toEqual([true, []]);
});

test('only a ToolError gives the budget back', async () => {
  const { run } = guarded({ dailyCap: 2 });
  expect(await run('mid', throwing(new ToolError('No such channel')))).not.toHaveProperty('mayHaveApplied');
  for (const failing of [throwing(new Error('reset')), { executor: { execute: () => ({ ok: false }) } }]) {
    expect(await run('mid', failing)).toMatchObject({ ok: false, blocked: false, mayHaveApplied: true });
  }
  expect((await run('mid')).blocked).toBe(true);
});

test("a new day starts afresh, and neither a slow clock nor yesterday's failure adds to it", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2025-03-01T23:59Z') });
  onTestFinished(() => void vi.useRealTimers());
  const { ran, run } = guarded({ dailyCap: 1 });
  async function execute() {
    vi.setSystemTime('2025-03-02T00:01Z');
    await run('mid');
    throw new ToolError('Nothing done');
  }
  await run('mid', { executor: { execute } });
  await run('mid');
  vi.setSystemTime('2025-03-01T23:59Z');
  await run('mid');
  expect(ran).toHaveLength(1);
});

test.each(['', '{"format":1', '{"format":2,"shadow":false,"day":"2025-01-01","used":{}}'])(
  'the stored record %j blocks, and is left untouched',
  async (record) => {
    const { ran, run, storage } = guarded();
    await storage.compareAndSet(KEY, null, record);
    expect(await run('mid')).toMatchObject({ blocked: true, summary: expect.stringContaining(KEY) });
    await expect(setShadowMode(storage, false)).rejects.toMatchObject({ code: 'unsupported_format' });
    expect([ran, await storage.get(KEY)]).toEqual([[], record]);
  },
);

test('a storage that is down, or a tier that is not one, blocks', async () => {
  const { ran, run } = guarded();
  const storage = { get: async () => null, compareAndSet: () => Promise.reject(new Error('down')) };
  expect((await run('mid', { storage })).summary).toContain('down');
  expect((await run('medium')).summary).toContain('"medium"');
  expect(ran).toEqual([]);
});

test('wrong options throw, and name the option', async () => {
  const { run, storage } = guarded();
  await expect(run('mid', { dailyCap: Number.NaN })).rejects.toThrow('dailyCap');
  await expect(setShadowMode(storage, ['delete_*'])).rejects.toThrow('whole name');
  await expect(setShadowMode(storage, 'false')).rejects.toMatchObject({ code: 'invalid_input' });
});

test('console logs an action without its arguments, and a failing logger changes no result', async () => {
  const info = vi.spyOn(console, 'info').mockImplementation(() => {
    throw new Error('full');
  });
  onTestFinished(() => info.mockRestore());
  expect((await guarded({ logger: console }).run('mid', {}, { password: 'x' })).ok).toBe(true);
  expect(info.mock.calls).toEqual([
    [{ action: 'mid', tier: 'mid', ok: true, simulated: false, blocked: false }, 'mid succeeded.'],
  ]);
});

test.each([{ dailycap: 1 }, { daily_limit: 1 }, { shadow: true }, { dryRun: true }])(
  'the unknown safeguard %j blocks changes and is named, and reads still run',
  async (option) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const { run } = guarded(option);
    expect(await run('mid')).toMatchObject({
      blocked: true,
      summary: expect.stringContaining(Object.keys(option)[0]),
    });
    expect((await run('low')).ok).toBe(true);
  },
);

test('any other unknown option gets one warning', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { run } = guarded({ loger: console });
  expect([(await run('mid')).ok, (await run('mid')).ok]).toEqual([true, true]);
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/"loger".*logger/)]]);
});

test('an executor that is a generator runs to its end', async () => {
  async function* execute() {
    yield 'working';
    yield 'done';
  }
  expect(await guarded({ executor: { execute } }).run('mid')).toMatchObject({ ok: true, data: 'done' });
});

test("an executor's error is logged with its stack, whatever its message is", async () => {
  const logger = { info: vi.fn() };
  const error = Object.assign(new Error(), { message: Symbol('declined') });
  const result = await guarded({ ...throwing(error), logger }).run('mid');
  expect(result).toMatchObject({ mayHaveApplied: true, summary: expect.stringContaining('declined') });
  await guarded({ ...throwing(new Error('No', { cause: 'Why' })), logger }).run('mid');
  expect(logger.info.mock.lastCall[0]).toMatchObject({ stack: expect.any(String), cause: { error: 'Why' } });
});
