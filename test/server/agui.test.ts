import { HttpAgent } from '@ag-ui/client';
import { EventSchema } from '@ag-ui/core/schemas';
import { defineTool, TerminalError } from 'detent';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Translator } from '../../server/agui/translator.ts';
import { approve, heldScript, lookupCall, readFrames, refundCall, service } from './support.ts';
import { SOLO, TEAM } from './team.ts';

const ROUTE = 'POST /v1/agents/support/agui';

/** A real AG-UI client, which has just been given the user's message. */
async function chat({ as = 'root', ...options } = {}) {
  const world = await service(options);
  const headers = { authorization: `Bearer secret-${as}` };
  const agent = new HttpAgent({ url: `${world.url}/v1/agents/support/agui`, headers, threadId: 'thread' });
  agent.addMessage({ id: 'first', role: 'user', content: 'Refund order 7' });

  async function turn(parameters) {
    const events = [];
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(EventSchema.parse(event)) });
    return events.at(-1);
  }
  return { ...world, agent, turn };
}

const resolving = ({ outcome }, ...payloads) => ({
  resume: outcome.interrupts.map(({ id }, index) => ({
    interruptId: id,
    status: 'resolved',
    payload: payloads[index],
  })),
});
const cancelling = ({ outcome }) => ({
  resume: outcome.interrupts.map(({ id }) => ({ interruptId: id, status: 'cancelled' })),
});
const transcript = ({ messages }) =>
  messages.map(({ role, content, toolCalls }) => `${role}: ${toolCalls?.[0].function.name ?? content}`);

const toolThat = (execute, more) =>
  defineTool({ name: 'act', description: 'Act', input: z.object({}), tier: 'mid', execute, ...more });

test('a run stops at an interrupt, and a resume completes it', async () => {
  const { agent, turn, refunds, runtime } = await chat();
  const interrupted = await turn({ runId: 'one' });
  const [request] = (await runtime.get('one')).requests;
  expect(interrupted.outcome.interrupts).toMatchObject([
    { reason: 'tool_call', toolCallId: request.callId, expiresAt: request.expiresAt, metadata: { request } },
  ]);
  expect(refunds).toEqual([]);

  const finished = await turn(resolving(interrupted, { type: 'approve' }));
  expect(finished).toMatchObject({ outcome: { type: 'success' }, result: await runtime.get('one') });
  expect(refunds).toEqual([{ orderId: '7', usd: 20 }]);
  expect(transcript(agent)).toEqual([
    'user: Refund order 7',
    'assistant: lookup',
    'tool: {"orderId":"7","state":"damaged in transit"}',
    'assistant: refund',
    'tool: receipt number 1',
    'assistant: All settled.',
  ]);
  const events = await Array.fromAsync(runtime.events('one'));
  expect(events.find(({ type }) => type === 'request.closed').reply.via).toBe('root');
});

describe('a run that waits for a call', () => {
  const finish = (runtime, { id, receipt: [{ runId = id, callId }] }) =>
    runtime.finishCall(runId, callId, { output: 'live' });

  test('is an interrupt, which a caller who cannot approve can look at again, or sit out', async () => {
    const { agent, turn, runtime } = await chat({ ...SOLO(), as: 'only-run' });
    const interrupted = await turn({ runId: 'one' });
    expect(interrupted.outcome.interrupts).toMatchObject([
      { reason: 'detent:waiting', message: expect.stringContaining('Waiting for the build') },
    ]);
    expect((await turn(resolving(interrupted))).outcome).toEqual(interrupted.outcome);

    const opened = Promise.withResolvers();
    agent.subscribe({ onRunStartedEvent: () => opened.resolve() });
    const sitting = turn(resolving(interrupted, { wait: true }));
    await opened.promise;
    await finish(runtime, await runtime.get('one'));
    expect((await sitting).outcome.type).toBe('success');
    expect(transcript(agent).slice(1)).toEqual(['assistant: deploy', 'tool: live', 'assistant: It is live.']);
  });

  test('is cancelled with its interrupt', async () => {
    const { turn } = await chat(SOLO());
    expect((await turn(cancelling(await turn()))).outcome.type).toBe('cancelled');
  });

  test("is approved through its root's thread, which is told of the call and its result once", async () => {
    const { agent, turn, runtime } = await chat(TEAM());
    const asked = await turn({ runId: 'one' });
    const [request] = (await runtime.get('one')).requests;
    expect(asked.outcome.interrupts).toMatchObject([{ reason: 'tool_call', toolCallId: request.callId }]);
    const waiting = await turn(resolving(asked, { approved: true }));
    expect(waiting.outcome.interrupts).toMatchObject([{ reason: 'detent:waiting' }]);
    await finish(runtime, await runtime.get('one'));
    expect((await turn(resolving(waiting))).outcome.type).toBe('success');
    expect(transcript(agent).slice(1).sort()).toEqual([
      'assistant: All done.',
      'assistant: deploy',
      'assistant: engineer',
      'assistant: writer',
      'tool: Shipped.',
      'tool: Written.',
      'tool: live',
    ]);
  });
});

test('a thread is a session, in the tenant of the token', async () => {
  const { agent, turn, runtime } = await chat({ as: 'acme', script: ['Which order?', 'Noted.'] });
  await turn({ forwardedProps: { detent: { tenant: 'globex', context: { user: 'ada' } } } });
  agent.addMessage({ id: 'second', role: 'user', content: [{ type: 'text', text: 'Order 7' }] });
  await turn();
  expect(await runtime.sessions.get('thread')).toMatchObject({ tenant: 'acme', context: { user: 'ada' } });
  const messages = await runtime.sessions.messages('thread');
  expect(messages.map(({ text }) => text)).toEqual(['Refund order 7', 'Which order?', 'Order 7', 'Noted.']);
});

test('the approvals of one reply come together, after the read before them, and are answered one by one', async () => {
  const calls = [lookupCall(), refundCall('1'), refundCall('2'), refundCall('3')];
  const { agent, turn, refunds } = await chat({ script: [{ calls }, 'Two of three.'] });
  const interrupted = await turn();
  expect(interrupted.outcome.interrupts).toHaveLength(3);
  expect(agent.messages.filter(({ role }) => role === 'tool')).toHaveLength(1);

  const edited = { orderId: '3', usd: 5 };
  await turn(
    resolving(interrupted, { approved: true }, { approved: false }, { approved: true, editedArgs: edited }),
  );
  expect(refunds).toEqual([{ orderId: '1', usd: 20 }, edited]);
  expect(agent.messages.flatMap(({ toolCalls }) => toolCalls ?? [])).toHaveLength(4);
  expect(agent.messages.filter(({ role }) => role === 'tool')).toHaveLength(4);
});

test('a resumed run can be interrupted again', async () => {
  const { turn, refunds } = await chat({
    script: [{ calls: [refundCall('1')] }, { calls: [refundCall('2')] }, 'Both.'],
  });
  const second = await turn(resolving(await turn(), { type: 'approve' }));
  expect(second.outcome.interrupts).toMatchObject([{ metadata: { request: { input: { orderId: '2' } } } }]);
  expect((await turn(resolving(second, { type: 'approve' }))).result.output).toBe('Both.');
  expect(refunds).toHaveLength(2);
});

test('the stream stays open through a pause, and reaches the interrupt after it', async () => {
  const { script, asked, release } = heldScript({ calls: [refundCall()] });
  const { turn, runtime } = await chat({ script });
  const interrupted = turn({ runId: 'one' });
  await asked;
  await runtime.pause('one');
  release();
  expect((await runtime.wait('one')).status).toBe('paused');
  await runtime.resume('one');
  expect((await interrupted).outcome.interrupts).toHaveLength(1);
});

describe('a cancelled interrupt', () => {
  test('rejects the call', async () => {
    const { turn, refunds } = await chat();
    expect((await turn(cancelling(await turn()))).result.receipt).toMatchObject([{ outcome: 'rejected' }]);
    expect(refunds).toEqual([]);
  });

  test('that was approved elsewhere shows what happened since', async () => {
    const { agent, turn, runtime } = await chat();
    const interrupted = await turn({ runId: 'one' });
    await approve(runtime, await runtime.get('one'));
    await turn(cancelling(interrupted));
    expect(transcript(agent).slice(3)).toEqual([
      'assistant: refund',
      'tool: receipt number 1',
      'assistant: All settled.',
    ]);
  });
});

describe('an unknown outcome', () => {
  const options = {
    script: [{ calls: [{ tool: 'act' }] }, 'It went through.'],
    agent: {
      tools: [
        toolThat((_, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject)), {
          timeoutMs: 20,
        }),
      ],
    },
  };

  test('is resolved by a resume', async () => {
    const { turn } = await chat(options);
    const interrupted = await turn();
    expect(interrupted.outcome.interrupts).toMatchObject([{ reason: 'detent:unknown_outcome' }]);
    const finished = await turn(resolving(interrupted, { type: 'resolve', outcome: 'applied' }));
    expect(finished.result.receipt).toMatchObject([{ outcome: 'succeeded' }]);
  });

  test('stays unknown when its interrupt is cancelled', async () => {
    const { turn } = await chat(options);
    const { outcome, metadata } = await turn(cancelling(await turn()));
    expect([outcome.type, metadata.run.receipt[0].outcome]).toEqual(['cancelled', 'unknown']);
  });
});

test('a failed run is an error with its code', async () => {
  const tools = [toolThat(() => Promise.reject(new TerminalError('The account is frozen.')))];
  const { turn } = await chat({ script: [{ calls: [{ tool: 'act' }] }], agent: { tools } });
  expect(await turn()).toMatchObject({ type: 'RUN_ERROR', code: 'tool_terminal' });
});

test('a thread goes on after a resumed run fails, though the client still holds its interrupt', async () => {
  const tools = [toolThat(() => Promise.reject(new TerminalError('Frozen.')), { tier: 'high' })];
  const script = ({ prompt }) =>
    JSON.stringify(prompt).includes('Never mind') ? 'All right.' : { calls: [{ tool: 'act' }] };
  const { agent, turn } = await chat({ script, agent: { tools } });
  const interrupted = await turn();
  expect((await turn(resolving(interrupted, { approved: true }))).type).toBe('RUN_ERROR');
  expect(agent.pendingInterrupts).toHaveLength(1);

  agent.addMessage({ id: 'second', role: 'user', content: 'Never mind' });
  const { result } = await turn(cancelling(interrupted));
  expect(result).toMatchObject({ sessionId: 'thread', output: 'All right.' });
  expect(agent.pendingInterrupts).toEqual([]);
});

test('a new message is refused, not dropped, when the interrupt before it has closed', async () => {
  const { agent, turn, call, runtime } = await chat();
  const interrupted = await turn({ runId: 'one' });
  await approve(runtime, await runtime.get('one'));
  const messages = [...agent.messages, { id: 'more', role: 'user', content: 'And order 8' }];
  const json = { threadId: 'thread', runId: 'two', messages, ...cancelling(interrupted) };
  expect((await call(ROUTE, { json })).body.detail).toContain('no new message');
});

test('a run that the server cannot see through is an error, not a silent end', async () => {
  const { send, runtime } = await service({ runtime: { concurrency: 0 } });
  const response = await send(ROUTE, {
    json: { threadId: 't', runId: 'r', messages: [{ role: 'user', content: 'Hi' }] },
  });
  await runtime.close();
  expect((await readFrames(response)).at(-1).data).toMatchObject({
    type: 'RUN_ERROR',
    code: 'store_unavailable',
  });
});

test('a client that hangs up cancels nothing, and the same request finds the run again', async () => {
  const { script, asked, release } = heldScript();
  const { send, runtime } = await service({ script });
  const json = { threadId: 't', runId: 'r', messages: [{ role: 'user', content: 'Hi' }] };
  await (await send(ROUTE, { json })).body.cancel();
  await asked;
  release();
  expect((await readFrames(send(ROUTE, { json }))).at(-1).data.result.output).toBe('At last.');
  expect((await runtime.list()).items).toHaveLength(1);
});

test('a resume is refused, and nothing runs, unless all of it is right', async () => {
  const { agent, turn, call, refunds, runtime } = await chat({ as: 'acme' });
  const interrupted = await turn({ runId: 'one' });
  const good = {
    threadId: 'thread',
    runId: 'two',
    messages: agent.messages,
    ...resolving(interrupted, { type: 'approve' }),
  };
  const more = [...agent.messages, { id: 'more', role: 'user', content: 'Make it 10' }];
  const refusals = [
    [403, 'no-approve', good],
    [404, 'globex', good],
    [404, 'acme', { ...good, threadId: 'another' }],
    [400, 'acme', { ...good, ...resolving(interrupted) }],
    [400, 'acme', { ...good, ...resolving(interrupted, { approved: 'no' }) }],
    [400, 'acme', { ...good, ...resolving(interrupted, { type: 'approve', via: 'root' }) }],
    [400, 'acme', { ...good, resume: [...good.resume, { interruptId: '?', status: 'cancelled' }] }],
    [400, 'acme', { ...good, messages: more }],
    [409, 'acme', { ...good, messages: more, resume: [] }],
  ];
  for (const [index, [status, as, json]] of refusals.entries()) {
    expect((await call(ROUTE, { as, json })).body.status, `refusal ${index}`).toBe(status);
  }
  expect([(await runtime.get('one')).status, refunds]).toEqual(['waiting', []]);
});

describe('a defective resume', () => {
  const post = async ({ send }, json) =>
    (await readFrames(send(ROUTE, { json: { threadId: 'thread', runId: 'two', ...json } }))).map(
      ({ data }) => data,
    );
  const warned = (events) =>
    events.filter(({ name }) => name === 'detent.warning').map(({ value }) => value.interruptId);

  test.each(['one/req_unknown', 'deleted/req_1'])(
    'goes on without the entry for %s, and warns',
    async (interruptId) => {
      const world = await chat();
      const { resume } = resolving(await world.turn({ runId: 'one' }), { approved: true });
      const stray = { interruptId, status: 'resolved', payload: { approved: true } };
      const events = await post(world, { messages: world.agent.messages, resume: [stray, ...resume] });
      expect([warned(events), events.at(-1).outcome.type]).toEqual([[interruptId], 'success']);
      expect(world.refunds).toHaveLength(1);
    },
  );

  test('for a run that is gone lets the new message start the next', async () => {
    const world = await chat({ script: ['Hello.'] });
    const resume = [{ interruptId: 'deleted/req_1', status: 'cancelled' }];
    const events = await post(world, { messages: world.agent.messages, resume });
    expect([warned(events), events.at(-1).result.output]).toEqual([['deleted/req_1'], 'Hello.']);
  });

  test('that both approves and rejects one interrupt is refused before either is given', async () => {
    const { agent, turn, call, runtime } = await chat();
    const interrupted = await turn({ runId: 'one' });
    const resume = [true, false].flatMap((approved) => resolving(interrupted, { approved }).resume);
    const json = { threadId: 'thread', runId: 'two', messages: agent.messages, resume };
    expect((await call(ROUTE, { json })).status).toBe(400);
    expect((await runtime.get('one')).requests).toHaveLength(1);
  });

  test('that leaves an interrupt out ends with that interrupt again', async () => {
    const world = await chat({ script: [{ calls: [refundCall('1'), refundCall('2')] }, 'Both.'] });
    const [first, second] = resolving(await world.turn(), { approved: true }).resume;
    const events = await post(world, { messages: world.agent.messages, resume: [first] });
    expect(events.at(-1).outcome.interrupts).toMatchObject([{ id: second.interruptId }]);
  });
});

describe('streamed text', () => {
  const delta = (text, offset, type = 'text.delta') => ({ type, text, offset });
  const stored = (text) => ({ type: 'message', role: 'assistant', kind: 'answer', text });

  test.each([
    [
      'is not repeated by the stored message',
      [delta('Hel', 0), delta('lo', 3), stored('Hello')],
      'START Hel lo END',
    ],
    ['is completed after a gap', [delta('He', 0), delta('lo', 3), stored('Hello')], 'START He llo END'],
    ['comes whole to a late reader', [delta('lo', 3), stored('Hello')], 'START Hello END'],
    ['may differ in its spaces', [delta('\nHello\n', 0), stored('Hello')], 'START \nHello\n END'],
    [
      'is taken back when the model starts again',
      [delta('Hi', 0), delta('Hello', 0), stored('Hello')],
      'START Hi END detent.discarded START Hello END',
    ],
    [
      'is taken back when another answer is stored',
      [delta('Hi', 0), stored('No.')],
      'START Hi END detent.discarded START No. END',
    ],
    [
      'follows its reasoning',
      [delta('Hm', 0, 'reasoning.delta'), stored('Hello')],
      'REASONING_START REASONING_MESSAGE_START Hm REASONING_MESSAGE_END REASONING_END START Hello END',
    ],
  ])('%s', (_, events, expected) => {
    const translator = new Translator('run');
    const told = events
      .flatMap((event) => [...translator.take(event)])
      .map((event) => EventSchema.parse(event));
    expect(
      told
        .map(
          ({ delta, name, type }) =>
            ((delta ?? name) as string | undefined) ?? type.replace('TEXT_MESSAGE_', ''),
        )
        .join(' '),
    ).toBe(expected);
  });
});
