import { rmSync } from 'node:fs';
import { folderKnowledge } from 'detent/tools';
import iconv from 'iconv-lite';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Boundary } from '../../harness/workspace/boundary.ts';
import { FolderIndex } from '../../harness/workspace/knowledge.ts';
import { type Files, folderOf } from './workspace.ts';

function library(files: Files) {
  const folder = folderOf(files);
  const knowledge = folderKnowledge(folder.root);
  const search = async (query: string, signal = AbortSignal.any([])) => knowledge(query, { signal });
  const sources = async (query: string) => (await search(query)).map(({ source }) => source);
  return { ...folder, search, sources };
}

test('hits cite the file and the lines, in English and in Chinese', async () => {
  const { search, sources } = library({
    'help.md':
      '# Shipping\r\n\r\nParcels leave daily.\r\n\r\n# Money\r\n\r\nWe refund orders in three days.\r\n',
    '帮助.txt': iconv.encode('欢迎光临\n退款将在三个工作日内到账。\n', 'gbk'),
  });
  expect(await search('when is my order refunded?')).toEqual([
    { source: 'help.md:5-7', text: '# Money\n\nWe refund orders in three days.' },
  ]);
  expect(await sources('退款多久到账')).toEqual(['帮助.txt:1-2']);
  expect(await sources('the')).toEqual([]);
});

test('a passage of a long file is short, and is exactly the lines it cites', async () => {
  const lines = Array.from({ length: 900 }, (_, line) => (line % 70 === 9 ? '' : `entry ${line} of the log`));
  const { search } = library({ 'log.txt': lines.join('\n') });
  const hits = await search('entry');
  expect(hits).toHaveLength(8);
  for (const { source, text } of hits) {
    const [first, last] = source.match(/\d+/g)!.map(Number);
    expect(text).toBe(lines.slice(first! - 1, last).join('\n'));
    expect(text.length).toBeLessThanOrEqual(2000);
  }
});

test('added, changed, removed and newly ignored files are noticed', async () => {
  const { sources, put, at } = library({
    'a.md': 'walrus',
    'b.md': 'walrus',
    'c.md': 'walrus',
    bin: 'walrus\0\0\0',
  });
  expect((await sources('walrus')).sort()).toEqual(['a.md:1-1', 'b.md:1-1', 'c.md:1-1']);
  put('a.md', 'narwhal');
  rmSync(at('b.md'));
  put('.gitignore', 'c.md');
  put('d.md', '\nwalrus');
  expect(await Promise.all([sources('walrus'), sources('narwhal')])).toEqual([['d.md:2-2'], ['a.md:1-1']]);
});

test('a cancelled search does not spoil the next', async () => {
  const { search, sources } = library({ 'a.md': 'walrus' });
  await expect(search('walrus', AbortSignal.abort())).rejects.toThrow(/aborted/);
  expect(await sources('walrus')).toEqual(['a.md:1-1']);
});

test('a folder too large to index keeps its prose, and warns once', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { root } = folderOf({ 'a.js': 'walrus '.repeat(100), 'z.md': 'walrus '.repeat(100) });
  const index = new FolderIndex(new Boundary(root), 1500);
  await index.search('walrus', AbortSignal.any([]));
  expect(await index.search('walrus', AbortSignal.any([]))).toMatchObject([{ source: 'z.md:1-1' }]);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('"a.js"'), expect.anything()]]);
});
