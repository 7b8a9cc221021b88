import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createRuntime } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { expect, test } from 'vitest';
import { detent, detentJson, root } from '../cli/command.ts';
import { scratch } from '../support/scratch.ts';
import { eachStore } from '../support/stores.ts';
import { shop } from './fixtures/shop.ts';

/** A folder whose config is that release of the shop. */
function deploy(release, { location, namespace } = {}) {
  const cwd = scratch();
  const store = namespace
    ? `redisStore('${location}', { namespace: '${namespace}' })`
    : JSON.stringify(location);
  writeFileSync(
    join(cwd, 'detent.config.mjs'),
    `${namespace ? "import { redisStore } from 'detent/redis';" : ''}
    import { shop } from '${pathToFileURL(join(import.meta.dirname, 'fixtures/shop.ts')).href}';
    export default { ...shop(${JSON.stringify(release)}), store: ${store} };`,
  );
  return { cwd };
}

async function using(options, use) {
  const runtime = await createRuntime({ ...options, logger: { info() {}, warn() {}, error() {} } });
  return use(runtime).finally(() => runtime.close());
}

function leaveRuns(store) {
  return using({ ...shop({}), store: store.open() }, (runtime) =>
    Promise.all([runtime.run('support', 'Refund order 7'), runtime.run('returns', {})]),
  );
}

eachStore('detent verify', (newStore) => {
  test('names the approval that a new version supersedes and the run whose state is gone, and changes neither', async () => {
    const store = newStore();
    const [asking, waiting] = await leaveRuns(store);
    const { status, json } = await detentJson(deploy({ version: 2, waitsIn: 'inTransit' }, store), 'verify');
    expect(status).toBe(1);
    expect(json).toMatchObject({ ok: false, runs: 2, workflows: [{ name: 'returns', ok: true }] });
    expect(json.misfits.toSorted((a, b) => a.kind.localeCompare(b.kind))).toMatchObject([
      { kind: 'incompatible', runId: waiting.id, reason: expect.stringContaining('"awaiting"') },
      { kind: 'superseded', runId: asking.id, requestId: asking.requests[0].id, tool: 'refund' },
    ]);
    const stored = await using({ ...shop({}), store: store.open(), concurrency: 0 }, (runtime) =>
      Promise.all([runtime.get(asking.id), runtime.get(waiting.id)]),
    );
    expect(stored).toEqual([asking, waiting]);
  });
});

test('detent verify passes a config with migrate, under which the run finishes', async () => {
  const location = join(scratch(), 'runs.db');
  const store = { location, open: () => sqliteStore(location) };
  const [, waiting] = await leaveRuns(store);
  const before = readFileSync(location);
  const release = { waitsIn: 'inTransit', migrates: true };
  const { status, stdout } = await detent(deploy(release, store), 'verify');
  expect({ status, stdout }).toEqual({
    status: 0,
    stdout: `✓ Workflow returns: 1 path\n✓ Store ${location}: 2 unfinished runs\n`,
  });
  expect(readFileSync(location).equals(before)).toBe(true);
  const run = await using({ ...shop(release), store: store.open() }, async (runtime) => {
    await runtime.send(waiting.id, { type: 'arrived' });
    return runtime.wait(waiting.id);
  });
  expect(run).toMatchObject({ status: 'completed', state: 'received' });
});

test("detent verify tells of a chart's fault and of a removed agent, unless the store is shared", async () => {
  const location = join(scratch(), 'runs.db');
  const [asking] = await leaveRuns({ open: () => sqliteStore(location) });
  const { status, stdout } = await detent(deploy({ agent: 'help', isFaulty: true }, { location }), 'verify');
  expect(status).toBe(1);
  expect(stdout).toContain('No path enters "forgotten".');
  expect(stdout).toContain(`Run ${asking.id} of support would have no worker.`);
  expect((await detent(deploy({ agent: 'help' }, { location }), 'verify', '--shared')).status).toBe(0);
});

test('detent verify refuses a store that it would have to upgrade, or that does not exist', async () => {
  const location = join(scratch(), 'runs.db');
  const place = deploy({}, { location });
  expect(await detent(place, 'verify')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no store'),
  });
  const released = join(root, 'test/compatibility/format-1/sqlite.db');
  copyFileSync(released, location);
  expect(await detent(place, 'verify')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('format 1'),
  });
  expect(readFileSync(location).equals(readFileSync(released))).toBe(true);
});

test('detent verify warns of tokens and webhooks that serve would refuse', async () => {
  const cwd = scratch();
  const tokens = [{ token: '', name: 'backend', scopes: ['run'] }];
  const webhooks = [{ url: 'http://127.0.0.1/', secret: 'a'.repeat(32), types: ['call.ended'] }];
  const config = JSON.stringify({ agents: [{ name: 'support', model: 'openai:gpt-5' }], tokens, webhooks });
  writeFileSync(join(cwd, 'detent.config.mjs'), `export default ${config};`);
  const { status, stderr } = await detent({ cwd }, 'verify');
  expect(status).toBe(0);
  expect(stderr).toMatch(/would not start.*tokens\.0[^]*would not start.*webhook 1/);
});
