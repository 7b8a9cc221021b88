// The two workflows of examples/, proved as a user would prove their own.
import assert from 'node:assert';
import { crashTest, explore, scriptedModel } from 'detent/testing';
import { describe, expect, test } from 'vitest';
import { orderWorkflow } from '../../examples/order.ts';
import { returnsWorkflow } from '../../examples/returns.ts';

const applied = (calls, actor) =>
  calls.filter((call) => call.actor === actor && (call.outcome === 'succeeded' || call.mayHaveApplied))
    .length;

describe('the return', () => {
  const input = { complaint: 'The kettle leaks.', order: { orderId: '7', usd: 40 } };
  const model = () => scriptedModel(['{"isReturnable":true}']);

  test('reaches every state, can always end, and never refunds twice', async () => {
    const { problems } = await explore(
      returnsWorkflow(model(), () => {}),
      {
        input,
        outputs: { triage: [{ object: { isReturnable: true } }, { object: { isReturnable: false } }] },
        invariant: ({ calls }) => applied(calls, 'refund') <= 1,
      },
    );
    expect(problems).toEqual([]);
  });

  test.each([
    ['arrives', ['refunded 1', 'refunding 0', 'refunding 1']],
    ['never comes', ['lapsed 0']],
  ])('survives any crash when the parcel %s', async (parcel, expected) => {
    const endings = new Set();
    const { failures } = await crashTest({
      setup() {
        let refunds = 0;
        return {
          definition: returnsWorkflow(model(), () => refunds++),
          check: (run) => endings.add(`${run.state as string} ${refunds}`),
        };
      },
      input,
      drive: (runtime, run) => parcel === 'arrives' && runtime.send(run.id, { type: 'parcel.arrived' }),
    });
    expect(failures).toEqual([]);
    // The refund has no reconcile, so a crash during it leaves the run waiting for a person.
    expect(endings).toEqual(new Set(expected));
  });
});

describe('the order', () => {
  const orderOn = (lines: string[]) =>
    orderWorkflow({ append: (line) => lines.push(line), lines: () => lines });

  test('reaches every state, can always end, and ships only what was charged once', async () => {
    const { problems } = await explore(orderOn([]), {
      input: { sku: 'kettle', usd: 40 },
      invariant({ calls }) {
        assert(applied(calls, 'charge') <= 1, 'charged twice');
        assert(applied(calls, 'ship') <= applied(calls, 'charge'), 'shipped unpaid');
      },
    });
    expect(problems).toEqual([]);
  });

  test.each([
    ['kettle', ['charge', 'ship']],
    ['piano', ['charge', 'refund']],
  ])('of a %s survives any crash', async (sku, effects) => {
    const { failures, crashPoints } = await crashTest({
      setup() {
        const lines = [];
        const done = () => lines.filter((line) => line !== 'email').map((line) => line.split(' ')[0]);
        return { definition: orderOn(lines), check: () => assert.deepEqual(done(), effects) };
      },
      input: { sku, usd: 40 },
    });
    expect(failures).toEqual([]);
    expect(crashPoints).toBeGreaterThan(10);
  });
});
