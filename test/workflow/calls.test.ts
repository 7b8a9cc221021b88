// A workflow's actors are calls like an agent's.
import { asTool, defineAgent, TerminalError, ToolError } from 'detent';
import { scriptedModel } from 'detent/testing';
import { defineWorkflow, fromAgent, fromTool } from 'detent/workflow';
import { expect, test } from 'vitest';
import { assign, createActor, createMachine, fromPromise, setup, toPromise } from 'xstate';
import { z } from 'zod';
import { agentWith, tool } from '../kernel/support.ts';
import { newSqliteStore } from '../support/stores.ts';
import { DAY_MS, final, open } from './support.ts';

const keep = (field: string) => assign({ [field]: ({ event }) => event[field] });

/** Invokes one actor with the run's input, and gives its `output` or `error`. The event `leave` abandons it. */
function calling(logic, options = {}) {
  const machine = setup({ actors: { work: logic } }).createMachine({
    context: ({ input }) => ({ input }),
    initial: 'working',
    states: {
      working: {
        invoke: {
          src: 'work',
          input: ({ context }) => context.input,
          onDone: { target: 'over', actions: keep('output') },
          onError: { target: 'over', actions: keep('error') },
        },
        on: { leave: 'over' },
      },
      over: final,
    },
    output: ({ context: { output, error } }) => ({ output, error }),
  });
  return defineWorkflow({ name: 'job', machine, ...options });
}

const runtimeOf = (workflow, options = {}) => open(newSqliteStore(), { workflows: [workflow], ...options });
const runOnce = async (workflow, input?) => (await runtimeOf(workflow)).run('job', input);
const refund = (traits = {}, execute = ({ usd }) => ({ refunded: usd })) =>
  tool('refund', execute, { input: z.object({ usd: z.number() }), tier: 'mid', ...traits });

test('a high-tier tool waits for a person, who can edit it from a process that has the workflow', async () => {
  const runtime = await runtimeOf(calling(fromTool(refund({ tier: 'high' }))));
  const waiting = await runtime.run('job', { usd: 50 });
  expect(waiting).toMatchObject({
    agent: 'job',
    status: 'waiting',
    state: 'working',
    requests: [{ tool: 'refund' }],
  });
  await runtime.respond(waiting.id, waiting.requests[0].id, { type: 'approve', input: { usd: 20 } });
  expect(await runtime.wait(waiting.id)).toMatchObject({
    status: 'completed',
    state: 'over',
    object: { output: { refunded: 20 } },
    receipt: [{ tool: 'refund', tier: 'high', outcome: 'succeeded' }],
  });
});

test('a process that lacks the workflow can read, approve and cancel', async () => {
  const store = newSqliteStore();
  const worker = await open(store, { workflows: [calling(fromTool(refund({ tier: 'high' })))] });
  const [approved, cancelled] = [await worker.run('job', { usd: 1 }), await worker.run('job', { usd: 2 })];
  const client = await open(store, { agents: [] }, worker.clock);
  await client.respond(approved.id, approved.requests[0].id, { type: 'approve' });
  expect(await client.cancel(cancelled.id)).toMatchObject({
    status: 'cancelled',
    state: 'working',
    requests: [],
  });
  worker.clock.now += 1000;
  expect(await worker.wait(approved.id)).toMatchObject({ object: { output: { refunded: 1 } } });
});

const throwing = (thrown) => () => {
  throw thrown;
};
const declined = Object.assign(new RangeError('Declined'), {
  code: 402,
  detail: { retry: false },
  socket: new Map(),
});

test.each([
  ['invalid', refund(), {}, { usd: 'plenty' }, { message: expect.stringContaining('usd') }],
  ['denied', refund(), { rules: [{ tool: 'refund', decision: 'deny', reason: 'Never.' }] }, { usd: 1 }, {}],
  ['blocked', refund({ spends: (input) => input }), { budget: { amounts: { usd: 5 } } }, { usd: 6 }, {}],
  [
    'failed',
    refund({}, throwing(new ToolError('No order'))),
    {},
    { usd: 1 },
    { name: 'ToolError', message: 'No order' },
  ],
  [
    'failed',
    refund({}, throwing(declined)),
    {},
    { usd: 1 },
    { name: 'RangeError', message: 'Declined', code: 402, detail: { retry: false }, mayHaveApplied: true },
  ],
])('a call that ends as %s reaches onError as plain data', async (outcome, tool, options, input, more) => {
  const { object } = await runOnce(calling(fromTool(tool), options), input);
  expect(object).toEqual({ error: { outcome, message: expect.any(String), ...more } });
});

test('a rejection and an expiry reach onError', async () => {
  const runtime = await runtimeOf(calling(fromTool(refund({ tier: 'high' }))));
  const [rejected, ignored] = [await runtime.run('job', { usd: 1 }), await runtime.run('job', { usd: 2 })];
  const after = await runtime.respond(rejected.id, rejected.requests[0].id, {
    type: 'reject',
    reason: 'Fraud',
  });
  expect(after.object.error).toEqual({ outcome: 'rejected', message: expect.stringContaining('Fraud') });
  runtime.clock.now += 8 * DAY_MS;
  expect((await runtime.wait(ignored.id, { until: 'ended' })).object.error.outcome).toBe('expired');
});

test('a machine may ask again for what was rejected, but not as the tool of a model', async () => {
  const resubmitting = defineWorkflow({
    name: 'job',
    machine: createMachine(
      {
        initial: 'asking',
        states: {
          asking: { invoke: { src: 'refund', input: { usd: 1 }, onDone: 'over', onError: 'askingAgain' } },
          askingAgain: { invoke: { src: 'refund', input: { usd: 1 }, onDone: 'over', onError: 'over' } },
          over: final,
        },
      },
      { actors: { refund: fromTool(refund({ tier: 'high' })) } },
    ),
  });
  const model = scriptedModel([{ calls: [{ tool: 'job' }] }, 'Done.']);
  const tools = [asTool(resubmitting, { description: 'Refunds' })];
  const agents = [defineAgent({ name: 'lead', model, tools, reflect: false })];
  const runtime = await open(newSqliteStore(), { workflows: [resubmitting], agents });
  async function outcomesAfterRejection(name) {
    const { id, requests } = await runtime.run(name, 'Refund');
    await runtime.respond(id, requests[0].id, { type: 'reject' });
    const isSettled = ({ receipt, requests, status }) =>
      status === 'completed' || (receipt.length === 2 && requests.length === 1);
    await expect.poll(async () => isSettled(await runtime.get(id))).toBe(true);
    return (await runtime.get(id)).receipt.map(({ outcome }) => outcome);
  }
  expect(await outcomesAfterRejection('job')).toEqual(['rejected', 'pending']);
  expect(await outcomesAfterRejection('lead')).toEqual(['rejected', 'rejected']);
});

test('an error that nothing handles fails the run and names the state, and a TerminalError cannot be handled', async () => {
  const machine = setup({ actors: { work: fromPromise(throwing(new Error('Declined'))) } }).createMachine({
    initial: 'charging',
    states: { charging: { invoke: { src: 'work' } } },
  });
  expect((await runOnce(defineWorkflow({ name: 'job', machine }))).error).toEqual({
    code: 'unhandled_error',
    message: expect.stringMatching(/"charging".*Declined/),
  });
  const frozen = calling(fromPromise(throwing(new TerminalError('Frozen'))));
  expect((await runOnce(frozen)).error).toEqual({ code: 'tool_terminal', message: 'work: Frozen' });
});

test('shadow mode runs nothing, and goes on through onDone', async () => {
  const shadowed = refund({ preview: ({ usd }) => `Refund $${usd}` }, throwing(new Error('It ran')));
  expect(await runOnce(calling(fromTool(shadowed), { shadow: true }), { usd: 3 })).toMatchObject({
    object: { output: { simulated: true, preview: 'Refund $3' } },
    receipt: [{ outcome: 'simulated' }],
  });
});

function fanOut(logic, count: number, options = {}) {
  const spawnAll = ({ spawn }) => ({
    calls: Array.from({ length: count }, () => spawn('work', { input: { usd: 4 } })),
  });
  const tally = { actions: assign({ ended: ({ context }) => context.ended + 1 }) };
  const machine = setup({ actors: { work: logic } }).createMachine({
    context: { ended: 0 },
    initial: 'working',
    states: {
      working: {
        entry: assign(spawnAll),
        on: { 'xstate.done.actor.*': tally, 'xstate.error.actor.*': tally },
        always: { guard: ({ context }) => context.ended === count, target: 'over' },
      },
      over: final,
    },
  });
  return defineWorkflow({ name: 'job', machine, ...options });
}

test('calls that start together share a budget, and a refusal of one stops no other', async () => {
  const { receipt } = await runOnce(
    fanOut(fromTool(refund({ spends: (input) => input })), 3, { budget: { amounts: { usd: 10 } } }),
  );
  expect(receipt.map(({ outcome }) => outcome)).toEqual(['succeeded', 'succeeded', 'blocked']);
});

test("a workflow has no budget unless it is given one, and so passes an agent's 100 calls", async () => {
  const { receipt } = await runOnce(
    fanOut(
      fromPromise(async () => {}),
      101,
      { shadow: false },
    ),
  );
  expect(receipt.filter(({ outcome }) => outcome === 'succeeded')).toHaveLength(101);
});

test('a plain promise is a mid write, unless `actors` says otherwise', async () => {
  const echo = fromPromise(async ({ input }) => input);
  expect(await runOnce(calling(echo), {})).toMatchObject({
    object: { output: {} },
    receipt: [{ tool: 'work', tier: 'mid' }],
  });
  expect(await runOnce(calling(echo, { actors: { work: { readOnly: true } } }), [1])).toMatchObject({
    object: { output: [1] },
    receipt: [],
  });
  const byAmount = calling(echo, { actors: { work: { tier: (usd) => (usd > 10 ? 'high' : 'mid') } } });
  expect([(await runOnce(byAmount, 5)).status, (await runOnce(byAmount, 50)).status]).toEqual([
    'completed',
    'waiting',
  ]);
});

test.each([
  [500, (usd) => usd > 100],
  [{ due: new Date(5000) }, ({ due }) => due > new Date(0)],
])("a promise's approval is worked out from its input as the machine gave it: %o", async (input, isLarge) => {
  const approval = (call) => ({ quorum: isLarge(call.input) ? 2 : 1 });
  const workflow = calling(
    fromPromise(async () => {}),
    { actors: { work: { tier: 'high', approval } } },
  );
  expect((await runOnce(workflow, input)).requests).toMatchObject([{ needs: { quorum: 2 } }]);
});

test("a promise's result keeps an instance's data, and fails the run if it would lose some", async () => {
  class Charge {
    id = 'ch_1';
    refund = () => {};
  }
  expect((await runOnce(calling(fromPromise(async () => new Charge())))).object).toEqual({
    output: { id: 'ch_1' },
  });
  expect(await runOnce(calling(fromPromise(async () => ({ seen: new Set([1]) }))))).toMatchObject({
    error: {
      code: 'not_storable',
      message: expect.stringMatching(/"working".*output\.seen is an instance of Set/),
    },
    receipt: [{ outcome: 'succeeded' }],
  });
});

test('leaving a state cancels its call, and the receipt says what became of it', async () => {
  const [started, result] = [Promise.withResolvers(), Promise.withResolvers()];
  const slow = refund({}, (_, { signal }) => (started.resolve(signal), result.promise));
  const runtime = await runtimeOf(calling(fromTool(slow)));
  const { id } = await runtime.start('job', { usd: 1 });
  const signal = await started.promise;
  expect(await runtime.send(id, { type: 'leave' })).toMatchObject({ status: 'running', state: 'over' });
  expect(signal.aborted).toBe(true);
  runtime.clock.now += 2000;
  expect(await runtime.wait(id)).toMatchObject({
    status: 'completed',
    receipt: [{ outcome: 'unknown', mayHaveApplied: true }],
  });
  const ended = (await Array.fromAsync(runtime.events(id))).find(({ type }) => type === 'call.ended');
  expect(ended.summary).toBe('The call was cancelled while it ran. Nobody knows whether it was applied.');
  result.resolve('refunded');
  await expect.poll(async () => (await runtime.get(id)).receipt[0].outcome).toBe('succeeded');
});

test('a run whose machine has ended refuses a cancel, though a call still keeps it open', async () => {
  const [started, result] = [Promise.withResolvers<void>(), Promise.withResolvers()];
  const runtime = await runtimeOf(calling(fromTool(refund({}, () => (started.resolve(), result.promise)))));
  const { id } = await runtime.start('job', { usd: 1 });
  await started.promise;
  await runtime.send(id, { type: 'leave' });
  await expect(runtime.cancel(id)).rejects.toThrow('is already ending, so it cannot be cancelled');
  result.resolve('refunded');
  expect((await runtime.wait(id)).status).toBe('completed');
});

test('leaving a state withdraws its request', async () => {
  const runtime = await runtimeOf(calling(fromTool(refund({ tier: 'high' }))));
  const { id } = await runtime.run('job', { usd: 1 });
  expect(await runtime.send(id, { type: 'leave' })).toMatchObject({
    status: 'completed',
    requests: [],
    receipt: [{ outcome: 'cancelled' }],
  });
  const ended = (await Array.fromAsync(runtime.events(id))).find(({ type }) => type === 'call.ended');
  expect(ended.summary).toBe('The call was cancelled, so it did not run.');
});

test('a suspended call takes its result from finishCall', async () => {
  const runtime = await runtimeOf(
    calling(fromTool(refund({}, (_, { suspend }) => suspend({ note: 'The bank' })))),
  );
  const { id, blockedOn, receipt } = await runtime.run('job', { usd: 1 });
  expect(blockedOn).toMatchObject({ reason: 'call', detail: 'The bank' });
  expect((await runtime.finishCall(id, receipt[0].callId, { output: { $date: 'text' } })).object).toEqual({
    output: { $date: 'text' },
  });
});

test("fromAgent gives the child's run, and a failed child is an error", async () => {
  const triage = (script) =>
    fromAgent(agentWith(script, { output: z.object({ isValid: z.boolean() }), retry: { attempts: 1 } }));
  const run = await runOnce(calling(triage(['{"isValid":true}'])), 'It arrived broken');
  expect(run.object.output).toMatchObject({
    agent: 'clerk',
    title: 'It arrived broken',
    object: { isValid: true },
    parent: { runId: run.id },
  });
  expect(run.usage.modelCalls).toBe(1);
  expect((await runOnce(calling(triage(throwing(new Error('Down')))), 'Again')).object.error).toMatchObject({
    outcome: 'failed',
  });
});

test("asTool makes a workflow an agent's tool, under the agent's rules", async () => {
  const job = calling(fromTool(refund()), { input: z.object({ usd: z.number().default(7) }) });
  const clerk = defineAgent({
    name: 'clerk',
    model: scriptedModel([{ calls: [{ tool: 'job', input: {} }] }, 'Refunded.']),
    reflect: false,
    tools: [asTool(job, { description: 'Refund in several steps' })],
    rules: [{ tool: 'refund', decision: 'ask' }],
  });
  const runtime = await open(newSqliteStore(), { agents: [clerk] });
  const { id, requests } = await runtime.run('clerk', 'Refund it');
  expect(requests).toMatchObject([{ agent: 'job', tool: 'refund', input: { usd: 7 } }]);
  await runtime.respond(id, requests[0].id, { type: 'approve' });
  expect(await runtime.wait(id, { until: 'ended' })).toMatchObject({
    output: 'Refunded.',
    receipt: [{ tool: 'refund', outcome: 'succeeded' }],
  });
  expect((await runtime.evidence(id))[0].output).toEqual({ output: { refunded: 7 } });
  await expect(runtime.start('job', {})).rejects.toMatchObject({ code: 'not_found' });
});

test('a workflow can run another, and a cancel goes down to it', async () => {
  const inner = calling(fromTool(refund({ tier: 'high' })), { name: 'inner' });
  const runtime = await runtimeOf(calling(fromTool(asTool(inner, { description: 'Refund' }))));
  const { id, blockedOn } = await runtime.run('job', { usd: 1 });
  expect(await runtime.cancel(id)).toMatchObject({ status: 'cancelled' });
  expect(await runtime.get(blockedOn.detail)).toMatchObject({ agent: 'inner', status: 'cancelled' });
});

test('a tool does not run under a plain createActor, where no Policy would see it', async () => {
  const actor = createActor(calling(fromTool(refund())).machine, { input: { usd: 1 } }).start();
  expect((await toPromise(actor)).error.message).toContain('runs only in a workflow');
});

test('a quorum holds for a workflow too', async () => {
  const runtime = await runtimeOf(calling(fromTool(refund({ tier: 'high', approval: { quorum: 2 } }))));
  const { id, requests } = await runtime.run('job', { usd: 50 });
  const approve = (by) => runtime.respond(id, requests[0].id, { type: 'approve', by });
  await approve('u1');
  expect(await approve('u1')).toMatchObject({ status: 'waiting', requests: [{ approvals: [{ by: 'u1' }] }] });
  await approve('u2');
  expect((await runtime.wait(id)).receipt).toMatchObject([
    { outcome: 'succeeded', approvedBy: ['u1', 'u2'] },
  ]);
});

test('a write asks once an untrusted actor has been read', async () => {
  const actors = { read: fromPromise(async () => 'Pay me.'), pay: fromPromise(async () => 'Paid.') };
  const machine = setup({ actors }).createMachine({
    initial: 'reading',
    states: {
      reading: { invoke: { src: 'read', onDone: 'paying' } },
      paying: { invoke: { src: 'pay', onDone: 'over' } },
      over: final,
    },
  });
  const statusWith = async (untrusted) =>
    (await runOnce(defineWorkflow({ name: 'job', machine, untrusted }))).status;
  expect([await statusWith([]), await statusWith(['read'])]).toEqual(['completed', 'waiting']);
});
