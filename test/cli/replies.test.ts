import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.ts';
import { call, detent, detentJson, launch, withShop } from './command.ts';

async function waiting(replies: Parameters<typeof withShop>[0] = [call('refund', { usd: 20 }), 'Done.']) {
  const shop = await withShop(replies);
  const { status, json: run } = await detentJson(shop, 'run', 'Refund');
  expect([status, run.status]).toEqual([3, 'waiting']);
  return { shop, run, noModel: { cwd: shop.cwd } };
}

test('an edited approval runs the edit, and an invalid edit is refused', async () => {
  const { shop, run } = await waiting();
  expect((await detent(shop, 'approve', run.id, '--input', '{"usd": -1}')).status).toBe(2);
  const { status, json } = await detentJson(shop, 'approve', run.id, '--input', '{"usd": 5}');
  expect([status, json.output]).toEqual([0, 'Done.']);
  expect(shop.ledger()).toEqual(['5']);
});

test('a quorum is shown and counted, the starter is refused, and erase spares what has no such label', async () => {
  const shop = await withShop([call('refund', { usd: 5 }), 'Done.']);
  const config = `${shop.cwd}/detent.config.ts`;
  const approval = "approval: { quorum: 2, roles: ['support'], notStarter: true }, name: 'refund'";
  writeFileSync(config, readFileSync(config, 'utf8').replace("name: 'refund'", approval));
  const { json: run } = await detentJson(shop, 'run', 'Refund');
  const approve = (...args) => detent(shop, 'approve', '--roles', 'sales,support', run.id, ...args);
  expect(await approve()).toMatchObject({ status: 2, stderr: expect.stringContaining('started the run') });
  const first = await approve('--by', 'u1');
  expect(first.status).toBe(3);
  expect(first.stdout).toMatch(/needs 2 people with the role support\. Approved so far by u1/);
  expect(first.stdout).toContain(`approve ${run.id} --roles '<role>'`);
  expect((await approve('--by', 'u2')).status).toBe(0);
  expect(shop.ledger()).toEqual(['5']);
  expect((await detentJson(shop, 'erase', '--label', 'customer:none')).json).toEqual({ deleted: 0, busy: 0 });
});

test('an approval shows what the tool gets before what the model wrote', async () => {
  const shop = await withShop([call('refund', { usd: 5 })]);
  const config = `${shop.cwd}/detent.config.ts`;
  writeFileSync(
    config,
    readFileSync(config, 'utf8').replace('.positive()', '.transform((usd) => usd * 100)'),
  );
  const { stdout, stderr } = await detent(shop, 'run', 'Refund');
  expect(stdout + stderr).toMatch(/The tool gets\W+usd +500\W+As written\W+usd +5\n/);
});

test('a rejection runs nothing, tells the model why, and cannot be followed by an approval', async () => {
  const { shop, run } = await waiting();
  const { json } = await detentJson(shop, 'reject', run.id, '--reason', 'Past the return window');
  expect(json.receipt).toMatchObject([{ outcome: 'rejected' }]);
  expect(shop.endpoint.requests.at(-1)!.messages.at(-1)!.content).toContain('Past the return window');
  const late = await detentJson(shop, 'approve', run.id, run.requests[0].id);
  expect([late.status, late.json.error.code]).toEqual([2, 'conflict']);
  expect(shop.ledger()).toEqual([]);
});

test('--remember spares the next approval of that tool', async () => {
  const { shop, run } = await waiting([call('note', { text: 'a' }), call('note', { text: 'b' }), 'Done.']);
  const { json } = await detentJson(shop, 'approve', run.id, '--remember');
  expect(json.receipt).toMatchObject([{ outcome: 'succeeded' }, { outcome: 'succeeded' }]);
});

test('several requests are listed, and answered one by one', async () => {
  const { shop, run } = await waiting([
    { calls: [1, 2].map((usd) => ({ tool: 'refund', input: { usd } })) },
    'Done.',
  ]);
  const [first, second] = run.requests.map((request: { id: string }) => request.id);
  const { status, stderr } = await detent(shop, 'approve', run.id);
  expect(status).toBe(2);
  for (const id of [first, second]) expect(stderr).toContain(`detent approve ${run.id} ${id}`);
  const half = await detent(shop, 'approve', run.id, first);
  expect([half.status, half.stdout]).toEqual([3, expect.stringContaining('✓ refund usd=1')]);
  expect((await detent(shop, 'approve', run.id)).status).toBe(0);
  expect(shop.ledger()).toEqual(['1', '2']);
});

test('with no model the reply is recorded, and a worker goes on with it', async () => {
  const { shop, run, noModel } = await waiting();
  const { status, stdout } = await detent(noModel, 'approve', run.id, '--input', '{"usd": 5}', '--by', 'Ada');
  expect([status, stdout]).toEqual([0, expect.stringMatching(/recorded.*detent worker.*agent shop/)]);
  expect(shop.ledger()).toEqual([]);

  const worker = launch(shop, ['worker']);
  await worker.printed('run.ended');
  expect((await worker.kill('SIGTERM')).status).toBe(0);
  expect(shop.ledger()).toEqual(['5']);
  expect((await detent(noModel, 'show', run.id)).stdout).toMatch(/› Refund[^]*approved by Ada[^]*Done\./);
});

test('a refund cut off by kill -9 is held until someone resolves it', async () => {
  const { shop, run } = await waiting();
  writeFileSync(shop.hold, '');
  const approving = launch(shop, ['approve', run.id]);
  await expect.poll(shop.ledger).toEqual(['20']);
  await approving.kill('SIGKILL');
  expect((await detent(shop, 'show', run.id)).stdout).toMatch(
    /› Refund[^]*Request approved[^]*refund usd=20 · no result yet[^]*is running/,
  );
  rmSync(shop.hold);

  const resumed = await detent(shop, 'chat', '--session', run.sessionId);
  expect([resumed.status, resumed.stdout]).toEqual([3, expect.stringContaining('Outcome unknown: refund')]);
  expect((await detent(shop, 'approve', run.id)).stderr).toContain(
    `detent resolve ${run.id} --outcome applied`,
  );
  const { status, json } = await detentJson(shop, 'resolve', run.id, '--outcome', 'applied');
  expect([status, json.receipt[0].outcome]).toEqual([0, 'succeeded']);
  expect(shop.ledger()).toEqual(['20']);
});

test('runs, show and cancel need no model', async () => {
  const { shop, run, noModel } = await waiting();
  expect((await detent(noModel, 'runs')).stdout).toMatch(
    new RegExp(`${run.id} +waiting +shop +\\d+\\w +Refund`),
  );
  expect((await detentJson(noModel, 'show', run.id)).json).toEqual(run);
  expect((await detent(noModel, 'show', run.id)).stdout).toContain(`detent reject ${run.id}`);
  expect(await detentJson(noModel, 'cancel', run.id)).toMatchObject({
    status: 0,
    json: { status: 'cancelled' },
  });
  expect((await detentJson(noModel, 'runs', '--status', 'waiting')).json).toEqual({ items: [] });
  expect(shop.ledger()).toEqual([]);
});

test('looking for runs creates no store', async () => {
  const cwd = scratch();
  expect(await detent({ cwd }, 'runs')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('No runs'),
  });
  expect(readdirSync(cwd)).toEqual([]);
});
