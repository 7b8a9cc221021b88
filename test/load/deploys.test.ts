import { definePlugin } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { connectTo } from '../stores/support.ts';
import { eachStore } from '../support/stores.ts';

eachStore('in a rolling deploy', (newStore) => {
  /** A run that waits for the approval of a tool that only the new code has, or has in that version. */
  async function deploy(oldVersion?: number) {
    const store = newStore();
    const ran: string[] = [];
    const code = (age: string, version?: number) => [
      agentWith([calling('refund'), 'Done.'], {
        tools: version ? [tool('refund', () => ran.push(age), { tier: 'high', version })] : [],
      }),
    ];
    const fresh = await open(store, code('new', 2));
    const run = await fresh.run('clerk', 'Refund');
    const old = await open(store, code('old', oldVersion));
    const roster = await connectTo(store.open());
    await expect.poll(() => roster.announcements()).toHaveLength(2);
    const client = await open(store, code('client', 2), { concurrency: 0 });
    const approveThrough = (runtime) => runtime.respond(run.id, run.requests[0]!.id, { type: 'approve' });
    return { fresh, old, client, ran, id: run.id, approveThrough };
  }

  test.for([
    ['lacks the tool', undefined],
    ['has an older version of it', 1],
  ] as const)('a worker that %s leaves the approved call to one that has it', async ([, version]) => {
    const { old, ran, id, approveThrough } = await deploy(version);

    await approveThrough(old);

    expect(await old.wait(id)).toMatchObject({ status: 'completed', receipt: [{ outcome: 'succeeded' }] });
    expect(ran).toEqual(['new']);
  });

  test.for(['old', 'client'] as const)(
    'whoever approves is told if no worker has the tool: through %s',
    async (through) => {
      const { fresh, ran, id, approveThrough, ...runtimes } = await deploy();
      await fresh.close();

      await expect(approveThrough(runtimes[through])).rejects.toMatchObject({
        code: 'conflict',
        message: expect.stringMatching(/No running worker has the tool "refund".*did not run/),
      });

      expect(await runtimes.old.wait(id)).toMatchObject({
        status: 'completed',
        receipt: [{ outcome: 'superseded' }],
      });
      expect(await runtimes.old.evidence(id)).toMatchObject([
        { summary: expect.stringContaining('No running worker') },
      ]);
      expect(ran).toEqual([]);
    },
  );

  test('an approval is kept for later while no worker runs at all', async () => {
    const { fresh, old, client, approveThrough } = await deploy();
    await Promise.all([fresh.close(), old.close()]);

    expect(await approveThrough(client)).toMatchObject({
      status: 'running',
      blockedOn: { reason: 'worker' },
    });
  });
});

eachStore("a plugin's tool", (newStore) => {
  const refund = tool('refund', () => 'Refunded.', { tier: 'high' });

  /** A run that waits for the approval of that tool. `setup` is the plugin's, once the run waits. */
  async function waiting(setup, options = {}) {
    const store = newStore();
    const script = ({ turn, prompt }) =>
      turn > 0 ? 'Done.' : calling(JSON.stringify(prompt).includes('Hold') ? 'hold' : 'refund');
    const first = await open(store, [agentWith(script, { tools: [refund] })]);
    const run = await first.run('clerk', 'Refund');
    await first.close();
    const [holding, held] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    const tools = [tool('hold', () => (holding.resolve(), held.promise))];
    const plugins = [definePlugin({ name: 'payments', setup })];
    const worker = await open(store, [agentWith(script, { tools, plugins })], options);
    onTestFinished(() => held.resolve());
    const client = await open(store, [agentWith([])], { concurrency: 0 });
    const approveThrough = (runtime) => runtime.respond(run.id, run.requests[0]!.id, { type: 'approve' });
    const roster = await connectTo(store.open());
    const announced = async () => (await roster.announcements()).join();
    const fill = () => worker.start('clerk', 'Hold').then(() => holding.promise);
    return { worker, client, id: run.id, approveThrough, announced, fill, release: held.resolve };
  }

  test('is announced as soon as it is added, and not at the next renewal', async () => {
    let add;
    const { worker, client, id, approveThrough, announced } = await waiting(
      ({ addTool }) => void (add = addTool),
      { leaseMs: 600_000 },
    );
    await expect.poll(announced).toContain('hold');

    add(refund);

    await expect.poll(announced).toContain('refund');
    await approveThrough(client);
    expect(await worker.wait(id)).toMatchObject({ receipt: [{ outcome: 'succeeded' }] });
  });

  test('is not taken for gone by a full worker on which the plugin has failed', async () => {
    let isDown = true;
    const { worker, id, approveThrough, fill, release } = await waiting(
      ({ addTool }) => {
        if (isDown) throw new Error('The bank is down.');
        addTool(refund);
      },
      { concurrency: 1 },
    );
    await fill();

    await approveThrough(worker);
    isDown = false;
    await worker.plugins.reload('payments');
    release();

    expect(await worker.wait(id)).toMatchObject({ receipt: [{ outcome: 'succeeded' }] });
  });
});
