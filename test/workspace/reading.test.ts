import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { refused, workspace } from './workspace.ts';

test('a file is read in numbered pages', async () => {
  const { call } = workspace({ a: 'one\ntwo\nthree\n', empty: '' });
  expect(await call('read_file', { path: 'a', limit: 3 })).toBe('1\tone\n2\ttwo\n3\tthree');
  expect(await call('read_file', { path: 'a', offset: 2, limit: 1 })).toBe(
    '2\ttwo\n[More follows: go on with offset 3.]',
  );
  expect(await call('read_file', { path: 'empty' })).toBe('[empty is empty.]');
  await expect(call('read_file', { path: 'a', offset: 9 })).rejects.toMatchObject(refused(/ends at line 3/));
});

test('what is not a text file is named for what it is', async () => {
  const png = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
  const { call, at } = workspace({ 'a.png': png, 'src/a': 'IHDR' });
  execFileSync('mkfifo', [at('pipe')]);
  expect(await call('read_file', { path: 'a.png' })).toMatch(/binary file of 16 bytes/);
  await expect(call('read_file', { path: 'pipe' })).rejects.toMatchObject(refused(/pipe, a socket/));
  await expect(call('write_file', { path: 'pipe', content: '' })).rejects.toMatchObject(refused(/a socket/));
  await expect(call('read_file', { path: 'src' })).rejects.toMatchObject(refused(/is a folder/));
  await expect(call('read_file', { path: 'gone' })).rejects.toMatchObject(refused(/does not exist/));
  expect(await call('grep', { pattern: 'IHDR' })).toBe('src/a:1:IHDR');
});

test('one stray NUL does not make a log a binary', async () => {
  const { call } = workspace({ log: `${'started\n'.repeat(20)}\0crashed` });
  expect(await call('read_file', { path: 'log', offset: 21 })).toBe('21\t\0crashed');
});

test('a 200 MB log is read and searched within a 64 MB heap', () => {
  const { at, root } = workspace();
  for (let part = 0; part < 100; part++) appendFileSync(at('log'), `${'x'.repeat(99)}\n`.repeat(10_000));
  for (let part = 0; part < 100; part++) appendFileSync(at('log'), 'y'.repeat(1_000_000));
  appendFileSync(at('log'), '\nthe end\n');
  const script = `
    import { workspaceTools } from 'detent/tools';
    const [read, , grep] = workspaceTools(process.argv[1]);
    const context = { sessionId: 's', signal: AbortSignal.any([]) };
    console.log(await read.execute({ path: 'log', offset: 1_000_001 }, context));
    console.log(await grep.execute({ pattern: 'the end' }, context));`;
  const flags = ['--conditions=detent-source', '--max-old-space-size=64', '--input-type=module'];
  const printed = execFileSync(process.execPath, [...flags, '-e', script, root]).toString();
  expect(printed).toContain('[line cut at 5000 characters]\n1000002\tthe end\nlog:1000002:the end');
  expect(printed).toMatch(/too long to search in full: log/);
});

test('results stay below what a model is shown uncut', async () => {
  const { call } = workspace({ a: `${'word '.repeat(50)}\n`.repeat(5000) });
  const page = await call('read_file', { path: 'a', limit: 5000 });
  const matches = await call('grep', { pattern: 'word', limit: 5000 });
  expect(Math.max(page.length, matches.length)).toBeLessThan(24_000);
  expect(page).toMatch(/More follows/);
  expect(matches).toMatch(/more matches/);
});

test('listing follows ignore files, except in a folder asked for by name', async () => {
  const { call } = workspace({
    '.gitignore': '\uFEFF*.log\r\n/dist\r\n',
    'a.log': '',
    'dist/out.js': '',
    'node_modules/x/index.js': '',
    'src/.gitignore': '!keep.log',
    'src/keep.log': '',
    'src/drop.log': '',
  });
  expect(await call('list_files', {})).toBe('.gitignore\nsrc/\nsrc/.gitignore\nsrc/keep.log');
  expect(await call('list_files', { path: 'src' })).toBe('src/.gitignore\nsrc/keep.log');
  expect(await call('list_files', { path: 'dist' })).toBe('dist/out.js');
  expect(await call('list_files', { path: 'node_modules/x' })).toBe('node_modules/x/index.js');
});

test('listing takes globs, and shows the top level first', async () => {
  const { call } = workspace({ 'a/b/c.ts': '', 'a/d.js': '', 'z.ts': '' });
  expect(await call('list_files', { pattern: '*.ts' })).toBe('a/b/c.ts\nz.ts');
  expect(await call('list_files', { path: 'a', pattern: 'b/*.{ts,js}' })).toBe('a/b/c.ts');
  expect(await call('list_files', { limit: 2 })).toMatch(/^a\/\nz\.ts\n.*offset 2/);
  expect(await call('list_files', { offset: 2 })).toBe('a/b/\na/b/c.ts\na/d.js');
});

test('grep takes a glob, ignores case on request, and shows the match in a long line', async () => {
  const long = `${'x'.repeat(9000)}needle${'x'.repeat(9000)}`;
  const { call } = workspace({ 'a.ts': 'one\r\nTwo\r\n', 'b.md': 'two', long });
  expect(await call('grep', { pattern: '^two$', ignore_case: true })).toBe('a.ts:2:Two\nb.md:1:two');
  expect(await call('grep', { pattern: '(?i)two', glob: '!*.md' })).toBe('a.ts:2:Two');
  expect(await call('grep', { pattern: 'needle' })).toMatch(/^long:1:…x{100}needlex{194}…$/);
  await expect(call('grep', { pattern: 'f(' })).rejects.toMatchObject(refused(/Unterminated group/));
});

test('a pattern that backtracks for ever is stopped, and other calls go on meanwhile', async () => {
  const { call } = workspace({ a: `${'a'.repeat(80)}!` });
  let isOver = false;
  const search = call('grep', { pattern: '^(a+)+$' }).finally(() => (isOver = true));
  expect(await call('grep', { pattern: '!' })).toContain('a:1:');
  expect(isOver).toBe(false);
  await expect(search).rejects.toMatchObject(refused(/takes too long/));
});

test('a folder that a deeper ignore file takes back is searched, as git would', async () => {
  const { call, git } = workspace({
    '.gitignore': 'build/\nlib\n*.log\n',
    'build/a': 'hit',
    'pkg/.gitignore': '!build/\n!/lib\n',
    'pkg/build/a': 'hit',
    'pkg/build/a.log': 'hit',
    'pkg/lib/deep/a': 'hit',
    'pkg/lib/lib/a': 'hit',
  });
  git('init');
  expect(git('grep', '--untracked', '-n', 'hit')).toBe('pkg/build/a:1:hit\npkg/lib/deep/a:1:hit\n');
  expect(await call('grep', { pattern: 'hit' })).toBe('pkg/build/a:1:hit\npkg/lib/deep/a:1:hit');
  expect(await call('list_files', { path: 'pkg/build' })).toBe('pkg/build/a');
});

test.each([
  ['.gitignore', 'out/*'],
  ['.gitignore', 'out/**'],
  ['out/.gitignore', '*'],
])('a folder can be asked for by name when %s ignores all of it with %s', async (file, rule) => {
  const { call } = workspace({ [file]: rule, 'out/lib/a': 'hit' });
  expect(await call('grep', { pattern: 'hit' })).toBe('[No matches.]');
  expect(await call('grep', { pattern: 'hit', path: 'out' })).toBe('out/lib/a:1:hit');
});

test.each([
  ['app/(auth)/*.tsx', 'app/(auth)/page.tsx'],
  ['app/(auth)/*.[jt]sx', 'app/(auth)/page.tsx'],
  ['app/\\(auth\\)/*', 'app/(auth)/page.tsx'],
  ['app/[...slug]/*', 'app/[...slug]/page.tsx'],
  ['notes (1).md', 'notes (1).md'],
  ['*.(md|txt)', 'app/a.md\nnotes (1).md'],
  ['./*.md', 'notes (1).md'],
  ['/*.md', 'notes (1).md'],
  ['ROOT/app/*.md', 'app/a.md'],
  ['app/*/', 'app/(auth)/\napp/[...slug]/'],
])('the glob %s finds what it names', async (glob, found) => {
  const { call, root } = workspace({
    'app/(auth)/page.tsx': '',
    'app/[...slug]/page.tsx': '',
    'app/a.md': '',
    'notes (1).md': '',
  });
  expect(await call('list_files', { pattern: glob.replace('ROOT', root) })).toBe(found);
});

test('to grep, the glob of a folder means the files in it', async () => {
  const { call } = workspace({ 'src/deep/a': 'hit', 'test/a': 'hit' });
  expect(await call('grep', { pattern: 'hit', glob: 'src/' })).toBe('src/deep/a:1:hit');
  expect(await call('grep', { pattern: 'hit', glob: '!src/' })).toBe('test/a:1:hit');
});

test("a command's output is decoded as a file is, or says that it is not UTF-8", async () => {
  const damaged = Buffer.concat([Buffer.from('你好世界 '), Buffer.from([0xff])]);
  const files = { latin: Buffer.from('café crème\n', 'latin1'), damaged, long: '好'.repeat(100_000) };
  const { call } = workspace(files, { sandbox: false });
  const cat = async (path) => JSON.stringify(await call('shell', { command: `cat ${path}` }));
  expect(await cat('latin')).toContain('café crème');
  expect(await cat('damaged')).toMatch(/你好世界.*not UTF-8/);
  expect(await cat('long')).not.toMatch(/not UTF-8|\uFFFD/i);
});
