import { chmodSync, existsSync, openSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { applyPatch } from 'diff';
import * as fc from 'fast-check';
import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { refused, toolsIn, workspace } from './workspace.ts';

const edit = (old_string: string, new_string: string, more = {}) => ({
  path: 'a',
  old_string,
  new_string,
  ...more,
});

test.each([
  ['UTF-8', true, 'naïve 你好'],
  ['UTF-16LE', true, 'naïve 你好'],
  ['UTF-16BE', true, 'naïve 你好'],
  ['UTF-16LE', false, 'naïve 你好'],
  ['UTF-16BE', false, 'naïve'],
  ['UTF-32LE', true, 'naïve 😀'],
  ['UTF-32BE', true, 'naïve 😀'],
  ['GB18030', false, '你好'],
  ['GB18030', false, '退款将在三个工作日内到账，请耐心等待。'],
  ['WINDOWS-1252', false, 'café'],
  ['WINDOWS-1252', false, 'café crème, £5'],
  ['WINDOWS-1250', false, 'Zwrot pieniędzy nastąpi w ciągu trzech dni roboczych od złożenia zamówienia.'],
  ['WINDOWS-1252', false, '“Größe” – 5 €, informação, AÇÃO, déjà'],
  ['CP932', false, 'これは日本語のテキストです。返金には三日かかります。'],
  ['WINDOWS-1251', false, 'Возврат денег занимает три рабочих дня после получения товара на склад.'],
])('%s (BOM: %s) is read and kept, with CRLF: %s', async (encoding, addBOM, words) => {
  const saved = (text: string) => iconv.encode(text, encoding, { addBOM });
  const { call, bytes } = workspace({ a: saved(`${words}\r\nx = 1\r\n`) });
  expect(await call('read_file', { path: 'a' })).toContain(`1\t${words}\n2\tx = 1\n[${encoding}`);
  expect(await call('grep', { pattern: words })).toBe(`a:1:${words}`);
  await call('edit_file', edit(`${words}\nx = 1`, `${words}\nx = 2\ny = 3`));
  expect(bytes('a')).toEqual(saved(`${words}\r\nx = 2\r\ny = 3\r\n`));
  await call('write_file', { path: 'a', content: `${words}\n` });
  expect(bytes('a')).toEqual(saved(`${words}\r\n`));
});

test('an edit that would lose a character or a byte is refused', async () => {
  const { call, put, bytes } = workspace({ a: iconv.encode('café x', 'Windows-1252') });
  await expect(call('edit_file', edit('x', '好'))).rejects.toMatchObject(refused(/1252.*cannot hold "好"/));
  const damaged = Buffer.concat([Buffer.from('你好世界 x '), Buffer.from([0xff, 0x20])]);
  put('a', damaged);
  await expect(call('edit_file', edit('x', 'y'))).rejects.toMatchObject(refused(/not valid UTF-8/));
  expect(bytes('a')).toEqual(damaged);
});

test('an edit leaves every other line end as it was', async () => {
  const { call, put, text, root } = workspace({}, { sandbox: false });
  const ends = fc.array(fc.constantFrom('\n', '\r\n'), { minLength: 2, maxLength: 8 });
  const property = fc.asyncProperty(ends, fc.nat(), async (lineEnds, pick) => {
    const before = lineEnds.map((end, line) => `line ${line}${end}`).join('');
    const line = pick % (lineEnds.length - 1);
    put('a', before);
    await call('read_file', { path: 'a' });
    await call('edit_file', edit(`${line}\nline`, `${line} $&\nline`));
    expect(text('a')).toBe(before.replace(`line ${line}`, () => `line ${line} $&`));
  });
  await fc.assert(property, { seed: 4, numRuns: 40 });
  expect(readdirSync(root)).toEqual(['a']);
});

test('an edit must say which text it means', async () => {
  const { call, text } = workspace({ a: 'x\n\tif (x) ===' });
  await expect(call('edit_file', edit('x', 'y'))).rejects.toMatchObject(refused(/2 times/));
  await expect(call('edit_file', edit('==', '!'))).rejects.toMatchObject(refused(/2 times/));
  await expect(call('edit_file', edit('  if (x)', 'y'))).rejects.toMatchObject(refused(/only in spaces/));
  expect(await call('edit_file', edit('x', 'y', { replace_all: true }))).toBe('Edited a: 2 replacements.');
  expect(text('a')).toBe('y\n\tif (y) ===');
});

test('a write replaces the file in one step, and keeps its mode', async () => {
  const { call, at, text } = workspace({ a: 'old' });
  chmodSync(at('a'), 0o751);
  const reader = openSync(at('a'), 'r');
  await call('write_file', { path: 'a', content: 'new' });
  expect([readFileSync(reader, 'utf8'), text('a')]).toEqual(['old', 'new']);
  expect(statSync(at('a')).mode & 0o777).toBe(0o751);
});

test('a preview is a unified diff, and changes nothing', async () => {
  const { preview, text, at } = workspace({ a: 'one\r\ntwo\r\n' });
  expect(await preview('edit_file', edit('two', '2'))).toBe(
    '--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n',
  );
  expect(await preview('write_file', { path: 'new/b', content: 'b\n' })).toMatch(
    /^--- \/dev\/null\n[^]*\+b\n$/,
  );
  expect(await preview('edit_file', edit('three', '3'))).toMatch(/^This call would fail: old_string is not/);
  expect([text('a'), existsSync(at('new'))]).toEqual(['one\r\ntwo\r\n', false]);
});

test('the preview of a complete rewrite still applies', async () => {
  const lines = (word: string) => Array.from({ length: 3000 }, (_, line) => `${word} ${line}`).join('\n');
  const { preview } = workspace({ a: lines('old') });
  const diff = await preview('write_file', { path: 'a', content: lines('new') });
  expect(applyPatch(lines('old'), diff)).toBe(lines('new'));
});

test('a file that changed since it was read must be read again', async () => {
  const { call, put, text, at } = workspace({ a: 'one two' });
  await call('read_file', { path: 'a' });
  put('a', 'one 2!!');
  await expect(call('edit_file', edit('one', '1'))).rejects.toMatchObject(refused(/changed since/));
  await expect(call('write_file', { path: 'a', content: '' })).rejects.toMatchObject(
    refused(/changed since/),
  );
  await call('read_file', { path: 'a' });
  await call('edit_file', edit('one', '1'));
  await call('edit_file', edit('!!', ''));
  expect(text('a')).toBe('1 2');
  rmSync(at('a'));
  await expect(call('write_file', { path: 'a', content: '' })).rejects.toMatchObject(
    refused(/changed since/),
  );
  await expect(call('read_file', { path: 'a' })).rejects.toMatchObject(refused(/does not exist/));
  expect(await call('write_file', { path: 'a', content: '' })).toMatch(/^Created/);
});

test('of two sessions that read a file and write it at once, one is refused', async () => {
  const { call, text } = workspace({ a: 'old' });
  const sessions = ['s1', 's2'];
  for (const sessionId of sessions) await call('read_file', { path: 'a' }, { sessionId });
  const writes = sessions.map((sessionId) =>
    call('write_file', { path: 'a', content: sessionId }, { sessionId }),
  );
  expect((await Promise.allSettled(writes)).map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  expect(text('a')).toBe('s1');
});

test('a write with no read on record goes ahead, says so, and keeps what it replaced', async () => {
  const { call, root, text } = workspace({ a: 'precious\n' });
  await call('read_file', { path: 'a' });
  const other = toolsIn(root);
  expect(await other.call('write_file', { path: 'a', content: 'new\n' })).toMatch(/not checked for changes/);
  expect(text('a')).toBe('new\n');
  expect(other.artifacts[0]?.text).toContain('-precious');
});

test('reconcile answers only what the file shows', async () => {
  const { reconcile } = workspace({ a: 'one two\r\n' });
  expect(await reconcile('write_file', { path: 'a', content: 'one two\n' })).toBe('applied');
  expect(await reconcile('write_file', { path: 'b', content: 'x' })).toBe('not_applied');
  expect(await reconcile('write_file', { path: 'a', content: 'other' })).toBe('unknown');
  expect(await reconcile('edit_file', edit('zero', 'one'))).toBe('applied');
  expect(await reconcile('edit_file', edit('two', 'three'))).toBe('not_applied');
  expect(await reconcile('edit_file', edit('one', 'one two'))).toBe('unknown');
  expect(await reconcile('edit_file', edit('zero', ''))).toBe('unknown');
});

test('a cancelled write applies nothing', async () => {
  const { call, root } = workspace();
  const write = call('write_file', { path: 'a', content: 'x' }, { signal: AbortSignal.abort() });
  await expect(write).rejects.toMatchObject(refused(/stopped/));
  expect(readdirSync(root)).toEqual([]);
});

test('an edit of line ends alone is refused, not reported as done', async () => {
  const { call } = workspace({ a: 'one\r\ntwo\r\n' });
  const edit = { path: 'a', old_string: '\r\n', new_string: '\n', replace_all: true };
  await expect(call('edit_file', edit)).rejects.toMatchObject(refused(/keeps its line ends/));
});
