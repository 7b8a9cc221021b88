import { execFile } from 'node:child_process';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { call, detent, detentJson, launch, nodeArgs, withModel, withShop } from './command.ts';

describe('detent run', () => {
  test('prints commentary, a line for the call and the answer, once each and with no colour', async () => {
    const place = await withModel([
      { text: 'Let me look.', ...call('read_file', { path: 'a.txt' }) },
      'It says hello.',
    ]);
    writeFileSync(join(place.cwd, 'a.txt'), 'hello');
    const { status, stdout, stderr } = await detent(place, 'run', 'What', 'is in a.txt?');
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(stdout).toMatch(
      /^Let me look\.\n\n✓ read_file a\.txt · e1.*\n\nIt says hello\.\n\n.*2 model calls.*\n$/,
    );
    expect(place.endpoint.requests[0]!.messages.at(-1)!.content).toBe('What is in a.txt?');
  });

  test('keeps its state private and out of git', async () => {
    const place = await withModel(['Hello.']);
    await detent(place, 'run', 'Hi');
    expect(statSync(join(place.cwd, '.detent')).mode & 0o777).toBe(0o700);
    expect(readFileSync(join(place.cwd, '.detent/.gitignore'), 'utf8')).toBe('*\n');
  });

  test('reads the task from a pipe', async () => {
    const place = await withModel(({ messages }) => `Heard ${messages.at(-1)!.content}`);
    expect((await launch(place, ['run'], 'from a pipe').ended).stdout).toContain('Heard from a pipe');
  });

  test('with no terminal leaves an approval waiting, and prints a command that carries it on', async () => {
    const shop = await withShop([call('refund', { usd: 20 }), 'Refunded.']);
    const { status, stdout } = await detent(shop, 'run', 'Refund', '--store', 'other.db');
    expect(status).toBe(3);
    expect(stdout).toMatch(/Approval needed: refund.*\n.*usd +20\n[^]*\+pay 20/);
    expect(shop.ledger()).toEqual([]);

    const approved = await detent(shop, .../detent (approve .*)/.exec(stdout)![1]!.split(' '));
    expect(approved.status).toBe(0);
    expect(approved.stdout).toMatch(/Refunded\.[^]*Receipt.*\n.*refund +succeeded/);
    expect(shop.ledger()).toEqual(['20']);
  });

  test('exits with 4 on a guarded answer', async () => {
    const shop = await withShop([call('refund', { usd: 900 }), 'That is too much.']);
    const { status, stdout } = await detent(shop, 'run', 'Refund');
    expect(status).toBe(4);
    expect(stdout).toContain('policy_denied');
    expect(stdout.split('That is too much.')).toHaveLength(2);
  });

  test('sends DETENT_API_KEY, and exits with 1 without showing it when it is refused', async () => {
    const body = { error: { message: 'Incorrect API key provided: my-secret-key', code: 'invalid_api_key' } };
    const place = await withModel([{ status: 401, body }]);
    place.env.DETENT_API_KEY = 'my-secret-key';
    const { status, stdout, stderr } = await detent(place, 'run', 'Hi');
    expect(status).toBe(1);
    expect(place.endpoint.requests[0]!.headers.authorization).toBe('Bearer my-secret-key');
    expect(stdout).toContain('model_auth');
    expect(stdout + stderr).not.toContain('my-secret-key');
  });

  test('shows escape sequences and bidi controls as text', async () => {
    const text = 'a\u001b]0;title\u0007b\u202ec\u009bd\re';
    const shop = await withShop([{ text, ...call('note', { text }) }, text]);
    const asked = await detent(shop, 'run', text);
    const { id } = (await detentJson(shop, 'runs')).json.items[0];
    const later = [
      await detent(shop, 'approve', id),
      await detent(shop, 'show', id),
      await detent(shop, 'runs'),
    ];
    for (const { stdout } of [asked, ...later]) {
      expect(stdout).toContain(String.raw`a\u001b]0;title\u0007b\u202ec`);
      expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    }
    const { stdout } = await detent(shop, 'show', id, '--json');
    expect(stdout).not.toMatch(/[\u009b\u202e]/);
    expect(JSON.parse(stdout).output).toBe(text);
  });

  test.each([
    { signal: 'SIGINT', status: 1, left: 'cancelled' },
    { signal: 'SIGTERM', status: 3, left: 'running' },
  ] as const)('streams, and on $signal leaves the run $left', async ({ signal, status, left }) => {
    const place = await withModel([{ text: 'The beginning', hang: true }]);
    const command = launch(place, ['run', 'Hi']);
    await command.printed('The beginning');
    expect((await command.kill(signal)).status).toBe(status);
    expect((await detentJson(place, 'runs')).json.items[0].status).toBe(left);
  });

  test('refuses a session whose run still waits, and stores no second run', async () => {
    const shop = await withShop([call('refund', { usd: 20 })]);
    await detent(shop, 'run', 'Refund', '--session', 'mine');
    const { status, stderr } = await detent(shop, 'run', 'Again', '--session', 'mine');
    expect(status).toBe(2);
    expect(stderr).toContain('has a run that is waiting');
    expect((await detentJson(shop, 'runs')).json.items).toHaveLength(1);
  });
});

describe('detent chat', () => {
  test('takes a message a line, and goes on later in the same session', async () => {
    const place = await withModel(
      ({ turn, messages }) => `Reply ${turn + 1} to ${messages.at(-1)!.content}.`,
    );
    const first = await launch(place, ['chat'], 'one\r\n\ntwo\n').ended;
    expect(first.status).toBe(0);
    expect(first.stdout).toMatch(/Reply 1 to one\.[^]*Reply 2 to two\./);
    const session = /detent chat --session (\S+)/.exec(first.stdout)![1]!;
    const second = await launch(place, ['chat', '--session', session, '--json'], 'three\n').ended;
    expect(JSON.parse(second.stdout)).toMatchObject({ sessionId: session, output: 'Reply 3 to three.' });
  });

  test('takes no more lines from a pipe after Ctrl-C', async () => {
    const place = await withModel(({ messages }) =>
      messages.at(-1)!.content!.endsWith('one') ? { text: 'Slowly', hang: true } : 'Quickly.',
    );
    const chat = launch(place, ['chat'], 'one\ntwo\n');
    await chat.printed('Slowly');
    expect((await chat.kill('SIGINT')).status).toBe(1);
    expect(place.endpoint.requests).toHaveLength(1);
  });

  test.skipIf(!existsSync('/dev/full'))('takes no more lines, and fails, when it cannot write', async () => {
    const { cwd, env, endpoint } = await withModel(() => 'Hello.');
    const script = 'printf "one\\ntwo\\n" | "$@" chat > /dev/full';
    const chat = promisify(execFile)('/bin/sh', ['-c', script, 'sh', process.execPath, ...nodeArgs], {
      cwd,
      env,
    });
    await expect(chat).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining('ENOSPC') });
    expect(endpoint.requests).toHaveLength(1);
  });

  test('stops at an approval that nobody can give', async () => {
    const shop = await withShop([call('refund', { usd: 20 })]);
    expect((await launch(shop, ['chat'], 'Refund\nyes\n').ended).status).toBe(3);
    expect(shop.ledger()).toEqual([]);
  });
});
