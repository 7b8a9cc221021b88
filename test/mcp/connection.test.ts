import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { mcp } from 'detent/mcp';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ToolError } from '../../guardrails/errors.ts';
import { ConnectionLost } from '../../harness/tools/tool.ts';
import { hosted, hosting } from '../plugins/hosting.ts';
import { scratch } from '../support/scratch.ts';
import { fixture, isRunning, listed } from './servers.ts';

describe.each([
  ['stdio', {}],
  ['HTTP with streamed replies', {}],
  ['HTTP with JSON replies', { json: true }],
  ['HTTP+SSE', { sse: true }],
  ['stdio, revision 2026-07-28', { modern: true }],
  ['HTTP, revision 2026-07-28', { modern: true }],
])('over %s', (transport, plan) => {
  async function connected() {
    const server = fixture(plan);
    const http = transport.startsWith('stdio') ? undefined : await server.listen();
    return { server, http, ...(await hosted([mcp('shop', http ? { url: http.url } : server.stdio)])) };
  }

  test('a write whose server dies before it replies is lost, and is not sent again', async () => {
    const { server, http, call } = await connected();
    await expect(call('shop__write_then_die', { line: 'once' })).rejects.toThrow(ConnectionLost);
    await http?.exited;
    await http?.again();
    expect(await call('shop__write', { line: 'next' })).toBe('wrote next');
    expect(server.ledger()).toEqual(['once', 'next']);
  });

  test('the server is told of a cancel', async () => {
    const { server, call } = await connected();
    const cancel = new AbortController();
    const reply = call('shop__wait_for_cancel', {}, { signal: cancel.signal });
    await expect.poll(server.ledger).toEqual(['started']);
    cancel.abort(new Error('never mind'));
    await expect(reply).rejects.toThrow('never mind');
    await expect.poll(server.ledger).toEqual(['started', 'cancelled']);
  });

  test('a changed list of tools is followed', async () => {
    const { server, call, toolsOf } = await connected();
    server.plan({ ...plan, tools: [listed('announce'), listed('novelty')] });
    // Over HTTP, a notice that is sent before the client's stream has opened goes nowhere.
    const announce = () => call('shop__announce').then(() => toolsOf());
    await expect.poll(announce).toEqual(['shop__announce', 'shop__novelty']);
  });

  test('a call in flight gets its reply when the plugin is unloaded', async () => {
    const { server, call, host, info } = await connected();
    const reply = call('shop__wait_for_file');
    await expect.poll(server.ledger).toEqual(['started']);
    const unloading = host.unload('shop');
    await expect.poll(() => info('shop').state).toBe('UNLOADING');
    server.letFinish();
    expect(await reply).toBe('finished');
    expect((await unloading).state).toBe('DISPOSED');
  });
});

test('under revision 2026-07-28, an argument is copied into the header that its schema names', async () => {
  const inputSchema = { type: 'object', properties: { line: { type: 'string', 'x-mcp-header': 'Line' } } };
  const { url } = await fixture({ modern: true, tools: [listed('header', { inputSchema })] }).listen();
  const { call } = await hosted([mcp('shop', { url })]);
  expect(await call('shop__header', { line: 'north' })).toBe('north');
});

describe('an HTTP server', () => {
  async function connected(plan, headers) {
    const server = fixture(plan);
    const http = await server.listen();
    return { server, http, ...(await hosted([mcp('shop', { url: http.url, headers })])) };
  }

  test.each([404, 400])(
    'that forgot the session and says %i gives a new one, and fresh tools',
    async (forgetful) => {
      const { server, http, call, toolsOf } = await connected({ noStream: true });
      await http.kill();
      server.plan({ noStream: true, forgetful, tools: [listed('write'), listed('novelty')] });
      await http.again();
      await Promise.all(['a', 'b', 'c'].map((line) => call('shop__write', { line })));
      expect(server.ledger().sort()).toEqual(['a', 'b', 'c']);
      expect(toolsOf()).toEqual(['shop__write', 'shop__novelty']);
    },
  );

  test('that restarts is found again with no call', async () => {
    const { server, http, toolsOf } = await connected();
    await http.kill();
    server.plan({ tools: [listed('novelty')] });
    await http.again();
    await expect.poll(() => toolsOf()).toEqual(['shop__novelty']);
  });

  test('that comes back with another schema is not sent the call that was made for the old one', async () => {
    const { server, http, call } = await connected({ noStream: true });
    await http.kill();
    server.plan({ tools: [listed('write', { inputSchema: { type: 'object', required: ['account'] } })] });
    await http.again();
    await expect(call('shop__write', { line: 'a' })).rejects.toThrow(/not sent.*changed the tool/);
    expect(server.ledger()).toEqual([]);
  });

  test('that is down has provably applied nothing', async () => {
    const { http, call } = await connected({ noStream: true });
    await http.kill();
    await expect(call('shop__write', { line: 'a' })).rejects.toThrow(ToolError);
  });

  test('gets the headers, and a key that it repeats is blanked out', async () => {
    const { server, call } = await connected({ key: 'open-sesame' }, { Authorization: 'Bearer open-sesame' });
    expect(await call('shop__write', { line: 'a' })).toBe('wrote a');
    server.plan({ key: 'rotated' });
    const error = await call('shop__write', { line: 'b' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ToolError);
    expect(error.message).toMatch(/HTTP 401.*Bearer \[redacted\]/);
  });
});

describe('a stdio server', () => {
  test('that cannot start fails alone, with the reason', async () => {
    const complain = "console.error('Bad key', process.env.API_KEY); process.exit(3)";
    const { info } = await hosted([
      mcp('absent', { command: 'detent-no-such-program' }),
      mcp('grumpy', { command: process.execPath, args: ['-e', complain], env: { API_KEY: 'open-sesame' } }),
      mcp('shop', fixture({ noisy: true }).stdio),
    ]);
    expect(info('absent').error).toMatch(/"absent".*detent-no-such-program ENOENT\. Check its command/);
    expect(info('grumpy').error).toMatch(/"grumpy".*status 3: Bad key \[redacted\]/);
    expect(info('shop').state).toBe('ACTIVE');
  });

  test('may take as long over a call as the runtime allows', async () => {
    const server = fixture();
    const { call } = await hosted([mcp('shop', server.stdio)]);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const reply = call('shop__wait_for_file');
    await expect.poll(server.ledger).toEqual(['started']);
    await vi.advanceTimersByTimeAsync(24 * 3_600_000);
    server.letFinish();
    expect(await reply).toBe('finished');
  });

  test('that dies while idle is started again', async () => {
    const server = fixture();
    const { call, toolsOf } = await hosted([mcp('shop', server.stdio)]);
    const pid = Number(await call('shop__pid'));
    server.plan({ tools: [listed('novelty')] });
    process.kill(pid, 'SIGKILL');
    await expect.poll(() => toolsOf()).toEqual(['shop__novelty']);
  });

  test('that cannot be started again is disconnected, with the cause, until it can', async () => {
    const server = fixture();
    const { call, info } = await hosted([mcp('shop', server.stdio)]);
    const pid = Number(await call('shop__pid'));
    server.plan({ broken: true });
    process.kill(pid, 'SIGKILL');
    await expect
      .poll(() => info('shop'))
      .toMatchObject({ disconnected: true, error: expect.stringContaining('database is locked') });
    server.plan({});
    await expect.poll(() => info('shop').disconnected ?? info('shop').error).toBeUndefined();
  });

  test('gets the proxy and certificate settings, unless it has its own', async () => {
    const company = {
      HTTPS_PROXY: 'http://127.0.0.1:3128',
      no_proxy: 'localhost',
      SSL_CERT_FILE: '/etc/company.pem',
    };
    for (const [name, value] of Object.entries({ ...company, http_proxy: 'theirs' })) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { call } = await hosted([mcp('shop', { ...fixture().stdio, env: { HTTP_PROXY: 'mine' } })]);
    const seen = JSON.parse(await call('shop__env'));
    expect(seen).toMatchObject({ ...company, HTTP_PROXY: 'mine' });
    expect(seen.http_proxy).toBeUndefined();
  });

  test("gets its own variables and none of Detent's", async () => {
    vi.stubEnv('OPENAI_API_KEY', 'model-key');
    vi.stubEnv('DETENT_TOKEN', 'service-token');
    onTestFinished(() => void vi.unstubAllEnvs());
    const env = { REGION: 'eu', DETENT_TOKEN: process.env.DETENT_TOKEN };
    const { call } = await hosted([mcp('shop', { ...fixture().stdio, env })]);
    const seen = await call('shop__env');
    expect(JSON.parse(seen)).toMatchObject({ REGION: 'eu', PATH: process.env.PATH });
    expect(seen).not.toMatch(/model-key|service-token/);
  });

  test('ends with its children on close, even if they ignore SIGTERM', async () => {
    const { call, host } = await hosted([mcp('shop', fixture().stdio)]);
    const pids = JSON.parse(await call('shop__dig_in'));
    expect(pids.map(isRunning)).toEqual([true, true]);
    await host.close();
    await expect.poll(() => pids.map(isRunning)).toEqual([false, false]);
  });

  test('ends with its children when Detent is killed', async () => {
    const program = join(import.meta.dirname, 'fixtures/doomed-host.ts');
    const detent = spawn(process.execPath, [program, JSON.stringify(fixture().stdio)]);
    onTestFinished(() => void detent.kill('SIGKILL'));
    const pids = JSON.parse(String(await once(detent.stdout, 'data')));
    expect(pids.map(isRunning)).toEqual([true, true]);
    detent.kill('SIGKILL');
    await expect.poll(() => pids.map(isRunning)).toEqual([false, false]);
  });
});

test('a silent server has the time that plugins are given, and then its stderr is logged', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const asked = join(scratch(), 'asked');
  const args = ['-c', 'echo Please log in >&2; read request; : > "$0"; cat > /dev/null', asked];
  const { host, info, logs } = hosting([mcp('shop', { command: 'sh', args })], { setupTimeoutMs: 300_000 });
  while (!existsSync(asked)) await setImmediate();
  await vi.advanceTimersByTimeAsync(300_000);
  vi.useRealTimers();
  await host.settled();
  expect(info('shop').error).toContain('within 300000 ms');
  await expect.poll(() => JSON.stringify(logs)).toContain('Please log in');
});
