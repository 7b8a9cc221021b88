import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.ts';
import { detent, detentJson } from './command.ts';

test('the demo shows its approval, crash, recovery and receipt, and leaves nothing behind', async () => {
  const cwd = scratch();
  const { status, stdout, stderr } = await detent({ cwd, env: { TMPDIR: cwd } }, 'demo');
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(
    /scripted[^]*Think[^]*Approval needed[^]*SIGKILL[^]*reconcile[^]*✓ refund[^]*Reflect[^]*Receipt[^]*Exactly one refund/,
  );
  const workers = Array.from(stdout.matchAll(/\(process (\d+)\)/g), ([, pid]) => Number(pid));
  expect(new Set(workers).size).toBe(2);
  for (const pid of workers) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  expect(readdirSync(cwd)).toEqual([]);
});

test('with --json the demo prints only its run', async () => {
  const { json } = await detentJson({ cwd: scratch() }, 'demo');
  expect(json).toMatchObject({ status: 'completed', receipt: [{ tool: 'refund', outcome: 'succeeded' }] });
});
