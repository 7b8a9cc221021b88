import { expect, test } from 'vitest';
import { newLedger } from '../support/ledger.ts';
import { eachStore } from '../support/stores.ts';
import { startWorker } from '../support/worker.ts';
import { fulfil } from './fixtures/orders.ts';

const DAY_MS = 86_400_000;

eachStore('the order example, with a kill -9 before and after each commit', (newStore) => {
  test.each([
    ['kettle', 'shipped', ['charge', 'ship']],
    ['piano', 'refunded', ['charge', 'refund']],
  ])(
    'the %s is %s, charged once, and its timer fires once',
    { timeout: 600_000 },
    async (sku, state, effects) => {
      let boundary = 1;
      for (; ; boundary++) {
        const [{ location, namespace, ...store }, ledger] = [newStore(), newLedger()];
        const plan = { location, namespace, ledger: ledger.path, sku, boundary };
        const fate = await startWorker(new URL('fixtures/dying-worker.ts', import.meta.url), plan).exited;
        const { run, trace } = await fulfil(store.open(), ledger.path, sku, DAY_MS);

        const done = ledger.lines().map((line) => line.split(' ')[0]);
        const emails = run.receipt.filter(({ tool, outcome }) => tool === 'email' && outcome === 'succeeded');
        const timers = trace.filter(({ event }) => event.startsWith('xstate.after.grace'));
        expect({ boundary, state: run.state, done, timers: timers.length }).toEqual({
          boundary,
          state,
          done: [...effects, ...emails.map(() => 'email')],
          timers: 1,
        });
        if (fate === 0) break;
        expect(fate).toBe('SIGKILL');
      }
      // Five commits: the start, three results and the timer.
      expect(boundary).toBeGreaterThan(10);
    },
  );
});
