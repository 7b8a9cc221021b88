// An ordinary machine behaves under Detent as it does under `createActor`, move by move.
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { eachStore } from '../support/stores.ts';
import { playInLockstep, type Start, underEngine } from './lockstep.ts';
import { scenarios } from './machines.ts';
import { randomScenarios } from './random-machines.ts';
import { underRuntime } from './support.ts';

async function expectSameEnd(name: string, start: Start) {
  const { status, output } = await playInLockstep(scenarios[name], start);
  expect({ status, output }).toEqual({ status: 'done', output: scenarios[name].output });
}

describe('the engine alone, with a JSON round trip at every step', () => {
  test.each(Object.keys(scenarios))('%s', (name) => expectSameEnd(name, underEngine));

  test('random machines', { timeout: 120_000 }, async () => {
    const endings = new Set();
    const property = fc.asyncProperty(randomScenarios, async (scenario) => {
      endings.add((await playInLockstep(scenario, underEngine)).status);
    });
    await fc.assert(property, { seed: 1, numRuns: 150, endOnFailure: true });
    expect(endings).toEqual(new Set(['active', 'done', 'failed']));
  });
});

eachStore('the runtime, with a restore after every commit', (newStore) => {
  test.each(Object.keys(scenarios))('%s', (name) => expectSameEnd(name, underRuntime(newStore())));

  test('random machines', { timeout: 120_000 }, async () => {
    const property = fc.asyncProperty(randomScenarios, async (scenario) => {
      const opened = [];
      await playInLockstep(scenario, underRuntime(newStore(), opened)).finally(async () => {
        // A runtime waits for its running calls before it closes.
        const [{ id, finishReason }] = (await opened[0].list()).items;
        if (!finishReason) await opened[0].cancel(id);
        await opened[0].close();
      });
    });
    await fc.assert(property, { seed: 2, numRuns: 25, endOnFailure: true });
  });
});
