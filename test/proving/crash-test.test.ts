import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { asTool, defineAgent, defineTool } from 'detent';
import { crashTest, scriptedModel } from 'detent/testing';
import { defineWorkflow, fromTool } from 'detent/workflow';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';

const DAY = 86_400_000;
const REFUND = { calls: [{ tool: 'refund', input: { order: '7' } }] };
const agent = (name, model, tools) => defineAgent({ name, model, tools, reflect: false });

function refundTool(refunds: string[], declared = {}) {
  return defineTool({
    name: 'refund',
    description: 'Refund an order',
    input: z.object({ order: z.string() }),
    tier: 'high',
    execute: (_, { callId }) => refunds.push(callId),
    ...declared,
  });
}

/** An agent that refunds once. `declare` is given the bank's ledger, and gives the tool's further fields. */
function support(declare = (_refunds: string[]) => ({}), more = {}) {
  return crashTest({
    setup() {
      const refunds = [];
      const tools = [refundTool(refunds, declare(refunds))];
      return {
        definition: agent('support', scriptedModel([REFUND, 'Done.']), tools),
        check: () => assert(refunds.length <= 1, 'refunded twice'),
      };
    },
    input: 'Refund order 7',
    ...more,
  });
}

describe('crashTest, of an agent', () => {
  test.each([
    ['declares nothing', () => ({})],
    [
      'is truly idempotent',
      (refunds) => ({
        idempotent: true,
        async execute(_, { callId }) {
          await sleep(5);
          if (!refunds.includes(callId)) refunds.push(callId);
        },
      }),
    ],
    [
      'has a true reconcile',
      (refunds) => ({ reconcile: () => ({ outcome: refunds.length > 0 ? 'applied' : 'not_applied' }) }),
    ],
  ])('passes a tool that %s', async (_, declare) => {
    const { ok, crashPoints, failures } = await support(declare);
    expect({ ok, failures }).toEqual({ ok: true, failures: [] });
    expect(crashPoints).toBeGreaterThan(8);
  });

  test('catches a false idempotent, and tells how', async () => {
    const { ok, failures } = await support(() => ({ idempotent: true }));
    expect(ok).toBe(false);
    expect(failures.map(({ story }) => story)).toMatchInlineSnapshot(`
      [
        "check failed: refunded twice

      With one crash:
         1. A run of support starts.
         2. refund waits for approval.
         3. The request is approved.
         4. refund is to be called with {"order":"7"}.
         5. refund ends as succeeded. Returned: 1 (not stored)
         6. CRASH, and the commit is lost. Another process takes over.
         7. refund is called again, since it is declared idempotent or read-only.
         8. refund ends as succeeded. Returned: 2
         9. The run ends as completed.
      ",
      ]
    `);
  });

  test.each([
    ['not_applied', 'said not_applied, of a call that had been applied'],
    ['applied', 'said applied, of a call that had never begun'],
  ])('catches a reconcile that always says %s, though the check holds', async (outcome, lie) => {
    const { failures } = await support(() => ({ reconcile: () => ({ outcome }) }));
    expect(failures.map(({ message }) => message)).toEqual([`The reconcile of refund ${lie}.`]);
  });

  test('does not blame reconcile for what a person says', async () => {
    const respond = ({ type }) =>
      type === 'approval' ? { type: 'approve' } : { type: 'resolve', outcome: 'not_applied' };
    expect((await support(undefined, { respond })).failures).toEqual([]);
  });

  test('tries no crash if the scenario fails without one', async () => {
    const report = await support((refunds) => ({ execute: () => refunds.push('a', 'b') }));
    expect(report).toMatchObject({
      ok: false,
      crashPoints: 0,
      failures: [{ story: expect.stringContaining('Even with no crash') }],
    });
  });

  test('crashes a child too, and lets drive finish its suspended call', async () => {
    const endings = new Set();
    const { failures } = await crashTest({
      setup() {
        const jobs = [];
        const execute = (_, { runId, callId, suspend }) => (
          jobs.push([runId, callId]),
          suspend({ timeoutMs: DAY })
        );
        const tools = [refundTool([], { execute })];
        const clerk = agent('clerk', scriptedModel([REFUND, 'Refunded.']), tools);
        const model = scriptedModel([{ calls: [{ tool: 'clerk', input: { task: 'Refund 7' } }] }, 'Done.']);
        return {
          definition: agent('lead', model, [asTool(clerk, { description: 'Refunds' })]),
          drive: (runtime) => jobs[0] && runtime.finishCall(...jobs[0], { output: 'paid' }),
          check: (run) => endings.add(`${run.status}, ${jobs.length} started`),
        };
      },
      input: 'Refund order 7',
    });
    expect(failures).toEqual([]);
    expect(endings).toEqual(new Set(['completed, 1 started', 'waiting, 0 started']));
  });

  test('times out a model, a tool and a reconcile that hang, on the virtual clock', async () => {
    const never = () => new Promise(() => {});
    let calm;
    const { failures } = await crashTest({
      setup() {
        let asked = 0;
        const model = scriptedModel(({ turn }) => (asked++ === 0 ? never() : turn === 0 ? REFUND : 'Done.'));
        const tools = [refundTool([], { execute: never, reconcile: never })];
        return { definition: agent('support', model, tools), check: (run) => (calm ??= run) };
      },
      input: 'Refund order 7',
      patienceMs: 20,
    });
    expect(failures).toEqual([]);
    expect(calm.requests).toMatchObject([{ type: 'unknown_outcome' }]);
  });

  test('refuses a misspelt check, which would let anything pass', async () => {
    const definition = defineAgent({ name: 'support', model: scriptedModel(['Done.']) });
    await expect(crashTest({ setup: () => ({ definition, cheque() {} }), input: 'Hello' })).rejects.toThrow(
      'cheque',
    );
  });
});

describe('crashTest, of a workflow', () => {
  function returns({ onRefunding = (_mails: string[]) => {}, drive, declared = {} }) {
    const states = new Set();
    const report = crashTest({
      setup() {
        const [refunds, mails] = [[], []];
        const src = fromTool(refundTool(refunds, declared));
        const machine = createMachine({
          initial: 'awaiting',
          states: {
            awaiting: { on: { arrived: 'refunding' }, after: { [14 * DAY]: 'lapsed' } },
            refunding: {
              entry: () => onRefunding(mails),
              invoke: {
                src,
                input: { order: '7' },
                onDone: { target: 'refunded', guard: ({ event }) => event.output > 0 },
                onError: 'lapsed',
              },
            },
            refunded: { type: 'final' },
            lapsed: { type: 'final' },
          },
        });
        return {
          definition: defineWorkflow({ name: 'returns', machine }),
          check(run) {
            states.add(run.state);
            assert(mails.length <= 1, 'mailed twice');
          },
        };
      },
      drive,
    });
    return report.then(({ failures }) => ({ failures, states }));
  }
  const drive = (runtime, run) => runtime.send(run.id, { type: 'arrived' });

  test('lets 14 days pass when nobody gives an event', async () => {
    expect(await returns({})).toEqual({ failures: [], states: new Set(['lapsed']) });
  });

  test('passes one that ends as it would have, or waits on an unknown outcome', async () => {
    expect(await returns({ drive })).toEqual({ failures: [], states: new Set(['refunded', 'refunding']) });
  });

  test('catches a plain action that writes', async () => {
    const { failures } = await returns({ drive, onRefunding: (mails) => mails.push('On its way') });
    expect(failures.map(({ story }) => story)).toMatchInlineSnapshot(`
      [
        "check failed: mailed twice

      With one crash:
         1. A run of returns starts.
         2. The machine is in awaiting.
         3. The event {"type":"arrived"} arrives. (not stored)
         4. The machine is in refunding. (not stored)
         5. CRASH, and the commit is lost, though the actions of those states have run. Another process takes over.
         6. The event {"type":"arrived"} arrives.
         7. The machine is in refunding.
         8. refund waits for approval.
         9. The request is approved.
        10. refund is to be called with {"order":"7"}.
        11. refund ends as succeeded. Returned: 1
        12. The machine is in refunded.
        13. The run ends as completed.
      ",
      ]
    `);
  });

  test("catches a reconcile that leaves out the output which the machine's guard reads", async () => {
    const { failures } = await returns({ drive, declared: { reconcile: () => ({ outcome: 'applied' }) } });
    expect(failures.at(-1).message).toBe(
      'The run is waiting in state "refunding". With no crash it is completed in state "refunded".',
    );
  });

  test('gives up on one that never ends', async () => {
    const machine = createMachine({
      initial: 'polling',
      states: {
        polling: {
          after: { [DAY]: { target: 'polling', reenter: true } },
        },
      },
    });
    const { failures } = await crashTest({
      setup: () => ({ definition: defineWorkflow({ name: 'poll', machine }) }),
    });
    expect(failures).toMatchObject([{ message: 'The run has not ended after 1000 commits.' }]);
    expect(failures[0].story.split('\n').length).toBeLessThan(40);
  });
});

test("a story tells a child's ending from its parent's", async () => {
  const helper = defineAgent({ name: 'helper', model: scriptedModel(['Found.']) });
  const model = scriptedModel([{ calls: [{ tool: 'helper', input: { task: 'Look' } }] }, 'Done.']);
  const definition = defineAgent({ name: 'lead', model, tools: [asTool(helper, { description: 'Help' })] });
  const { failures } = await crashTest({ setup: () => ({ definition, check: () => false }), input: 'Go' });
  expect(failures[0].story).toMatch(/The run of helper ends as completed[^]*The run ends as completed/);
});
