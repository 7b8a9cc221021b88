import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { folderKnowledge, workspaceTools } from 'detent/tools';
import { expect, test } from 'vitest';
import { folderOf, refused, toolsIn, workspace } from './workspace.ts';

const SECRETS = ['.detent/token', 'detent.config.ts', '.env', 'app/.env.local', 'data/s.db', 'data/s.db-wal'];

test('paths that leave the workspace are refused, through links too', async () => {
  const { call, at, outside } = workspace({ '../private.txt': 'secret', '../project-2/a': 'secret' });
  symlinkSync(outside, at('up'));
  symlinkSync('../private.txt', at('link'));
  symlinkSync('../new.txt', at('dangling'));
  symlinkSync('dangling', at('twice'));
  symlinkSync('../missing', at('dangling-folder'));
  const paths = ['../private.txt', join(outside, 'private.txt'), '../project-2/a', 'up/private.txt', 'link'];
  for (const path of [...paths, 'dangling', 'twice', 'dangling-folder/a/b', 'up/new.txt']) {
    const inputs = { read_file: {}, list_files: {}, grep: { pattern: '.' }, write_file: { content: 'x' } };
    for (const [name, input] of Object.entries(inputs)) {
      await expect(call(name, { path, ...input })).rejects.toMatchObject(refused(/outside the workspace/));
    }
  }
  expect(await call('grep', { pattern: 'secret' })).toBe('[No matches.]');
  expect(readdirSync(outside).sort()).toEqual(['private.txt', 'project', 'project-2']);
});

test('links within the workspace work, and a loop of them is named', async () => {
  const { call, at, text, outside, root } = workspace({ 'real.txt': 'one' });
  symlinkSync('real.txt', at('link'));
  symlinkSync('loop', at('loop'));
  symlinkSync(root, join(outside, 'alias'));
  await call('write_file', { path: 'link', content: 'two' });
  expect(text('real.txt')).toBe('two');
  await expect(call('read_file', { path: 'loop' })).rejects.toMatchObject(refused(/loop/));
  const aliased = toolsIn(join(outside, 'alias'));
  expect(await aliased.call('read_file', { path: join(outside, 'alias/real.txt') })).toBe('1\ttwo');
});

test('hidden files cannot be read, listed, searched or retrieved', async () => {
  const files = Object.fromEntries(SECRETS.map((path) => [path, 'swordfish']));
  const { root, at } = folderOf({ ...files, '.env.example': 'KEY=', 'vault.txt': 'swordfish' });
  symlinkSync('.env', at('innocent'));
  symlinkSync('vault.txt', at('.env.production'));
  const hidden = [at('data/s.db')];
  const { call } = toolsIn(root, { hidden });
  for (const path of [...SECRETS, 'innocent', 'vault.txt', '.ENV', 'app/../.env']) {
    await expect(call('read_file', { path })).rejects.toMatchObject(refused(/out of reach/));
  }
  expect(await call('list_files', {})).toBe('.env.example\napp/\ndata/\ninnocent');
  expect(await call('grep', { pattern: 'swordfish' })).toBe('[No matches.]');
  expect(await folderKnowledge(root, { hidden })('swordfish', { signal: AbortSignal.any([]) })).toEqual([]);
  expect(await call('read_file', { path: '.env.example' })).toBe('1\tKEY=');
});

test('hidden files cannot be created', async () => {
  const { call, root } = workspace({}, { hidden: ['data/s.db'] });
  for (const path of [...SECRETS, 'data/s.db-shm']) {
    await expect(call('write_file', { path, content: '' })).rejects.toMatchObject(refused(/out of reach/));
  }
  expect(readdirSync(root)).toEqual([]);
});

test("git's hooks and config can be read but not written, wherever they are", async () => {
  const { call, git, at, commitAll } = workspace();
  commitAll();
  git('config', 'core.hooksPath', 'tools/hooks');
  git('init', '--bare', 'mirror');
  symlinkSync('.git/hooks', at('shortcut'));
  const hooks = ['.git/hooks/pre-push', 'shortcut/pre-push', 'tools/hooks/pre-push', 'mirror/hooks/update'];
  for (const path of [...hooks, '.git/config', '.git/commondir', 'sub/.git', 'sub/.GIT/config']) {
    await expect(call('write_file', { path, content: 'x' })).rejects.toMatchObject(refused(/git's own/));
  }
  expect(hooks.filter((path) => existsSync(at(path)))).toEqual([]);
  expect(await call('read_file', { path: '.git/config' })).toContain('hooksPath');
  expect(await call('write_file', { path: '.gitignore', content: 'x' })).toMatch(/^Created/);
});

test('a missing folder and a misspelt option are refused at once', () => {
  const { root, at } = folderOf();
  expect(() => workspaceTools(at('nowhere'))).toThrow(/nowhere" is not a folder/);
  expect(() => workspaceTools(root, { hiden: ['a'] } as never)).toThrow(/hiden/);
  expect(() => folderKnowledge(root, { hidden: 'a' } as never)).toThrow(/hidden/);
});
