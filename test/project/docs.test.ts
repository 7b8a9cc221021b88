import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

const root = join(import.meta.dirname, '../..');
const manual = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', ...manual.map((name) => `docs/${name}`)].map((path) => ({
  path: join(root, path),
  text: readFileSync(join(root, path), 'utf8'),
}));

const withoutCode = (text: string) => text.replaceAll(/```[\s\S]*?```/g, '');

function anchorsOf(path: string) {
  const headings = withoutCode(readFileSync(path, 'utf8')).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every TypeScript snippet type-checks against the package', { timeout: 120_000 }, () => {
  // Inside the package, so that `detent` resolves by its own name.
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/snippets-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const { path, text } of pages) {
    for (const { 1: code, index } of text.matchAll(/^```ts\n([\s\S]*?)^```/gm)) {
      const line = text.slice(0, index).split('\n').length;
      writeFileSync(join(folder, `${basename(path)}-line-${line}.ts`), `${code}\nexport {};\n`);
      // The guide's files name themselves, and import each other.
      const [, name] = /^\/\/ (\S+\.ts)\n/.exec(code) ?? [];
      if (name) writeFileSync(join(folder, name), code);
    }
  }
  expect(readdirSync(folder).length).toBeGreaterThan(10);
  writeFileSync(
    join(folder, 'tsconfig.json'),
    JSON.stringify({ extends: '../../tsconfig.json', include: ['*.ts'] }),
  );
  const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), ['-p', folder], {
    encoding: 'utf8',
  });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});

test('every link between pages leads somewhere', () => {
  const broken = pages.flatMap(({ path, text }) =>
    [...withoutCode(text).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))
          ? []
          : `${basename(path)}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

test('the README lists every page', () => {
  expect(manual.filter((name) => !pages[0].text.includes(`(docs/${name})`))).toEqual([]);
});
