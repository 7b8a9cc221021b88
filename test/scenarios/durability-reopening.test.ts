import type { Runtime } from 'detent';
import { expect, test } from 'vitest';
import { eachStore } from '../support/stores.ts';
import { openShop, reaching, type Shop } from './fixtures/shop.ts';
import { atCommit, patched } from './fixtures/wrappers.ts';

eachStore('a session that is deleted and opened again under its id', (newStore) => {
  const ann = { sessionId: 's', tenant: 'ann' };

  /** The new session reaches the version of the old, or with steers passes it. */
  async function startOver(client: Runtime, runId: string, steers = 0) {
    await client.cancel(runId);
    await client.sessions.delete('s');
    const run = await client.start('shop', 'I am Bob', { sessionId: 's', tenant: 'bob' });
    for (let count = 0; count < steers; count++) await client.steer(run.id, { message: 'Hurry' });
    return run;
  }

  function expectOnlyBob({ endpoint, logs }: Shop) {
    const prompt = JSON.stringify(endpoint.requests.at(-1)?.messages);
    expect(prompt).toContain('I am Bob');
    expect(prompt).not.toContain('I am Ann');
    expect(logs).toEqual([]);
  }

  test.for([0, 2])('is new to a worker that held the old one, after %i steers', async (steers) => {
    const shop: Shop = await openShop(newStore(), () =>
      shop.endpoint.requests.length === 1 ? { hang: true } : 'Done.',
    );
    const { runtime, freeze, thaw } = await shop.freezableWorker();
    const client = await shop.client();
    const old = await runtime.start('shop', 'I am Ann', ann);
    await expect.poll(() => shop.endpoint.requests.length).toBe(1);

    freeze();
    const run = await startOver(client, old.id, steers);
    thaw();

    await reaching(client, run, 'completed');
    expectOnlyBob(shop);
  });

  test('is not taken for corrupt by a worker that was reading the old one', async () => {
    const shop = await openShop(newStore(), []);
    const client = await shop.client();
    const old = await client.start('shop', 'I am Ann', ann);
    await client.steer(old.id, { message: 'Hurry' });
    const reading = shop.latch();
    const store = patched(shop.store.open(), (connection) => {
      const journal = connection.journal.bind(connection);
      connection.journal = (...args) => reading.pass().then(() => journal(...args));
    });
    await shop.worker({}, { store });
    await reading.reached;

    const run = await startOver(client, old.id);
    reading.open();

    await reaching(client, run, 'completed');
    expectOnlyBob(shop);
  });

  test('refuses a commit that was made for the old one', async () => {
    const shop = await openShop(newStore(), []);
    const client = await shop.client();
    const old = await client.start('shop', 'I am Ann', ann);
    const committing = shop.latch();
    const store = atCommit(shop.store.open(), 'moved', (commit) => committing.pass().then(commit));
    await shop.worker({}, { store });
    await committing.reached;

    const run = await startOver(client, old.id);
    committing.open();

    await reaching(client, run, 'completed');
    expectOnlyBob(shop);
  });
});
