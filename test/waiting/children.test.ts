import { asTool, ToolError } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { editSnapshot } from '../scenarios/fixtures/tamper.ts';
import { eachStore } from '../support/stores.ts';

const delegating = (...tools: string[]) => ({
  calls: tools.map((name) => ({ tool: name, input: { task: `Be the ${name}` } })),
});
const helper = (agent) => asTool(agent, { description: `Ask the ${agent.name}` });

/** A root with two children, of which `left` has a child that pays. */
function family({ root = {}, pay = {} } = {}) {
  const paid: object[] = [];
  const payTool = tool('pay', (_, { tenant, context }) => paid.push({ tenant, context }), {
    tier: 'mid',
    ...pay,
  });
  const grandchild = agentWith([calling('pay'), 'Paid.'], { name: 'grandchild', tools: [payTool] });
  const left = agentWith([delegating('grandchild'), 'Left.'], { name: 'left', tools: [helper(grandchild)] });
  const right = agentWith(['Right.'], { name: 'right' });
  const agent = agentWith([delegating('left', 'right'), 'All done.'], {
    name: 'root',
    tools: [helper(left), helper(right)],
    ...root,
  });
  return { agents: [agent], paid };
}

const HIGH = { pay: { tier: 'high' } };
const outcomes = ({ receipt }) => receipt.map(({ tool: name, outcome }) => `${name} ${outcome}`);
const statuses = async (runtime) =>
  Object.fromEntries((await runtime.list()).items.map(({ agent, status }) => [agent, status]));

eachStore('a family of runs', (newStore) => {
  test('finishes on a worker with one place, and the root answers for all of it', async () => {
    const { agents, paid } = family();
    const runtime = await open(newStore(), agents, { concurrency: 1 });
    const run = await runtime.run('root', 'Go', { tenant: 'north', context: { user: 7 } });
    expect(run).toMatchObject({ output: 'All done.', usage: { modelCalls: 7, toolCalls: 4 } });
    expect(paid).toEqual([{ tenant: 'north', context: { user: 7 } }]);

    const children = (await runtime.list({ parentId: run.id })).items;
    expect(children.map(({ agent }) => agent).sort()).toEqual(['left', 'right']);
    const [grandchild] = (await runtime.list({ agent: 'grandchild' })).items;
    expect(run.receipt).toEqual([{ ...grandchild.receipt[0], runId: grandchild.id }]);
    expect(await runtime.sessions.messages(grandchild.sessionId)).toMatchObject([
      { text: 'Be the grandchild' },
      { text: 'Paid.' },
    ]);
    expect((await runtime.evidence(run.id)).map(({ output }) => output as string).sort()).toEqual([
      'Left.',
      'Right.',
    ]);
    await expect(runtime.start('left', 'Go')).rejects.toThrow('runs only as a child');
    expect(runtime.agents().map(({ name }) => name)).toEqual(['root']);
  });

  test('shows an approval from three levels down once, and takes the reply through the root', async () => {
    const { agents, paid } = family(HIGH);
    const runtime = await open(newStore(), agents);
    const run = await runtime.run('root', 'Go');
    expect(run).toMatchObject({
      status: 'waiting',
      blockedOn: { reason: 'child' },
      requests: [{ agent: 'grandchild' }],
    });
    expect((await runtime.requests()).items).toEqual(run.requests);

    const [{ id: requestId }] = run.requests;
    const [right] = (await runtime.list({ agent: 'right' })).items;
    await expect(runtime.respond(right.id, requestId, { type: 'approve' })).rejects.toMatchObject({
      code: 'not_found',
    });
    expect((await runtime.respond(run.id, requestId, { type: 'approve' })).requests).toEqual([]);
    expect(outcomes(await runtime.wait(run.id))).toEqual(['pay succeeded']);
    await runtime.respond(run.id, requestId, { type: 'approve' });
    await expect(runtime.respond(run.id, requestId, { type: 'reject' })).rejects.toThrow('already approved');
    expect(paid).toHaveLength(1);
  });

  test('is cancelled whole through its root, even with no worker', async () => {
    const store = newStore();
    const { agents } = family(HIGH);
    const worker = await open(store, agents);
    const { id } = await worker.run('root', 'Go');
    await worker.close();
    const client = await open(store, [], { concurrency: 0 });
    expect(outcomes(await client.cancel(id))).toEqual(['pay cancelled']);
    expect(await statuses(client)).toEqual({
      root: 'cancelled',
      left: 'cancelled',
      grandchild: 'cancelled',
      right: 'completed',
    });
    expect((await client.requests()).items).toEqual([]);
  });

  test('is paused and resumed through its root', async () => {
    const { agents, paid } = family(HIGH);
    const runtime = await open(newStore(), agents);
    const { id, requests } = await runtime.run('root', 'Go');
    await runtime.pause(id);
    await runtime.respond(id, requests[0].id, { type: 'approve' });
    expect(await statuses(runtime)).toEqual({
      root: 'paused',
      left: 'paused',
      grandchild: 'paused',
      right: 'completed',
    });
    expect(paid).toEqual([]);
    await runtime.resume(id);
    expect((await runtime.wait(id)).output).toBe('All done.');
  });

  test.for([
    ['a deny rule', { rules: [{ tool: 'pay', decision: 'deny' }] }, 'denied'],
    ['an ask rule', { rules: [{ tool: 'pay', decision: 'ask' }] }, 'pending'],
    ['shadow mode', { shadow: true }, 'simulated'],
    ['shadow mode for the tool that it descends from', { shadow: ['left'] }, 'simulated'],
    ['shadow mode for its own tool', { shadow: ['pay'] }, 'simulated'],
  ] as const)("binds the grandchild by the root's %s", async ([, root, outcome]) => {
    const { agents, paid } = family({ root });
    const runtime = await open(newStore(), agents);
    expect(outcomes(await runtime.run('root', 'Go'))).toEqual([`pay ${outcome}`]);
    expect(paid).toEqual([]);
  });

  test("gets nothing from the root's allow rules", async () => {
    const { agents } = family({
      root: { rules: [{ tool: 'pay', decision: 'allow' }] },
      pay: { effects: ['network'] },
    });
    const runtime = await open(newStore(), agents);
    expect((await runtime.run('root', 'Go')).requests).toMatchObject([{ tool: 'pay' }]);
  });

  test("keeps to the root's budget, with 20 families on three workers racing for a cap of 7", async () => {
    const store = newStore();
    const { agents, paid } = family({ root: { budget: { actions: 7 } } });
    const workers = await Promise.all([0, 1, 2].map(() => open(store, agents)));
    const runs = await Promise.all(Array.from({ length: 20 }, (_, n) => workers[n % 3].run('root', 'Go')));
    expect(paid).toHaveLength(7);
    expect(runs.flatMap(outcomes).filter((line) => line === 'pay blocked')).toHaveLength(13);
    expect((await workers[0].guardrails('root')).used.actions).toBe(7);
  });

  test("corrects the root's receipt when a grandchild's result comes after they have all ended", async () => {
    const { agents } = family({ pay: { execute: (_, { suspend }) => suspend() } });
    const runtime = await open(newStore(), agents);
    const { id, receipt } = await runtime.run('root', 'Go');
    expect(outcomes(await runtime.cancel(id))).toEqual(['pay unknown']);
    await runtime.finishCall(receipt[0].runId, receipt[0].callId, { output: 'Paid.' });
    expect(outcomes(await runtime.get(id))).toEqual(['pay succeeded']);
  });

  test('is deleted together, through its root alone', async () => {
    const runtime = await open(newStore(), family().agents);
    const { id, sessionId } = await runtime.run('root', 'Go');
    const [child] = (await runtime.list({ parentId: id })).items;
    await expect(runtime.sessions.delete(child.sessionId)).rejects.toThrow(`Delete "${sessionId}"`);
    await runtime.sessions.delete(sessionId);
    expect((await runtime.sessions.list()).items).toEqual([]);
  });

  test('is kept by retention while its root waits, and then goes together', async () => {
    const runtime = await open(newStore(), family(HIGH).agents, { retentionMs: 0 });
    const { id, requests } = await runtime.run('root', 'Go');
    // A session that is idle shows that a sweep has passed.
    const marker = await runtime.start('root', 'Go');
    await runtime.cancel(marker.id).catch(() => {});
    await expect.poll(async () => (await runtime.sessions.list()).items.length).toBe(4);
    await runtime.respond(id, requests[0].id, { type: 'reject' }).catch(() => {});
    await expect.poll(async () => (await runtime.sessions.list()).items).toEqual([]);
  });
});

eachStore('a child run', (newStore) => {
  const parentOf = (child, more = {}) =>
    agentWith([delegating('child'), 'Done.'], { tools: [helper(child)], ...more });

  test.for([
    [
      'asks a question',
      [{ calls: [{ tool: 'ask_user', input: { question: 'Which?' } }] }],
      { outcome: 'succeeded', output: { question: 'Which?' } },
    ],
    ['fails', [], { outcome: 'failed', summary: expect.stringContaining('failed (') }],
    [
      'is guarded',
      [calling('no'), 'I could not.'],
      { outcome: 'failed', summary: expect.stringContaining('policy_denied') },
    ],
  ] as const)('that %s says so in the evidence, and its parent goes on', async ([, script, evidence]) => {
    const child = agentWith(script, {
      name: 'child',
      tools: [tool('no', () => {})],
      rules: [{ decision: 'deny' }],
    });
    const runtime = await open(newStore(), [parentOf(child)]);
    const run = await runtime.run('clerk', 'Go');
    expect(run.output).toBe('Done.');
    expect(await runtime.evidence(run.id)).toMatchObject([evidence]);
  });

  test("arms its parent's ReflectGate only if it changed something", async () => {
    const answerAfter = async (execute) => {
      const child = agentWith([calling('pay'), 'Over.'], {
        name: 'child',
        tools: [tool('pay', execute, { tier: 'mid' })],
      });
      const model = agentWith(({ turn }) => (turn === 0 ? delegating('child') : 'Done.')).model;
      const runtime = await open(newStore(), [parentOf(child, { model, reflect: true })]);
      return (await runtime.run('clerk', 'Go')).guardReason;
    };
    expect(await answerAfter(() => 'Paid.')).toBe('reflection_missing');
    expect(await answerAfter(() => Promise.reject(new ToolError('No funds')))).toBeUndefined();
  });

  test('whose write may have applied makes the next call of that tool ask, in any of the family', async () => {
    let calls = 0;
    const pay = tool('pay', () => (++calls === 1 ? Promise.reject(new Error('socket hang up')) : 'Paid.'), {
      tier: 'mid',
    });
    const child = agentWith([calling('pay'), 'Over.'], { name: 'child', tools: [pay] });
    const script = [delegating('child'), delegating('child'), calling('pay'), 'Done.'];
    const runtime = await open(newStore(), [agentWith(script, { tools: [helper(child), pay] })]);
    const { id, requests } = await runtime.run('clerk', 'Go');
    expect([calls, requests]).toMatchObject([1, [{ reason: expect.stringContaining('socket hang up') }]]);
    await runtime.respond(id, requests[0].id, { type: 'approve' });
    expect([(await runtime.wait(id)).output, calls]).toEqual(['Done.', 3]);
  });

  test('whose write was rejected cancels the later writes of its reply, and is not asked about again', async () => {
    const child = agentWith([calling('pay'), 'It was rejected.'], {
      name: 'child',
      tools: [tool('pay', () => {}, { tier: 'high' })],
    });
    const script = [
      { calls: [...delegating('child').calls, ...calling('mail').calls] },
      delegating('child'),
      'Done.',
    ];
    const runtime = await open(newStore(), [
      agentWith(script, { tools: [helper(child), tool('mail', () => {}, { tier: 'mid' })] }),
    ]);
    const { id, requests } = await runtime.run('clerk', 'Go');
    await runtime.respond(id, requests[0].id, { type: 'reject' });
    expect(outcomes(await runtime.wait(id))).toEqual(['mail cancelled', 'pay rejected', 'pay rejected']);
  });

  test.for(['id', 'sessionId'])(
    'whose %s a caller has taken fails its call, and nothing else',
    async (option) => {
      const child = agentWith(['Over.'], { name: 'child' });
      const runtime = await open(newStore(), [parentOf(child, { rules: [{ decision: 'ask' }] }), child]);
      const { id, requests } = await runtime.run('clerk', 'Go');
      const taken = requests[0].callId.replace('call', option === 'id' ? 'run' : 'ses');
      await runtime.run('child', 'Squat', { [option]: taken, tenant: 'other' });
      await runtime.respond(id, requests[0].id, { type: 'approve' });
      expect((await runtime.wait(id)).output).toBe('Done.');
      expect(await runtime.evidence(id)).toMatchObject([{ error: expect.stringContaining('is taken') }]);
    },
  );

  test('is left alone by a worker that lacks its parent, and holds up a forced deletion only while it can be read', async () => {
    const store = newStore();
    const child = agentWith([calling('pay'), 'Over.'], {
      name: 'child',
      tools: [tool('pay', () => {}, { tier: 'high' })],
    });
    const first = await open(store, [parentOf(child)]);
    const { id, sessionId, requests } = await first.run('clerk', 'Go');
    await first.close();
    const stranger = await open(store, [child]);
    await stranger.respond(id, requests[0].id, { type: 'approve' });
    const waiting = await stranger.get(requests[0].runId);
    expect(waiting).toMatchObject({ status: 'running', blockedOn: { reason: 'worker' } });

    await expect(stranger.sessions.delete(sessionId, { force: true })).rejects.toThrow('unfinished run');
    await editSnapshot(store, waiting.sessionId, (snapshot) => snapshot.replace('prepareContext', 'nowhere'));
    await expect(stranger.sessions.delete(waiting.sessionId, { force: true })).rejects.toThrow('child run');
    await stranger.sessions.delete(sessionId, { force: true });
    expect((await stranger.list()).items).toEqual([]);
  });

  test('runs together with its neighbours, up to the limit', async () => {
    const together = Promise.withResolvers<void>();
    onTestFinished(() => together.resolve());
    let arrived = 0;
    const meet = tool('meet', () => (++arrived === 2 && together.resolve(), together.promise));
    const child = agentWith([calling('meet'), 'Met.'], { name: 'child', tools: [meet] });
    const parent = agentWith([delegating('child', 'child', 'child'), 'Done.'], { tools: [helper(child)] });
    const runtime = await open(newStore(), [parent], { limits: { childRuns: 2 } });
    const evidence = await runtime.evidence((await runtime.run('clerk', 'Go')).id);
    expect(evidence).toMatchObject([
      { error: expect.stringContaining('limits.childRuns') },
      { output: 'Met.' },
      { output: 'Met.' },
    ]);
  });

  test('cannot delegate to itself without end', async () => {
    const tools = [];
    const agent = agentWith([delegating('clerk'), 'Done.'], { tools });
    tools.push(helper(agent));
    const runtime = await open(newStore(), [agent]);
    expect((await runtime.run('clerk', 'Go')).output).toBe('Done.');
    const { items } = await runtime.list();
    expect(items).toHaveLength(6);
    expect(await runtime.evidence(items[0].id)).toMatchObject([
      { error: expect.stringContaining('limits.childDepth') },
    ]);
  });
});
