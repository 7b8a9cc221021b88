// A step makes several reads, and the store may change between any two.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { patched } from '../scenarios/fixtures/wrappers.ts';
import { eachStore, type TestStore } from '../support/stores.ts';
import { agentWith, calling, open, tool } from './support.ts';

/** Makes `meanwhile` happen just before each call of that method. */
function before(store: TestStore, method: string, meanwhile: (...args) => unknown) {
  return patched(store.open(), (connection) => {
    const real = connection[method].bind(connection);
    connection[method] = async (...args) => (await meanwhile(...args), real(...args));
  });
}

eachStore('a race between the reads of one step', (newStore) => {
  test('does not turn the repeat of a late result into a conflict', async () => {
    const store = newStore();
    const deploy = tool('deploy', (_, { suspend }) => suspend(), { tier: 'mid' });
    const agent = agentWith([calling('deploy')], { tools: [deploy] });
    const worker = await open(store, [agent]);
    const { id, receipt } = await worker.run('clerk', 'Deploy');
    await worker.cancel(id);
    // Long texts are followed by a checkpoint, which moves the session's index to the store.
    const text = 'x'.repeat(3000);
    await worker.run('clerk', text, { sessionId: (await worker.get(id)).sessionId });

    const finish = (runtime) => runtime.finishCall(id, receipt[0].callId, { output: text });
    let first;
    const racing = before(store, 'blob', (_, key) => key.includes(':late:') && (first ??= finish(worker)));
    const client = await open(store, [agent], { store: racing, concurrency: 0 });
    expect((await finish(client)).receipt).toMatchObject([{ outcome: 'succeeded' }]);
    expect(first).toBeDefined();
  });

  test('does not date an entry before the message that caused it', async () => {
    const store = newStore();
    const agent = agentWith(['Done.']);
    let [connection, sentAt] = [undefined, Infinity];
    const steer = (message) => {
      const body = JSON.stringify({ format: 1, type: 'steer', runId: id, message, goals: [] });
      return connection.post(sessionId, { id: message, body }, 9);
    };
    const racing = before(store, 'inbox', async () => {
      if (sentAt < Infinity) return;
      await sleep(10);
      sentAt = Date.now();
      await steer('Second');
    });
    const client = await open(store, [agent], {
      store: patched(racing, (opened) => (connection = opened)),
      concurrency: 0,
    });
    const { id, sessionId } = await client.start('clerk', 'Go');
    await steer('First');
    await client.cancel(id);
    const second = (await Array.fromAsync(client.events(id))).find(({ text }) => text === 'Second');
    expect(Date.parse(second.at)).toBeGreaterThanOrEqual(sentAt);
  });

  test('does not keep a refusal that it worked out from an older version', async () => {
    const store = newStore();
    const agent = agentWith([calling('pay')], { tools: [tool('pay', () => 'Paid.', { tier: 'high' })] });
    const worker = await open(store, [agent]);
    const { id, sessionId } = await worker.run('clerk', 'Pay');
    await worker.close();
    const other = await open(store, [agent], { concurrency: 0 });
    let connection, raced;
    const post = (type) =>
      connection.post(sessionId, { id: type, body: JSON.stringify({ format: 1, type, runId: id }) }, 9);
    const racing = before(store, 'inbox', () => (raced ??= other.pause(id).then(() => post('resume'))));
    const client = await open(store, [agent], {
      store: patched(racing, (opened) => (connection = opened)),
      concurrency: 0,
    });
    await post('pause');
    await client.steer(id, { goals: ['Pay soon'] });
    expect((await client.get(id)).status).not.toBe('paused');
  });

  test('does not start a replay once a late result has ended its call', async () => {
    const store = newStore();
    const attempts = [];
    const put = tool('put', () => new Promise((resolve) => attempts.push(resolve)), {
      tier: 'mid',
      idempotent: true,
      timeoutMs: 20,
    });
    const [isAsked, mayAnswer] = [Promise.withResolvers<void>(), Promise.withResolvers<string>()];
    const agent = agentWith(
      ({ turn }) => (turn === 0 ? calling('put') : (isAsked.resolve(), mayAnswer.promise)),
      {
        tools: [put],
      },
    );
    // A replay first reads whether shadow mode has been switched on.
    const racing = before(store, 'settings', async () => {
      if (attempts.length === 0) return;
      attempts[0]('Put.');
      await isAsked.promise;
      void sleep(100).then(() => mayAnswer.resolve('Done.'));
    });
    const worker = await open(store, [agent], { store: racing });
    expect((await worker.run('clerk', 'Put it')).receipt).toMatchObject([{ outcome: 'succeeded' }]);
    expect(attempts).toHaveLength(1);
  });
});
