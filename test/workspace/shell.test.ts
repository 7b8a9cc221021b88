import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { folderOf, refused, serve, toolsIn, workspace } from './workspace.ts';

interface Result {
  ended: string;
  exitCode: number | null;
  output: string;
  omittedBytes: number;
  note?: string;
}

const hasBwrap = findProgram('bwrap', 'bubblewrap') !== undefined;

function setVariable(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A `sleep` that can be told from every other on the machine. */
function sleeper() {
  const seconds = `90.${randomInt(1e9)}`;
  const isMine = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8') === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { sleep: `sleep ${seconds}`, running: () => readdirSync('/proc').filter(isMine).length };
}

function startWorker(root: string, sandbox: boolean, command: string) {
  const script = `
    import { workspaceTools } from 'detent/tools';
    const [root, sandbox, command] = JSON.parse(process.argv[1]);
    const shell = workspaceTools(root, { sandbox }).find(({ name }) => name === 'shell');
    await shell.execute({ command }, { signal: AbortSignal.any([]) });`;
  const flags = ['--conditions=detent-source', '--input-type=module'];
  const worker = spawn(process.execPath, [...flags, '-e', script, JSON.stringify([root, sandbox, command])]);
  onTestFinished(() => void worker.kill('SIGKILL'));
  return worker;
}

describe.each(hasBwrap ? [true, false] : [false])('a command (sandbox: %s)', (sandbox) => {
  test('that exits non-zero is a result, with its output in order', async () => {
    const { call, tool } = workspace({}, { sandbox });
    const result = await call<Result>('shell', {
      command: 'echo a; echo b > /dev/stderr; cat; echo c; exit 3',
    });
    expect(result).toEqual({ ended: 'exited', exitCode: 3, omittedBytes: 0, output: 'a\nb\nc\n' });
    expect(tool('shell').summarize!(result)).toEqual({
      summary: 'Exit code 3.',
      textField: 'output',
      failed: true,
    });
  });

  test('runs node --test on the running Node', async () => {
    const { call, tool } = workspace({ 'a.test.js': "require('node:test')('adds', () => {})" }, { sandbox });
    const result = await call<Result>('shell', { command: 'node --version && node --test' });
    expect(result.output).toContain(process.version);
    expect(result.output).toContain('pass 1');
    expect(tool('shell').summarize!(result).failed).toBe(false);
  });

  test("sees the caller's variables, and no secret", async () => {
    setVariable('PAYMENTS', 'swordfish');
    const { call } = workspace({}, { sandbox, env: { STAGE: 'test' } });
    const { output } = await call<Result>('shell', { command: sandbox ? 'cat /proc/[0-9]*/environ' : 'env' });
    expect(output).toContain('STAGE=test');
    expect(output).not.toContain('swordfish');
  });

  test('that times out gives partial output and leaves no process', async () => {
    const { call, tool } = workspace({}, { sandbox });
    const { sleep, running } = sleeper();
    const command = `trap '' TERM; echo partial; ${sleep} & ${sleep}`;
    const result = await call<Result>('shell', { command, timeout_seconds: 3 });
    expect(result).toMatchObject({ ended: 'timed_out', exitCode: null, output: 'partial\n' });
    expect(tool('shell').summarize!(result).summary).toContain('Cut short: timed out');
    await expect.poll(running).toBe(0);
  });

  test('that is cancelled gives partial output and leaves no process', async () => {
    const { call } = workspace({}, { sandbox });
    const { sleep, running } = sleeper();
    const cancel = new AbortController();
    const result = call('shell', { command: `echo partial; ${sleep} & ${sleep}` }, { signal: cancel.signal });
    await expect.poll(running).toBe(2);
    cancel.abort();
    expect(await result).toMatchObject({ ended: 'cancelled', output: 'partial\n' });
    await expect.poll(running).toBe(0);
  });

  test('returns though a child holds its output', async () => {
    const { call } = workspace({}, { sandbox });
    const { sleep, running } = sleeper();
    expect(await call('shell', { command: `${sleep} & echo done` })).toMatchObject({ output: 'done\n' });
    await expect.poll(running).toBe(0);
  });

  test('ends when the worker is killed with -9', async () => {
    const { sleep, running } = sleeper();
    const worker = startWorker(folderOf().root, sandbox, `${sleep} & ${sleep}`);
    await expect.poll(running).toBe(2);
    worker.kill('SIGKILL');
    await expect.poll(running).toBe(0);
  });

  test('that floods keeps the beginning and the end', async () => {
    const { call } = workspace({}, { sandbox });
    const command = 'echo first; yes | head -c 20000000; echo last';
    const { output, omittedBytes } = await call<Result>('shell', { command });
    expect(omittedBytes).toBe(20_000_011 - 256 * 1024);
    expect(output).toMatch(/^first\n[y\n]+\[\d+ bytes omitted\][y\n]+last\n$/);
  });

  test('that cannot start has applied nothing', async () => {
    const { call } = workspace({}, { sandbox });
    await expect(call('shell', { command: 'a\0b' })).rejects.toMatchObject(refused(/not started/));
    await expect(call('shell', { command: 'x'.repeat(3e6) })).rejects.toMatchObject(refused(/too long/));
  });
});

test('where bubblewrap is installed but does not start, there is only a high shell', () => {
  const { root, at } = folderOf({ '../bin/bwrap': '#!/bin/sh\nexit 1', bwrap: '#!/bin/sh\nexit 0' });
  for (const path of ['../bin/bwrap', 'bwrap']) chmodSync(at(path), 0o755);
  setVariable('PATH', `${root}:${at('../bin')}`);
  const shells = toolsIn(root).tools.filter(({ name }) => name.startsWith('shell'));
  expect(shells).toMatchObject([{ name: 'shell', tier: 'high' }]);
});

describe.runIf(hasBwrap)('the sandbox', () => {
  test('sets the tiers', () => {
    const rows = workspace().tools.map(({ name, tier, effects = [], readOnly }) =>
      [name, tier, ...effects, readOnly ? 'readOnly' : 'counted'].join(' '),
    );
    expect(rows).toEqual([
      'read_file low readOnly',
      'list_files low readOnly',
      'grep low readOnly',
      'write_file mid write counted',
      'edit_file mid write counted',
      'shell_read low process readOnly',
      'shell mid write process counted',
      'fetch_url mid network readOnly',
    ]);
  });

  test.each(['shell', 'shell_read'])('keeps %s from the machine and from hidden files', async (name) => {
    const secrets = [
      '.detent/token',
      '.env',
      'node_modules/a/.env.local',
      'detent.config.ts',
      'db/s-wal',
      '../home/key',
    ];
    const files = Object.fromEntries(secrets.map((path) => [path, 'swordfish']));
    const { root, outside, at } = folderOf(files);
    setVariable('HOME', at('../home'));
    const { call } = toolsIn(root, { hidden: ['db/s', '.detent/token', '.detent/detent.db'] });
    const server = await serve((_, response) => response.end());
    const sockets = [at('inner.sock'), join(outside, 'outer.sock')];
    for (const path of sockets) {
      const listener = createServer((socket) => socket.end()).listen(path);
      onTestFinished(() => void listener.close());
    }
    const connect = (to: string) => `node -e 'net.connect(${to}, () => process.exit(0))'`;
    const commands = [
      ...secrets.map((path) => `cat ${path}`),
      'cat ~/key',
      'echo x > ../escaped',
      connect(`${server.port}, "127.0.0.1"`),
      ...sockets.map((path) => connect(`"${path}"`)),
    ];
    for (const command of commands) {
      const { exitCode, output } = await call<Result>(name, { command });
      expect(exitCode, command).toBe(1);
      expect(output).not.toContain('swordfish');
    }
    expect(existsSync(at('../escaped'))).toBe(false);
  });

  test.each([
    'git status && touch b',
    'echo x > a',
    'git branch -D topic',
    'find . -name a -delete',
    'sed -i s/one/two/ a',
    'rm a; true',
    'rm a 2>/dev/null',
  ])('refuses a write in shell_read and points to shell: %s', async (command) => {
    const { call, git, commitAll } = workspace({ a: 'one' });
    commitAll();
    git('branch', 'topic');
    expect((await call<Result>('shell_read', { command })).note).toMatch(/run the command with shell/);
    expect(git('status', '--porcelain')).toBe('');
    expect(git('branch')).toContain('topic');
  });

  test("lets git commit, but keeps git's hooks and config", async () => {
    const { call, git, commitAll, text, at } = workspace({ a: 'one', 'tools/hooks/pre-push': '' });
    commitAll();
    git('config', 'core.hooksPath', 'tools/hooks');
    const config = text('.git/config');
    const attempts = [
      'git config alias.st status',
      'echo x >> .git/config',
      'touch .git/hooks/pre-commit',
      'touch tools/hooks/pre-commit',
      ...['.git', '.git/hooks', '.git/config', 'tools'].map((path) => `mv ${path} moved`),
    ];
    for (const command of attempts) {
      expect((await call<Result>('shell', { command })).exitCode, command).not.toBe(0);
    }
    await call('shell', { command: 'echo ../elsewhere > .git/commondir' });
    expect([text('.git/config'), existsSync(at('.git/commondir'))]).toEqual([config, false]);
    const command =
      'echo two > a && git add -A && git -c user.name=T -c user.email=t@example.com commit -m Second';
    expect(await call('shell', { command })).toMatchObject({ exitCode: 0 });
    expect(git('log', '--format=%s')).toBe('Second\nFirst\n');
  });

  test('lets git diff and commit around hidden files, tracked or not', async () => {
    const { call, git, commitAll, put } = workspace({
      a: 'one\n',
      'my app/detent.config.ts': 'export const key = "swordfish";',
    });
    commitAll();
    put('a', 'two\n');
    put('.env', 'swordfish');
    const diff = await call<Result>('shell_read', {
      command: 'git diff && git status -s && cat my*/detent.config.ts',
    });
    expect(diff).toMatchObject({
      exitCode: 0,
      output: `${git('diff')} M a\n${'[hidden by Detent]\n'.padEnd(31)}`,
    });
    const command = 'git add -A && git -c user.name=T -c user.email=t@example.com commit -m Second';
    expect(await call('shell', { command })).toMatchObject({ exitCode: 0 });
    expect(git('show', '--name-only', '--format=')).toBe('a\n');
    expect(git('status', '--porcelain')).toBe('?? .env\n');
  });

  test('sets aside the guarded files that a command creates', async () => {
    const { call, at, text } = workspace(
      { 'app/.env': 'swordfish', vault: 'swordfish' },
      { hidden: ['mcp.json'] },
    );
    symlinkSync('vault', at('.env'));
    const made = ['detent.config.ts', 'mcp.json', '.env', 'app/.env', 'sub/.git/config'];
    const writes = made.map((path) => `echo mine > ${path}`).join('; ');
    const command = `mv app moved; rm .env; mkdir -p app sub/.git; ${writes}; chmod 111 sub; touch .detent/token`;
    const { note } = await call<Result>('shell', { command });
    for (const path of made) {
      expect(note).toContain(path);
      expect([existsSync(at(path)), text(`${path}.refused`)]).toEqual([false, 'mine\n']);
    }
    chmodSync(at('sub'), 0o755);
    expect([text('moved/.env'), readdirSync(at('.detent'))]).toEqual(['swordfish', []]);
  });

  test('sets a new config aside even when the worker is killed', async () => {
    const { root, at } = folderOf();
    const { sleep, running } = sleeper();
    const worker = startWorker(root, true, `touch detent.config.ts; setsid ${sleep} & wait`);
    await expect.poll(running).toBe(1);
    worker.kill('SIGKILL');
    await expect.poll(() => [running(), existsSync(at('detent.config.ts'))]).toEqual([0, false]);
  });

  test('shows readable folders, read-only and without their hidden files', async () => {
    const options = { readable: ['../sdk'], hidden: ['../sdk/key'] };
    const { call, text } = workspace({ '../sdk/tool': 'v1', '../sdk/key': 'swordfish' }, options);
    const { output } = await call<Result>('shell', {
      command: 'cat ../sdk/* 2>/dev/null; rm -f ../sdk/tool 2>&-',
    });
    expect([output, text('../sdk/tool')]).toEqual(['v1', 'v1']);
  });
});
