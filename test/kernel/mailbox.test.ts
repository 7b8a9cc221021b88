import { expect, onTestFinished, test } from 'vitest';
import { patched } from '../scenarios/fixtures/wrappers.ts';
import { eachStore, type TestStore } from '../support/stores.ts';
import { agentWith, calling, open, tool } from './support.ts';

/** An agent that takes steps until it is stopped. */
function restless() {
  let steps = 0;
  const agent = agentWith(() => calling('count'), {
    tools: [tool('count', () => ++steps)],
    limits: { steps: 1e6 },
  });
  return { agent, steps: () => steps };
}

/** A run that a worker holds, in a tool that returns when the test ends. */
async function held(store: TestStore) {
  const [reached, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const agent = agentWith([calling('hang'), 'Done.'], {
    tools: [tool('hang', () => (reached.resolve(), released.promise))],
  });
  const worker = await open(store, [agent]);
  onTestFinished(() => released.resolve());
  const run = await worker.start('clerk', 'Go');
  await reached.promise;
  return { agent, worker, run, release: released.resolve };
}

async function post(store: TestStore, sessionId: string, ...messages: [id: string, body: string][]) {
  const connection = await store
    .open()
    .connect({ logger: { info() {}, warn() {}, error() {} }, now: Date.now });
  const results = [];
  for (const [id, body] of messages) results.push(await connection.post(sessionId, { id, body }, 1000));
  await connection.close();
  return results;
}

eachStore('the mailbox', (newStore) => {
  test('lands a cancel from a slow client on a worker that never pauses, without a race', async () => {
    const store = newStore();
    const { agent, steps } = restless();
    const worker = await open(store, [agent]);
    const { id } = await worker.start('clerk', 'Count');
    await expect.poll(steps).toBeGreaterThan(50);

    let commits = 0;
    const slow = patched(store.open(), (connection) => {
      const commit = connection.commit.bind(connection);
      // By the time that it would commit, the worker always has.
      connection.commit = async (given) => {
        commits++;
        await new Promise((resolve) => setTimeout(resolve, 100));
        return commit(given);
      };
    });
    const client = await open(store, [agent], { store: slow, concurrency: 0 });
    expect((await client.cancel(id)).status).toBe('cancelled');
    expect(commits).toBeLessThanOrEqual(1);
  });

  test('tells the sender of a message that a failover lost to send it again', async () => {
    const store = newStore();
    const { agent, run } = await held(store);
    const losing = patched(store.open(), (connection) => (connection.post = async () => 'posted'));
    const client = await open(store, [agent], { store: losing, concurrency: 0 });
    await expect(client.pause(run.id)).rejects.toMatchObject({ code: 'store_unavailable' });
  });

  test("brings back the holder's refusal, which changes nothing", async () => {
    const store = newStore();
    const { agent, worker, run, release } = await held(store);
    const client = await open(store, [agent], { concurrency: 0 });
    await expect(client.resume(run.id)).rejects.toMatchObject({ code: 'conflict', message: /not paused/ });
    await client.steer(run.id, { goals: ['One'] });
    const tooMany = { message: 'Also these', goals: Array.from({ length: 100 }, () => 'Another') };
    await expect(client.steer(run.id, tooMany)).rejects.toMatchObject({ code: 'too_large' });
    expect((await client.get(run.id)).goals).toHaveLength(1);
    expect(await client.sessions.messages(run.sessionId)).toHaveLength(1);
    await client.cancel(run.id);
    release();
    expect(worker.logs).toEqual([]);
  });

  test('applies a message once, however often it is delivered', async () => {
    const store = newStore();
    const { worker, run } = await held(store);
    const steer = (message: string) =>
      JSON.stringify({ format: 1, type: 'steer', runId: run.id, message, goals: [] });
    const texts = async () => (await worker.sessions.messages(run.sessionId)).map(({ text }) => text);
    await post(store, run.sessionId, ['a', steer('First')]);
    await expect.poll(texts).toEqual(['Go', 'First']);
    await post(store, run.sessionId, ['a', steer('First')], ['junk', '{"for'], ['b', steer('Second')]);
    await expect.poll(texts).toEqual(['Go', 'First', 'Second']);
  });

  test('leaves a message of a newer format, and its session, and harms no other', async () => {
    const store = newStore();
    const agent = agentWith(['Done.']);
    const client = await open(store, [agent], { concurrency: 0 });
    const [stuck, other] = [await client.start('clerk', 'Go'), await client.start('clerk', 'Go')];
    await post(store, stuck.sessionId, ['a', '{"format":99}']);
    const worker = await open(store, [agent]);
    expect((await worker.wait(other.id)).output).toBe('Done.');
    await expect(worker.cancel(stuck.id)).rejects.toThrow(/format 99.*Upgrade Detent/);
  });

  test('refuses a message when it is full, and one for a deleted session', async () => {
    const store = newStore();
    const { agent, worker, run, release } = await held(store);
    // Another sender gets in between this one's read and its post.
    const crowded = patched(store.open(), (connection) => {
      const send = connection.post.bind(connection);
      connection.post = async (id, mail, capacity) => {
        const [, result] = await Promise.all([
          send(id, { id: 'other', body: '{"for' }, capacity),
          send(id, mail, capacity),
        ]);
        return result;
      };
    });
    const client = await open(store, [agent], {
      store: crowded,
      concurrency: 0,
      limits: { inboxMessages: 1 },
    });
    await expect(client.pause(run.id)).rejects.toMatchObject({ code: 'too_large', message: /inboxMessages/ });
    release();
    expect((await worker.wait(run.id)).output).toBe('Done.');
    await worker.sessions.delete(run.sessionId);
    expect(await post(store, run.sessionId, ['a', '{}'])).toEqual(['missing']);
  });
});
