import type { Runtime } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { newLedger } from '../support/ledger.ts';
import { eachStore } from '../support/stores.ts';
import { startWorker } from '../support/worker.ts';
import { deployer, HOUR_MS } from './fixtures/deployer.ts';

const LIVE = { output: { status: 'live' } };

async function callIdOf(runtime: Runtime, runId: string) {
  for await (const event of runtime.events(runId)) if (event.type === 'call.started') return event.callId;
}

const finish = async (runtime: Runtime, runId: string, result: object = LIVE) =>
  runtime.finishCall(runId, await callIdOf(runtime, runId), result);

async function ended(runtime: Runtime, runId: string) {
  const { status } = await runtime.wait(runId, { until: 'ended' });
  const [{ outcome, output, mayHaveApplied }] = await runtime.evidence(runId);
  return { status, outcome, output, mayHaveApplied };
}

const succeeded = { status: 'completed', outcome: 'succeeded', output: LIVE.output };

eachStore('a call that waits', (newStore) => {
  test('meets every case rightly, with a kill -9 between its start and its result', async () => {
    const store = newStore();
    const ledger = newLedger();
    const deploys = ['plain', 'failed', 'steered', 'paused', 'cancelled', 'overdue'];
    const suspended = {
      ...Object.fromEntries(deploys.map((id) => [id, 'deploy'])),
      read: 'query',
      checked: 'checked',
    };
    const stuck = ['early', 'lost'];
    const { location, namespace } = store;
    const plan = { location, namespace, ledger: ledger.path, suspended, stuck };
    const starter = startWorker(new URL('fixtures/starter.ts', import.meta.url), plan);
    await starter.firstMessage;
    const client = await open(store, [], { concurrency: 0 });
    expect((await finish(client, 'early')).status).toBe('running');
    await starter.kill();

    let aheadMs = 0;
    const env = { ...realEnvironment, now: () => Date.now() + aheadMs };
    const logger = { info() {}, warn() {}, error: console.error };
    const runtime = await createRuntimeIn(env, {
      agents: [deployer(ledger.path)],
      store: store.open(),
      logger,
    });
    onTestFinished(() => runtime.close());
    const requestsOf = (id: string) => expect.poll(async () => (await runtime.get(id)).requests);

    // On time, then the same again, then another.
    expect(await runtime.get('plain')).toMatchObject({
      status: 'waiting',
      requests: [],
      blockedOn: { reason: 'call', detail: 'Waiting for the build', until: expect.any(String) },
    });
    await finish(client, 'plain');
    expect(await ended(runtime, 'plain')).toEqual(succeeded);
    await finish(client, 'plain');
    await expect(finish(client, 'plain', { output: 'down' })).rejects.toMatchObject({ code: 'conflict' });
    await finish(client, 'failed', { error: 'Tests failed', applied: false });
    expect(await ended(runtime, 'failed')).toEqual({ status: 'completed', outcome: 'failed' });

    // The worker died before the suspension was stored, with a result kept and without.
    expect(await ended(runtime, 'early')).toEqual(succeeded);
    await requestsOf('lost').toMatchObject([{ type: 'unknown_outcome' }]);
    await finish(client, 'lost');
    expect(await ended(runtime, 'lost')).toEqual(succeeded);

    expect((await runtime.steer('steered', { message: 'Hurry' })).status).toBe('waiting');
    await finish(client, 'steered');
    expect(await ended(runtime, 'steered')).toEqual(succeeded);
    expect((await runtime.pause('paused')).status).toBe('paused');
    expect((await runtime.resume('paused')).status).toBe('waiting');
    await runtime.pause('paused');
    expect(await finish(runtime, 'paused')).toMatchObject({
      status: 'paused',
      receipt: [{ outcome: 'succeeded' }],
    });
    await runtime.resume('paused');
    expect(await ended(runtime, 'paused')).toEqual(succeeded);

    await client.cancel('cancelled');
    expect(await ended(runtime, 'cancelled')).toEqual({
      status: 'cancelled',
      outcome: 'unknown',
      mayHaveApplied: true,
    });
    expect((await finish(client, 'cancelled')).receipt).toMatchObject([{ outcome: 'succeeded' }]);

    aheadMs = HOUR_MS;
    expect(await ended(runtime, 'read')).toEqual({ status: 'completed', outcome: 'timed_out' });
    await expect(finish(client, 'read')).rejects.toThrow('has already ended as timed_out');
    expect(await ended(runtime, 'checked')).toEqual({ ...succeeded, output: 'Found live.' });
    await requestsOf('overdue').toMatchObject([{ type: 'unknown_outcome' }]);
    const [{ id: requestId }] = (await runtime.get('overdue')).requests;
    await runtime.respond('overdue', requestId, { type: 'resolve', outcome: 'not_applied' });
    expect((await ended(runtime, 'overdue')).outcome).toBe('failed');
    await finish(client, 'overdue');
    expect(await ended(runtime, 'overdue')).toEqual(succeeded);

    const started = [...Object.keys(suspended), ...stuck].map((id) => `start ${id}`);
    expect(ledger.lines()).toEqual([...started, 'abort cancelled']);
  });

  test('keeps a result that comes before execute has returned, and holds nothing while it waits', async () => {
    const runtime = await open(newStore(), [
      deployer(newLedger().path, async (id) => id === 'early' && finish(runtime, id)),
    ]);
    await runtime.start('ops', 'deploy', { id: 'early' });
    expect(await ended(runtime, 'early')).toEqual(succeeded);
    expect((await runtime.run('ops', 'deploy')).status).toBe('waiting');
    await expect.poll(async () => (await runtime.diagnostics.health()).sessions).toBe(0);
  });

  test('refuses a result that belongs to no started call, and changes nothing', async () => {
    const agent = agentWith([calling('pay'), 'Done.'], { tools: [tool('pay', () => {}, { tier: 'high' })] });
    const runtime = await open(newStore(), [agent], { limits: { resultBytes: 100 } });
    const [run, other] = [await runtime.run('clerk', 'Go'), await runtime.run('clerk', 'Go')];
    const { callId } = run.requests[0];
    const refusal = (...args) =>
      runtime.finishCall(...args).catch(({ code, message }) => `${code}: ${message}`);
    expect(await refusal(run.id, callId, LIVE)).toMatch(/^conflict.*has not started/);
    expect(await refusal(run.id, 'call_none', LIVE)).toMatch(/^not_found.*has no call/);
    expect(await refusal(other.id, callId, LIVE)).toMatch(/^not_found/);
    expect(await refusal(run.id, callId, {})).toMatch(/^invalid_input.*either output or error/);
    expect(await refusal(run.id, callId, { outptu: 1 })).toMatch(/^invalid_input/);
    expect(await refusal(run.id, callId, { output: 1, error: 'Both' })).toMatch(/^invalid_input/);
    expect(await refusal(run.id, callId, { output: 'x'.repeat(200) })).toMatch(/^too_large.*resultBytes/);
    expect(await runtime.get(run.id)).toEqual(run);
  });

  test('keeps an early result when the tool then throws', async () => {
    const finishThenThrow = async (id: string) => {
      await finish(runtime, id);
      throw new Error('socket hang up');
    };
    const runtime = await open(newStore(), [deployer(newLedger().path, finishThenThrow)]);
    expect(await ended(runtime, (await runtime.start('ops', 'deploy')).id)).toEqual(succeeded);
  });

  test('takes its output as if execute had returned it, even if execute forgot to return its suspension', async () => {
    const summarize = ({ passed }) => ({ summary: 'It was built.', failed: !passed });
    function forgetsToReturn(_input, { attach, suspend }) {
      attach({ name: 'log' });
      suspend();
    }
    const build = tool('build', forgetsToReturn, {
      tier: 'mid',
      summarize,
    });
    const runtime = await open(newStore(), [agentWith([calling('build'), 'Done.'], { tools: [build] })]);
    const { id } = await runtime.run('clerk', 'Go');
    await finish(runtime, id, { output: { passed: false, times: new Map([['unit', 3]]) } });
    expect(await runtime.evidence(id)).toMatchObject([
      {
        outcome: 'failed',
        summary: 'It was built.',
        output: { times: { unit: 3 } },
        artifacts: [{ name: 'log' }],
      },
    ]);
  });

  test('cannot be suspended past the limit', async () => {
    const slow = tool('slow', (_, { suspend }) => suspend({ timeoutMs: 31 * 24 * HOUR_MS }));
    const runtime = await open(newStore(), [agentWith([calling('slow'), 'Done.'], { tools: [slow] })]);
    const { id } = await runtime.run('clerk', 'Go');
    expect(await runtime.evidence(id)).toMatchObject([
      { error: expect.stringContaining('limits.suspendMs') },
    ]);
  });
});
