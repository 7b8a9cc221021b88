import { expect, test } from 'vitest';
import { detent, launch, withTeam } from '../cli/command.ts';

test('a worker with --port serves its health, its metrics to a token, and nothing else', async () => {
  const token = 'a-token-that-is-long-enough-to-serve';
  const worker = launch({ ...withTeam(), env: { DETENT_TOKEN: token } }, ['worker', '--port', '0', '--json']);
  await worker.printed('"url"');
  const { url } = JSON.parse(worker.output.stdout);
  const headers = { authorization: `Bearer ${token}` };

  expect(await (await fetch(`${url}/healthz`)).json()).toEqual({ ok: true });
  expect(await (await fetch(`${url}/metrics`, { headers })).text()).toMatch(/^detent_store_up 1$/m);
  expect((await fetch(`${url}/metrics`)).status).toBe(401);
  for (const path of ['/v1/runs', '/']) expect((await fetch(url + path, { headers })).status).toBe(404);
  expect(await worker.kill('SIGTERM')).toMatchObject({ status: 0 });
});

test('a worker refuses --host without --port', async () => {
  expect(await detent(withTeam(), 'worker', '--host', '127.0.0.1')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--host needs --port'),
  });
});
