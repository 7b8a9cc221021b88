import { describe, expect, test } from 'vitest';
import { call, goal, lookup, note, plan, reflect, refund, together } from './replies.ts';
import { reader } from './shop.ts';
import { endlessTool, held, ofType, startShop } from './support.ts';

const conflict = { code: 'conflict' };

describe('pause and resume', () => {
  test('a pause lets the running tool finish, and holds the next call', async () => {
    const slow = held('Read.');
    const shop = await startShop([together(call('slow'), note()), reflect('Noted.')], {
      tools: [reader('slow', slow)],
    });
    const { id } = await shop.start();
    await slow.reached;
    expect((await shop.runtime.pause(id)).status).toBe('running');
    slow.release();
    expect((await shop.runtime.wait(id)).status).toBe('paused');
    expect(await shop.runtime.evidence(id)).toMatchObject([{ output: 'Read.' }]);
    expect(shop.ledger.lines()).toEqual([]);

    await shop.runtime.resume(id);
    expect((await shop.runtime.wait(id)).output).toBe('Noted.');
    expect(shop.ledger.lines()).toEqual(['note a']);
    expect(ofType(await shop.events({ id }), 'run.paused', 'run.resumed')).toHaveLength(2);
  });

  test('a call that is approved during a pause runs on resume', async () => {
    const shop = await startShop([refund(), reflect('Refunded.')]);
    const run = await shop.run();
    await shop.runtime.pause(run.id);
    expect((await shop.reply(run)).status).toBe('paused');
    expect(shop.ledger.lines()).toEqual([]);
    await shop.runtime.resume(run.id);
    expect((await shop.runtime.wait(run.id)).output).toBe('Refunded.');
    expect(shop.ledger.lines()).toEqual(['refund 10']);
  });

  test('a run that is steered during a pause stays paused', async () => {
    const shop = await startShop([refund(), 'No refund.']);
    const { id } = await shop.run();
    await shop.runtime.pause(id);
    expect(await shop.runtime.steer(id, { message: 'Leave it' })).toMatchObject({
      status: 'paused',
      requests: [],
    });
    await shop.runtime.resume(id);
    expect((await shop.runtime.wait(id)).output).toBe('No refund.');
    expect(shop.told(1)).toMatch(/superseded[^]*Leave it$/);
  });

  test('a paused run can be cancelled', async () => {
    const shop = await startShop([refund()]);
    const { id } = await shop.run();
    await expect(shop.runtime.resume(id)).rejects.toMatchObject(conflict);
    await shop.runtime.pause(id);
    const cancelled = { status: 'cancelled', requests: [], receipt: [{ outcome: 'cancelled' }] };
    expect(await shop.runtime.cancel(id)).toMatchObject(cancelled);
  });
});

describe('steer', () => {
  test('a message joins after the result of the running call', async () => {
    const slow = held('Read.');
    const shop = await startShop([call('slow'), 'Kurz.'], { tools: [reader('slow', slow)] });
    const { id } = await shop.start();
    await slow.reached;
    await shop.runtime.steer(id, { message: 'In German' });
    slow.release();
    await shop.runtime.wait(id);
    expect(shop.told(1)).toBe('[e1] <tool_output>Read.</tool_output>\nIn German');
  });

  test('an answer that was written before the steer is not delivered, and the model is told so', async () => {
    const first = held('Four.');
    const shop = await startShop([first, 'Vier.']);
    const { id, sessionId } = await shop.start();
    await first.reached;
    await shop.runtime.steer(id, { message: 'In German' });
    first.release();
    expect((await shop.runtime.wait(id)).output).toBe('Vier.');
    expect(shop.told(1)).toMatch(/not delivered.*\nIn German$/);
    const messages = await shop.runtime.sessions.messages(sessionId);
    expect(messages.map(({ kind }) => kind)).toEqual(['request', 'steer', 'answer']);
  });

  test('new goals hold the answer back', async () => {
    const shop = await startShop([refund(), 'Early.', plan([goal('g1', 'answered')], 'Sorry.')]);
    const { id } = await shop.run();
    await shop.runtime.steer(id, { goals: ['Apologize'] });
    expect(await shop.runtime.wait(id)).toMatchObject({ output: 'Sorry.', goals: [{ text: 'Apologize' }] });
  });

  test('a plan that was written before a goal was added cannot close it by sharing its id', async () => {
    const first = held(plan([goal('g1', 'answered'), goal('g2', 'answered')], 'Early.'));
    const shop = await startShop([first, 'Early.', plan([goal('g2', 'answered')], 'Sorry.')]);
    const { id } = await shop.start('Help me', { goals: ['Greet'] });
    await first.reached;
    await shop.runtime.steer(id, { goals: ['Apologize'] });
    first.release();
    expect(await shop.runtime.wait(id)).toMatchObject({ outputKind: 'answer', output: 'Sorry.' });
    expect(shop.told(1)).toContain('Goal "g2" was not changed');
  });
});

describe('cancel', () => {
  test('a write that returns within the grace stands', async () => {
    const started = Promise.withResolvers<void>();
    const execute = (_, { signal }) => {
      started.resolve();
      return new Promise((resolve) => signal.addEventListener('abort', () => resolve('Sent.')));
    };
    const shop = await startShop([call('send')], {
      tools: [reader('send', execute, { readOnly: false, tier: 'mid' })],
    });
    const { id } = await shop.start();
    await started.promise;
    expect(await shop.runtime.cancel(id)).toMatchObject({
      status: 'cancelled',
      receipt: [{ outcome: 'succeeded' }],
    });
  });

  test('a write that is cut short is unknown', async () => {
    const { tool, started } = endlessTool('send', { readOnly: false, tier: 'mid' });
    const shop = await startShop([call('send')], { tools: [tool] });
    const { id } = await shop.start();
    await started;
    expect((await shop.runtime.cancel(id)).receipt).toMatchObject([
      { outcome: 'unknown', mayHaveApplied: true },
    ]);
  });

  test('a queued run never reaches the model', async () => {
    const shop = await startShop([refund(), reflect('Refunded.')]);
    const first = await shop.run();
    const queued = await shop.start('Secret', { sessionId: first.sessionId });
    expect(queued).toMatchObject({ status: 'queued', blockedOn: { reason: 'session' } });
    await expect(shop.runtime.steer(queued.id, { message: 'Hm' })).rejects.toMatchObject(conflict);
    expect((await shop.runtime.cancel(queued.id)).status).toBe('cancelled');
    await shop.reply(first);
    expect(JSON.stringify(shop.requests[1].messages)).not.toMatch(/Secret|cancelled/);
  });

  test('an ended run takes no command, but a second cancel does no harm', async () => {
    const shop = await startShop(['Hi.', refund()]);
    const [ended, waiting] = [await shop.run(), await shop.run()];
    for (const verb of ['pause', 'resume', 'cancel']) {
      await expect(shop.runtime[verb](ended.id)).rejects.toMatchObject(conflict);
    }
    expect(await shop.runtime.get(ended.id)).toEqual(ended);
    const cancelled = await shop.runtime.cancel(waiting.id);
    expect(await shop.runtime.cancel(waiting.id)).toEqual(cancelled);
  });
});

describe('start', () => {
  test("onBusy: 'reject' refuses while a run is active", async () => {
    const shop = await startShop([refund()]);
    const { sessionId } = await shop.run();
    await expect(shop.start('More', { sessionId, onBusy: 'reject' })).rejects.toMatchObject(conflict);
    expect((await shop.runtime.list()).items).toHaveLength(1);
  });

  test("onBusy: 'interrupt' cancels the active run, goes ahead of the queue, and tells the model", async () => {
    const shop = await startShop([{ hang: true }, 'Urgent done.', 'Queued done.']);
    const { id, sessionId } = await shop.start('Delete everything');
    await expect.poll(() => shop.requests.length).toBe(1);
    const queued = await shop.start('Queued', { sessionId });
    expect((await shop.run('Urgent', { sessionId, onBusy: 'interrupt' })).output).toBe('Urgent done.');
    expect((await shop.runtime.get(id)).status).toBe('cancelled');
    expect((await shop.runtime.wait(queued.id)).output).toBe('Queued done.');
    expect(shop.told(1)).toMatch(/^Delete everything\n\[Detent\] .*cancelled.*\nUrgent$/);
  });

  test('the same id gives the same run, and is a conflict with anything else changed', async () => {
    const shop = await startShop(['Hi.']);
    const options = { id: 'one', tenant: 'acme', context: { a: 1, b: 2 } };
    const [run, twin] = await Promise.all([shop.run('Hello', options), shop.run('Hello', options)]);
    expect(twin).toEqual(run);
    expect(await shop.start('Hello', { ...options, context: { b: 2, a: 1 } })).toEqual(run);
    await expect(shop.start('Bye', options)).rejects.toMatchObject(conflict);
    for (const change of [{ tenant: 'other' }, { context: {} }, { goals: ['x'] }, { sessionId: 'new' }]) {
      await expect(shop.start('Hello', { ...options, ...change })).rejects.toMatchObject(conflict);
    }
    expect((await shop.runtime.sessions.list()).items).toHaveLength(1);
  });
});

describe('sessions', () => {
  test('a later run sees the earlier ones, and evidence ids go on; another session sees none', async () => {
    const shop = await startShop([lookup('7'), 'Paid.', lookup('8'), 'Both [e1, e2].', 'Hi.']);
    await shop.run('Order 7?', { sessionId: 'chat' });
    const second = await shop.run('And 8?', { sessionId: 'chat' });
    expect(second).toMatchObject({ output: 'Both [e1, e2].', usage: { modelCalls: 2, toolCalls: 1 } });
    expect(await shop.runtime.evidence(second.id)).toMatchObject([{ id: 'e2' }]);
    expect(shop.requests[2].messages.slice(0, 4)).toEqual(shop.requests[1].messages);
    await shop.run();
    expect(shop.requests[4].messages).toHaveLength(2);
  });

  test('one is ended or deleted only when it is idle', async () => {
    const shop = await startShop([refund()]);
    const { sessions } = shop.runtime;
    const { id, sessionId } = await shop.run();
    await expect(sessions.end(sessionId)).rejects.toMatchObject(conflict);
    await expect(sessions.delete(sessionId)).rejects.toMatchObject(conflict);
    await shop.runtime.cancel(id);
    expect((await sessions.end(sessionId)).status).toBe('ended');
    await expect(shop.start('More', { sessionId })).rejects.toMatchObject(conflict);
    await sessions.delete(sessionId);
    await expect(shop.runtime.get(id)).rejects.toMatchObject({ code: 'not_found' });
    expect((await sessions.list()).items).toEqual([]);
  });
});
