import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { detent, launch, withModel, withShop } from '../cli/command.ts';

/** A proxy that notes where each tunnel was meant to go, and leads them all to one loopback port. */
async function startProxy(port: string) {
  const tunnels: string[] = [];
  const proxy = createServer().on('connect', (request, client) => {
    tunnels.push(request.url);
    const server = connect(Number(port), '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => {});
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(server).pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return { tunnels, url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
}

/** With this, a request that misses the proxy ends in the process, and no name is looked up. */
const NO_LOOKUPS = `require('node:dns').lookup = (...args) => args.at(-1)(new Error('No lookups.'));`;

test('the command uses the proxy in its variables, but not for loopback', async () => {
  const { cwd, env, endpoint } = await withModel(() => 'Hello.');
  const proxy = await startProxy(new URL(endpoint.url).port);
  writeFileSync(join(cwd, 'no-lookups.cjs'), NO_LOOKUPS);
  Object.assign(env, { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, NODE_OPTIONS: '-r ./no-lookups.cjs' });
  expect((await detent({ cwd, env }, 'run', 'Hi')).stdout).toContain('Hello.');
  expect(proxy.tunnels).toEqual([]);

  // The endpoint speaks no TLS, so the tunnel is all that there is to see.
  launch({ cwd, env: { ...env, DETENT_BASE_URL: 'https://model.invalid/v1' } }, ['run', 'Hi']);
  await expect.poll(() => proxy.tunnels).toContain('model.invalid:443');
});

test.for([
  ['--context-tokens', withShop, ['--context-tokens', '4000'], {}],
  ['DETENT_CONTEXT_TOKENS', withModel, [], { DETENT_CONTEXT_TOKENS: '4000' }],
] as const)('%s sets the window', async ([, prepare, flags, variables]) => {
  const { cwd, env, endpoint } = await prepare(() => 'Filed.');
  const line = `${'the quick brown fox jumps over the lazy dog '.repeat(200)}\n`;
  const { status } = await launch({ cwd, env: { ...env, ...variables } }, ['chat', ...flags], line.repeat(2))
    .ended;
  expect(status).toBe(0);
  expect(JSON.stringify(endpoint.requests.at(-1).messages)).toContain('compacted into these notes');
});

test('a list of models has fallbacks, which are not given the key of the first', async () => {
  const { cwd, env } = await withModel(() => ({ status: 503, body: 'Down' }));
  const { endpoint } = await withModel(() => 'Hello.');
  Object.assign(env, { DETENT_API_KEY: 'of-the-first', OLLAMA_HOST: endpoint.url });
  const { stdout, stderr } = await detent({ cwd, env }, 'run', '--model', 'compatible:a, ollama:b', 'Hi');
  expect(stdout).toContain('Hello.');
  expect(stdout + stderr).toContain('ollama:b takes over');
  expect(endpoint.requests[0].headers.authorization).toBeUndefined();
});

test('a window that is no number is refused by name', async () => {
  const { cwd, env } = await withModel([]);
  expect(await detent({ cwd, env: { ...env, DETENT_CONTEXT_TOKENS: '32k' } }, 'run', 'Hi')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/DETENT_CONTEXT_TOKENS.*whole number/),
  });
});
