import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { eachStore } from '../support/stores.ts';

const FLOOD = 40;
const PLACES = 2;

eachStore('with few places', (newStore) => {
  /** A worker whose places are taken until `release`. `served` has the tenant or task of each tool call, in order. */
  async function busyWorker() {
    const store = newStore();
    const served: string[] = [];
    const { promise: released, resolve: release } = Promise.withResolvers<void>();
    const tools = [
      tool('work', (_, { tenant }) => (served.push(tenant), released)),
      tool('pay', () => served.push('approved'), { tier: 'high' }),
    ];
    const agents = [
      agentWith(
        ({ turn, prompt }) =>
          turn > 0 ? 'Done.' : calling(JSON.stringify(prompt).includes('Pay up') ? 'pay' : 'work'),
        { tools },
      ),
    ];
    const worker = await open(store, agents, { concurrency: PLACES });
    const client = await open(store, agents, { concurrency: 0 });
    const flood = (through = client) =>
      Promise.all(Array.from({ length: FLOOD }, () => through.start('clerk', 'Work', { tenant: 'big' })));
    return { worker, client, served, release, flood };
  }

  test("one tenant's run gets one of the next, behind another's flood", async () => {
    const { worker, client, served, release, flood } = await busyWorker();
    await flood();
    await expect.poll(() => served).toHaveLength(PLACES);
    const { id } = await client.start('clerk', 'Work', { tenant: 'small' });

    release();
    // Starts that reach the worker itself must not jump the queue.
    const more = flood(worker);

    expect(await client.wait(id)).toMatchObject({ status: 'completed' });
    expect(served.indexOf('small')).toBeLessThan(PLACES * 3);
    await more;
    await expect.poll(() => served).toHaveLength(FLOOD * 2 + 1);
  });

  test('a run that has begun goes before the new ones of its tenant', async () => {
    const { client, served, release, flood } = await busyWorker();
    const { id, requests } = await client.run('clerk', 'Pay up', { tenant: 'big' });
    await flood();
    await expect.poll(() => served).toHaveLength(PLACES);
    await client.respond(id, requests[0]!.id, { type: 'approve' });

    release();

    expect(await client.wait(id)).toMatchObject({ status: 'completed' });
    expect(served.indexOf('approved')).toBeLessThan(PLACES * 2);
  });

  test("a worker goes round its agents, so one's flood does not hold up another", async () => {
    const store = newStore();
    const served: string[] = [];
    const names = ['first', 'second'];
    const agents = names.map((name) => agentWith(() => (served.push(name), sleep(20, 'Done.')), { name }));
    const client = await open(store, agents, { concurrency: 0 });
    for (const name of names) for (let count = 0; count < 6; count++) await client.start(name, 'Work');

    await open(store, agents, { concurrency: 1 });

    await expect.poll(() => served).toHaveLength(12);
    // Not strictly in turn, since a place that comes free during a sweep goes to the agent that is being read.
    expect(new Set(served.slice(0, 6))).toEqual(new Set(names));
  });
});
