import { join } from 'node:path';
import { createRuntime, definePlugin } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../support/scratch.ts';
import { tool } from './hosting.ts';
import { calling, running } from './runtime.ts';

const SCRIPT = [calling('refund'), 'Done.'];

/** A plugin with one gated tool. Set `gate` or `version` to change its next life. */
function payments() {
  const state = { ledger: [], lives: 0, gate: undefined, version: 1 };
  const plugin = definePlugin({
    name: 'payments',
    async setup({ addTool }) {
      const life = ++state.lives;
      await state.gate?.promise;
      addTool(tool('refund', { version: state.version, execute: () => state.ledger.push(`life ${life}`) }));
    },
  });
  return { state, agent: { plugins: [plugin] } };
}

const blockedOn = (runtime, run) => async () => (await runtime.get(run.id)).blockedOn?.reason;

test('a new run waits for a loading plugin before the model is asked', async () => {
  const { state, agent } = payments();
  state.gate = Promise.withResolvers();
  const { runtime, model } = await running(SCRIPT, agent);
  const run = await runtime.start('main', 'Refund order 7');
  await expect.poll(blockedOn(runtime, run)).toBe('plugin');
  expect(model.requests).toEqual([]);
  state.gate.resolve();
  const { requests, blockedOn: stillBlocked } = await runtime.wait(run.id);
  expect(requests).toMatchObject([{ tool: 'refund' }]);
  expect(stillBlocked).toBeUndefined();
});

test('a call that is approved in the middle of a reload runs once, on the new fiber', async () => {
  const { state, agent } = payments();
  const { runtime } = await running(SCRIPT, agent);
  const run = await runtime.run('main', 'Refund order 7');
  state.gate = Promise.withResolvers();
  const reloading = runtime.plugins.reload('payments');
  await expect.poll(() => state.lives).toBe(2);
  await runtime.respond(run.id, run.requests[0].id, { type: 'approve' });
  await expect.poll(blockedOn(runtime, run)).toBe('plugin');
  state.gate.resolve();
  await reloading;
  expect(await runtime.wait(run.id)).toMatchObject({
    status: 'completed',
    receipt: [{ outcome: 'succeeded' }],
  });
  expect(state.ledger).toEqual(['life 2']);
});

test.each([
  ['comes back with another version', 'reload'],
  ['is unloaded', 'unload'],
])('an approval runs nothing once its tool %s, and the run still ends', async (_, verb) => {
  const { state, agent } = payments();
  const { runtime } = await running(SCRIPT, agent);
  const run = await runtime.run('main', 'Refund order 7');
  state.version = 2;
  await runtime.plugins[verb]('payments');
  await runtime
    .respond(run.id, run.requests[0].id, { type: 'approve' })
    .catch((error) => expect(error.code).toBe('conflict'));
  expect(await runtime.wait(run.id)).toMatchObject({
    status: 'completed',
    receipt: [{ outcome: 'superseded' }],
  });
  expect(state.ledger).toEqual([]);
});

/** Starts a call that waits for `gate`, of a plugin that needs another's service. */
async function callInFlight(limits?: { pluginSetupMs: number }) {
  const [started, gate, log] = [Promise.withResolvers<void>(), Promise.withResolvers<void>(), [] as string[]];
  const database = definePlugin({
    name: 'database',
    setup({ provide, onDispose }) {
      provide('db', {});
      onDispose(() => log.push('closed'));
    },
  });
  const execute = () => (started.resolve(), gate.promise.then(() => log.push('written')));
  const orders = definePlugin({
    name: 'orders',
    needs: ['db'],
    setup: ({ addTool }) => addTool(tool('refund', { tier: 'low', execute })),
  });
  const agents = [{ name: 'main', model: scriptedModel(SCRIPT), plugins: [orders, database] }];
  const runtime = await createRuntime({ agents, store: sqliteStore(':memory:'), limits });
  onTestFinished(() => (gate.resolve(), runtime.close()));
  await runtime.start('main', 'Refund order 7');
  await started.promise;
  return { runtime, gate, log };
}

test.each(['reload', 'unload'])('a %s lets a running call end before its services go', async (verb) => {
  const { runtime, gate, log } = await callInFlight();
  const leaving = runtime.plugins[verb]('database');
  await expect.poll(() => runtime.plugins.list()[0]).toMatchObject({ state: 'UNLOADING', tools: [] });
  gate.resolve();
  await leaving;
  expect(log).toEqual(['written', 'closed']);
});

test('a call that hangs does not keep its plugin loaded', async () => {
  const { runtime, log } = await callInFlight({ pluginSetupMs: 50 });
  expect((await runtime.plugins.unload('database')).state).toBe('DISPOSED');
  expect(log).toEqual(['closed']);
});

test('a recovered run waits for a plugin that is still loading', async () => {
  const { state, agent } = payments();
  const path = join(scratch(), 'runs.db');
  const first = await running(SCRIPT, agent, path);
  const run = await first.runtime.run('main', 'Refund order 7');
  await first.runtime.close();

  state.gate = Promise.withResolvers();
  const { runtime } = await running(SCRIPT, agent, path);
  await runtime.respond(run.id, run.requests[0].id, { type: 'approve' });
  await expect.poll(blockedOn(runtime, run)).toBe('plugin');
  expect(state.ledger).toEqual([]);
  state.gate.resolve();
  expect((await runtime.wait(run.id)).status).toBe('completed');
  expect(state.ledger).toEqual(['life 2']);
});

test('a run does not wait for plugins that failed or cannot come', async () => {
  const plugins = [
    definePlugin({ name: 'broken', setup: () => Promise.reject(new Error('no disk')) }),
    definePlugin({ name: 'orphan', needs: ['db'], setup() {} }),
  ];
  const { runtime } = await running(['Hello.'], { plugins });
  expect((await runtime.run('main', 'Hi')).output).toBe('Hello.');
  expect(runtime.plugins.list()).toMatchObject([{ state: 'FAILED' }, { state: 'PENDING', missing: ['db'] }]);
});
