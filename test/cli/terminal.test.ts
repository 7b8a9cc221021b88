import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { scratch } from '../support/scratch.ts';
import { call, detent, detentJson, nodeArgs, type Place, withModel, withShop, withTeam } from './command.ts';

const tmuxPath = findProgram('tmux');

/** The command in a real terminal, on a tmux server of its own. Its exit status is left on the screen. */
function inTerminal({ cwd, env }: Place, ...args: string[]) {
  const server = ['-u', '-f', '/dev/null', '-S', join(scratch(), 'tmux')];
  const options = { cwd, env: { PATH: process.env.PATH, ...env }, encoding: 'utf8' } as const;
  const tmux = (...words: string[]) => execFileSync(tmuxPath!, [...server, ...words], options);
  const shell = ['sh', '-c', 'trap : INT; "$@"; echo "status $?"; exec cat', 'sh'];
  tmux('new-session', '-d', '-x', '120', '-y', '100', ...shell, process.execPath, ...nodeArgs, ...args);
  onTestFinished(() => void tmux('kill-server'));
  const screen = (...flags: string[]) => tmux('capture-pane', '-p', '-J', ...flags);
  const shows = (text: string | RegExp) => expect.poll(() => screen(), { interval: 100 }).toMatch(text);

  async function on(text: string | RegExp, ...keys: string[]) {
    await shows(text);
    tmux('send-keys', ...keys);
  }
  return { screen, shows, on };
}

describe.skipIf(!tmuxPath)('at a terminal', () => {
  const refund = [call('refund', { usd: 20 }), 'Done.'];

  test('an approval shows a coloured diff, and can be edited', async () => {
    const shop = await withShop(refund);
    const { screen, shows, on } = inTerminal(shop, 'run', 'Refund');
    await on('Decide later', 'Down', 'Enter');
    expect(screen('-e')).toContain('\u001b[32m+pay 20');
    expect(screen()).not.toContain('for this session');
    await on('{"usd":20}', 'BSpace', 'BSpace', '5}', 'Enter');
    await shows(/Done\.[^]*status 0/);
    expect(shop.ledger()).toEqual(['25']);
  });

  test('an approval that needs a role is left to someone who gives one', async () => {
    const shop = await withShop(refund);
    const config = join(shop.cwd, 'detent.config.ts');
    const approval = "approval: { roles: ['support'] }, name: 'refund'";
    writeFileSync(config, readFileSync(config, 'utf8').replace("name: 'refund'", approval));
    const { screen, shows } = inTerminal(shop, 'run', 'Refund');
    await shows('Ctrl-D leaves');
    expect(screen()).not.toContain('Decide later');
    await detent(shop, 'approve', /approve (\S+)/.exec(screen())![1], '--roles', 'support');
    await shows(/Done\.[^]*status 0/);
  });

  test("a child's approval is asked, and the command stays until a result comes from elsewhere", async () => {
    const place = withTeam();
    const { shows, on } = inTerminal(place, 'run', 'Ship it');
    await on(/Asked by releaser[^]*Decide later/, 'Enter');
    await shows('Ctrl-D leaves');
    const [{ id }] = (await detentJson(place, 'runs', '--agent', 'releaser')).json.items;
    await detent(place, 'finish', id, '--output', '"Deployed"');
    await shows(/All done\.[^]*status 0/);
  });

  test.for([
    ['C-d', /status 3/],
    ['C-c', /Cancelled[^]*status 1/],
  ] as const)('%s ends the wait for a call', async ([key, ending]) => {
    const { shows, on } = inTerminal(withTeam('SOLO'), 'run', 'Deploy');
    await on('Ctrl-D leaves', key);
    await shows(ending);
  });

  test('an Enter typed before the approval appeared does not approve it', async () => {
    const thinking = Promise.withResolvers<void>();
    const shop = await withShop(() => thinking.promise.then(() => refund[0]!));
    const { shows, on } = inTerminal(shop, 'run', 'Refund');
    await on('Thinking', 'early', 'Enter');
    await shows('early');
    thinking.resolve();
    await on('Decide later', 'Up', 'Enter');
    await shows(/detent approve[^]*status 3/);
    expect(shop.ledger()).toEqual([]);
  });

  test('Escape goes back to the choices, and Ctrl-D leaves the run waiting', async () => {
    const { shows, on } = inTerminal(await withShop(refund), 'run', 'Refund');
    await on('Decide later', 'Down', 'Enter');
    await on('{"usd":20}', 'Escape');
    await on(/as JSON[^]*Decide later/, 'C-d');
    await shows(/detent approve[^]*status 3/);
  });

  test('Ctrl-C at an approval cancels the run', async () => {
    const { shows, on } = inTerminal(await withShop(refund), 'run', 'Refund');
    await on('Decide later', 'C-c');
    await shows(/Cancelled[^]*status 1/);
  });

  test('the prompt gives way when someone else answers', async () => {
    const shop = await withShop(refund);
    const { shows } = inTerminal(shop, 'run', 'Refund');
    await shows('Decide later');
    const elsewhere = { cwd: shop.cwd };
    await detent(elsewhere, 'approve', (await detentJson(elsewhere, 'runs')).json.items[0].id, '--by', 'Ada');
    await shows(/approved by Ada[^]*Done\.[^]*status 0/);
    expect(shop.ledger()).toEqual(['20']);
  });

  test('Ctrl-C cancels the run and the chat goes on', async () => {
    const place = await withModel(({ messages }) =>
      messages.at(-1)!.content!.endsWith('first') ? { text: 'Slowly', hang: true } : 'Quickly.',
    );
    const { shows, on } = inTerminal(place, 'chat');
    await on('›', '/clear', 'Enter');
    await on(/no command \/clear[^]*›/, 'first', 'Enter');
    await on('Slowly', 'C-c');
    await on(/Cancelled[^]*›/, 'second', 'Enter');
    await on(/Quickly\.[^]*›/, 'C-d');
    await shows(/detent chat --session[^]*status 0/);
  });

  test("serve puts the token in the console's address", async () => {
    const cwd = scratch();
    const { screen, shows, on } = inTerminal({ cwd }, '--port', '0');
    await on('No model is set', 'C-c');
    await shows('status 0');
    expect(screen()).toContain(`/#token=${readFileSync(join(cwd, '.detent/token'), 'utf8').trim()}`);
  });
});
