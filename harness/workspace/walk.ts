import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import type { Boundary, Place } from './boundary.ts';
import { decode, detectEncoding, UTF8 } from './encoding.ts';
import { readWhole } from './files.ts';
import { isDotGit } from './git.ts';
import { foldersBetween } from './paths.ts';

const IGNORE_FILES = ['.gitignore', '.ignore'];

interface Entry extends Place {
  kind: 'file' | 'folder' | 'other';
}

/** The ignore rules of one folder. Lists of them run from the deepest folder, which has the last word. */
interface Rules {
  folder: string;
  patterns: Ignore;
}

/**
 * All that is neither hidden nor ignored below a folder, level by level, so that a listing that is
 * cut short still shows the top. Links are not followed: what they may reach is visited in its own place.
 */
export async function* walk(boundary: Boundary, start: string, signal: AbortSignal): AsyncGenerator<Entry> {
  const isHidden = boundary.hiddenTest();
  const queue = [{ folder: start, above: await rulesAbove(boundary, start) }];
  for (const { folder, above } of queue) {
    signal.throwIfAborted();
    const children = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
      if (folder === start) throw error;
      return [];
    });
    const own = IGNORE_FILES.filter((file) => children.some(({ name }) => name === file));
    const rules = own.length > 0 ? [await readRules(boundary, folder, own), ...above] : above;
    for (const child of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const real = join(folder, child.name);
      const kind = kindOf(child);
      if (isDotGit(child.name) || isHidden(real) || isIgnored(rules, real, kind)) continue;
      if (kind === 'folder') queue.push({ folder: real, above: rules });
      yield { real, name: boundary.nameOf(real), kind };
    }
  }
}

function kindOf(child: Dirent): Entry['kind'] {
  if (child.isDirectory()) return 'folder';
  return child.isFile() ? 'file' : 'other';
}

function isIgnored(rules: Rules[], path: string, kind: Entry['kind']): boolean {
  for (const { folder, patterns } of rules) {
    const verdict = patterns.test(relative(folder, path) + (kind === 'folder' ? '/' : ''));
    if (verdict.ignored || verdict.unignored) return verdict.ignored;
  }
  return false;
}

async function rulesAbove(boundary: Boundary, start: string): Promise<Rules[]> {
  const { root } = boundary;
  const base = await readRules(boundary, root, ['.git/info/exclude']);
  base.patterns.add('node_modules/');
  if (start === root) return [base];
  const rules = [base];
  for (const folder of [root, ...foldersBetween(root, start)]) {
    rules.unshift(await readRules(boundary, folder, IGNORE_FILES));
  }
  // Whoever names an ignored folder wants to see into it.
  return isIgnored(rules, start, 'folder') ? [] : rules;
}

async function readRules(boundary: Boundary, folder: string, files: string[]): Promise<Rules> {
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true });
  for (const file of files) {
    try {
      const contents = await readWhole(boundary.forReading(join(folder, file)));
      if (contents) patterns.add(decode(contents.bytes, detectEncoding(contents.bytes) ?? UTF8));
    } catch {
      // As in git, an ignore file that cannot be read ignores nothing.
    }
  }
  return { folder, patterns };
}
