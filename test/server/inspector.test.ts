import { createInspector } from '@statelyai/inspect';
import { expect, test } from 'vitest';
import { approve, framesOf, readFrames, service } from './support.ts';

const PRIVATE = /Refund my order|damaged in transit|orderId|receipt number|All settled|ada@/;

/** One approved refund, as the package reports it live and as the service retells it afterwards. */
async function inspected() {
  const live = [];
  const inspector = createInspector({ send: (frame) => live.push(JSON.parse(JSON.stringify(frame))) });
  const { runtime, send } = await service({
    agent: { plugins: [] },
    runtime: { inspect: inspector.inspect },
  });
  const waiting = await runtime.run('support', 'Refund my order', { context: { email: 'ada@shop.test' } });
  const run = await approve(runtime, waiting);
  const frames = await readFrames(send(`GET /v1/runs/${run.id}/inspect`));
  await expect.poll(() => live.some(({ snapshot }) => snapshot?.value === 'completed')).toBe(true);
  return { live, frames, retold: frames.map(({ data }) => data) };
}

const ofType = (frames, type) => frames.filter((frame) => frame.type === `@xstate.${type}`);
const machineOf = (actor) => JSON.parse(actor.definition).id;

function statesOf(frames) {
  const machines = new Map<string, string>(
    ofType(frames, 'actor').map((actor) => [actor.sessionId, machineOf(actor)]),
  );
  const snapshots = ofType(frames, 'snapshot');
  return snapshots.map(
    ({ sessionId, snapshot }) => `${machines.get(sessionId)} ${JSON.stringify(snapshot.value)}`,
  );
}

test('neither the live actors nor the stream show a message, an argument or a result', async () => {
  const { live, retold } = await inspected();
  for (const frames of [live, retold]) {
    expect(statesOf(frames)).toContain('approval "waiting"');
    expect(JSON.stringify(frames)).not.toMatch(PRIVATE);
  }
});

test("the stream's events have the fields, version and definitions of the package's own", async () => {
  const { live, frames, retold } = await inspected();
  const fields = (all) => new Set(all.flatMap(Object.keys).filter((key) => key !== 'sourceId'));
  for (const type of ['actor', 'event', 'snapshot']) {
    expect(fields(ofType(retold, type)), type).toEqual(fields(ofType(live, type)));
  }
  for (const { event, data } of frames) {
    expect(data).toMatchObject({
      type: event,
      _version: live[0]._version,
      createdAt: expect.stringMatching(/^\d{13}$/),
    });
  }
  const outlines = (all) =>
    new Set(
      ofType(all, 'actor').map(
        (actor) => `${machineOf(actor)}: ${Object.keys(JSON.parse(actor.definition).states).sort().join()}`,
      ),
    );
  expect(outlines(retold)).toEqual(outlines(live));
});

test('the stream has the states that the live actors were in, and no other', async () => {
  const { live, retold } = await inspected();
  const ofTheRun = new Set(statesOf(live).filter((state) => state !== 'session "initializing"'));
  expect(new Set(statesOf(retold))).toEqual(ofTheRun);
});

test('an actor is announced once, after its parent and before its snapshots', async () => {
  const { retold } = await inspected();
  const machines = new Map();
  const lineage = new Set();
  for (const frame of retold) {
    expect(machines.has(frame.sessionId)).toBe(frame.type !== '@xstate.actor');
    if (frame.type !== '@xstate.actor') continue;
    machines.set(frame.sessionId, machineOf(frame));
    lineage.add(`${machines.get(frame.parentId) ?? ''} > ${machineOf(frame)}`);
  }
  expect([...lineage]).toEqual(
    expect.arrayContaining([
      ' > session',
      'session > agentLoop',
      'agentLoop > toolCall',
      'toolCall > approval',
    ]),
  );
  expect([...machines.values()].filter((machine) => machine === 'toolCall')).toHaveLength(2);
});

test.each(['inspect', 'trace'])(
  '%s follows a live run, and tells it as it does afterwards',
  async (stream) => {
    const { runtime, send } = await service();
    const run = await runtime.run('support', 'Refund my order');
    const route = `GET /v1/runs/${run.id}/${stream}`;
    const followed = Array.fromAsync(framesOf(await send(route)));
    await approve(runtime, run);
    expect(await followed).toEqual(await readFrames(send(route)));
  },
);

test("the charts and the trace are the runtime's own", async () => {
  const { runtime, send, call } = await service();
  const run = await approve(runtime, await runtime.run('support', 'Refund my order'));
  const steps = await Array.fromAsync(runtime.diagnostics.trace(run.id));
  expect(await readFrames(send(`GET /v1/runs/${run.id}/trace`))).toMatchObject(
    JSON.parse(JSON.stringify(steps)).map((data) => ({ event: 'step', data })),
  );
  expect((await call('GET /v1/machines')).body).toEqual(runtime.diagnostics.machines());
});
