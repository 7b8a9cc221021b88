import { hash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { Redis } from 'ioredis';
import { expect, test } from 'vitest';
import { FORMAT } from '../../actors/stores/format.ts';
import { newLedger } from '../support/ledger.ts';
import { eachStore, type TestStore } from '../support/stores.ts';
import { startWorker } from '../support/worker.ts';
import { findRelease } from './release.ts';
import { dumpNamespace } from './states/archive.ts';

const release = findRelease();
/** Long enough for a worker to sweep the store, which it does each second. */
const SWEEP_MS = 1500;

async function startProcess(plan: object) {
  const { child, firstMessage, exited, kill } = startWorker(
    new URL('upgrade/process.ts', import.meta.url),
    plan,
  );
  const died = exited.then((status) => ({ error: { message: `The process ended with ${status}.` } }));

  /** Gives `{ value }` or `{ error }`. One at a time. */
  function attempt(method: string, ...args: unknown[]) {
    child.send({ method, args }, () => {});
    return Promise.race([once(child, 'message').then(([answer]) => answer), died]);
  }
  async function call(method: string, ...args: unknown[]) {
    const { value, error } = await attempt(method, ...args);
    expect(error, method).toBeUndefined();
    return value;
  }
  return { opened: await Promise.race([firstMessage, died]), attempt, call, kill };
}

/** The arguments that start a run. It makes one write, and is named after that. */
const task = (tool: 'ship' | 'refund', id: string, sessionId = id) => [
  'clerk',
  `Task: ${tool} ${id}`,
  { id, sessionId },
];
const approval = ({ id, requests }) => [id, requests[0].id, { type: 'approve' }];

async function contentsOf({ location, namespace }: TestStore) {
  if (!namespace) return hash('sha256', readFileSync(location));
  const redis = new Redis(location);
  const contents = await dumpNamespace(redis, namespace).finally(() => redis.disconnect());
  // BullMQ's marker expires by itself, seconds after the last worker has gone.
  delete contents['bull:clerk:stalled-check'];
  return contents;
}

eachStore('a process of the release, started before and beside a new one', (newStore) => {
  test('damages nothing', { skip: !release, timeout: 600_000 }, async () => {
    const [store, ledger] = [newStore(), newLedger()];
    const plan = { location: store.location, namespace: store.namespace, ledger: ledger.path };

    const old = await startProcess({ ...plan, release });
    expect(old.opened).toEqual({ value: `${pathToFileURL(release!).href}/index.ts` });
    await old.call('run', ...task('ship', 'finished'));
    const forNew = await old.call('run', ...task('refund', 'approved-by-new'));
    const forOld = await old.call('run', ...task('refund', 'approved-by-old'));
    await old.call('start', ...task('ship', 'queued-by-old', 'approved-by-new'));
    await old.call('start', ...task('ship', 'held'));
    await expect.poll(ledger.lines).toContain('held');

    // The new process is a client at first, so the old worker is the only one that could take this work.
    const client = await startProcess({ ...plan, concurrency: 0 });
    await client.call('start', ...task('ship', 'new-session'));
    await client.call('start', ...task('ship', 'follow-up', 'finished'));
    await client.call('start', ...task('ship', 'queued-by-new', 'held'));
    await client.call('respond', ...approval(forNew));
    await sleep(SWEEP_MS);

    const worker = await startProcess(plan);
    const asked = await worker.call('run', ...task('refund', 'asked-by-new'));
    expect(asked.status).toBe('waiting');

    // The old process may refuse any of these. What it accepts has to hold.
    await old.attempt('respond', ...approval(forOld));
    await old.attempt('respond', ...approval(asked));
    const late = [task('ship', 'late-session'), task('ship', 'late-follow-up', 'new-session')];
    const accepted: string[] = [];
    for (const args of late) accepted.push((await old.attempt('start', ...args)).value?.id);
    writeFileSync(`${ledger.path}.go`, '');
    await sleep(SWEEP_MS);
    await old.kill();

    async function unfinished() {
      for (const { id, runId, type } of (await worker.call('requests')).items) {
        const outcome = ledger.lines().includes(runId) ? 'applied' : 'not_applied';
        await worker.call(
          'respond',
          runId,
          id,
          type === 'approval' ? { type: 'approve' } : { type: 'resolve', outcome },
        );
      }
      return (await worker.call('list')).items.filter(({ finishReason }) => !finishReason);
    }
    await expect.poll(unfinished, { timeout: 60_000 }).toEqual([]);

    const runs = (await worker.call('list')).items;
    const ids = runs.map(({ id }) => id).sort();
    expect(ids.filter((id) => !id.startsWith('late-'))).toEqual([
      'approved-by-new',
      'approved-by-old',
      'asked-by-new',
      'finished',
      'follow-up',
      'held',
      'new-session',
      'queued-by-new',
      'queued-by-old',
    ]);
    expect(ids).toEqual(expect.arrayContaining(accepted.filter(Boolean)));
    expect(ledger.lines().sort()).toEqual(ids);
    for (const { id, status, output, receipt } of runs) {
      const writes = receipt.filter(({ outcome }) => outcome === 'succeeded').length;
      expect({ status, output, writes }).toEqual({
        status: 'completed',
        output: `Finished ${id}.`,
        writes: 1,
      });
    }

    if (FORMAT === 1) return;
    for (const each of [client, worker]) await each.call('close').finally(each.kill);
    const before = await contentsOf(store);
    const { opened } = await startProcess({ ...plan, release });
    expect(opened).toMatchObject({ error: { code: 'unsupported_format' } });
    expect(await contentsOf(store)).toEqual(before);
  });
});
