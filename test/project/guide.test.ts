// Follows docs/guide.md with the files as it prints them.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { root, startServer } from '../cli/command.ts';

const guide = readFileSync(join(root, 'docs/guide.md'), 'utf8');

test('the guide leads through an approval, a webhook, a workflow and its proof', async () => {
  // Inside the package, so that `detent` resolves by its own name.
  mkdirSync(join(root, '.cache'), { recursive: true });
  const cwd = mkdtempSync(join(root, '.cache/guide-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [, code, name] of guide.matchAll(/^```ts\n(\/\/ (\S+)\n[\s\S]*?)^```/gm))
    writeFileSync(join(cwd, name), code.replace(/ {2}store: 'redis[\s\S]*\],\n/, ''));
  const node = async (file) =>
    (await promisify(execFile)(process.execPath, ['--conditions=detent-source', file], { cwd })).stdout;
  expect(await node('first.ts')).toBe('completed Order 7 has shipped.\n');
  expect(await node('prove.ts')).toMatch(/^\d+ states and \d+ crash points hold/);

  const { api } = await startServer({ cwd });
  const start = (agent, input) => api('/runs?wait=true', { agent, input });
  const approve = ({ id, requests }) =>
    api(`/runs/${id}/requests/${requests[0].id}?wait=true`, { type: 'approve' });
  expect(await approve(await start('support', 'Refund order 7'))).toMatchObject({ output: 'Refunded.' });

  const pickup = await start('warehouse', 'Collect order 7');
  await api(`/runs/${pickup.id}/calls/${pickup.receipt[0].callId}/result`, { output: 'Collected' });
  expect(await api(`/runs/${pickup.id}?until=ended`)).toMatchObject({ output: 'It was collected.' });

  const { id } = await start('returns', { orderId: '7', usd: 20 });
  const arrived = await api(`/runs/${id}/send?wait=true`, { event: { type: 'parcel.arrived' } });
  expect(await approve(arrived)).toMatchObject({ status: 'completed', state: 'refunded' });
});
