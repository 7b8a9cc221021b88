import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import type { Boundary, Place } from './boundary.ts';
import { decode, detectEncoding, UTF8 } from '../text/encoding.ts';
import { readWhole } from './files.ts';
import { isDotGit } from './git.ts';
import { foldersBetween } from './paths.ts';

const IGNORE_FILES = ['.gitignore', '.ignore'];
const OPTIONS = { ignorecase: false, allowRelativePaths: true };

interface Entry extends Place {
  kind: 'file' | 'folder' | 'other';
}

/** The ignore rules of one folder. Lists of them run from the deepest folder, which has the last word. */
class Rules {
  readonly #folder: string;
  readonly #patterns: Ignore;
  readonly #byDepth: Ignore[] = [];

  constructor(folder: string, patterns: Ignore) {
    this.#folder = folder;
    this.#patterns = patterns;
  }

  /** Judges the path alone. Its folders have been let in already, perhaps by deeper rules against these. */
  test(path: string, kind: Entry['kind']): ReturnType<Ignore['test']> {
    const name = relative(this.#folder, path);
    const depth = name.split(sep).length - 1;
    this.#byDepth[depth] ??= ignore(OPTIONS)
      .add(this.#patterns)
      .add(Array.from({ length: depth }, (_, level) => `!/${'*/'.repeat(level + 1)}`));
    return this.#byDepth[depth].test(kind === 'folder' ? `${name}/` : name);
  }
}

/**
 * All that is neither hidden nor ignored below a folder, level by level, so that a listing that is
 * cut short still shows the top. Links are not followed: what they may reach is visited in its own place.
 */
export async function* walk(boundary: Boundary, start: string, signal: AbortSignal): AsyncGenerator<Entry> {
  const isHidden = boundary.hiddenTest();
  const queue = [{ folder: start, above: await rulesAtStart(boundary, start) }];
  for (const { folder, above } of queue) {
    signal.throwIfAborted();
    const children = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
      if (folder === start) throw error;
      return [];
    });
    const own = IGNORE_FILES.filter((file) => children.some(({ name }) => name === file));
    const rules =
      own.length > 0 && folder !== start ? [await readRules(boundary, folder, own), ...above] : above;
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
  for (const one of rules) {
    const verdict = one.test(path, kind);
    if (verdict.ignored || verdict.unignored) return verdict.ignored;
  }
  return false;
}

/** The rules for what `start` holds. Whoever names an ignored folder wants to see into it, and gets none. */
async function rulesAtStart(boundary: Boundary, start: string): Promise<Rules[]> {
  const { root } = boundary;
  const rules = [
    await readRules(boundary, root, IGNORE_FILES),
    new Rules(root, ignore(OPTIONS).add('node_modules/')),
    await readRules(boundary, root, ['.git/info/exclude']),
  ];
  if (start === root) return rules;
  for (const folder of [...foldersBetween(root, start), start]) {
    if (isIgnored(rules, folder, 'folder')) return [];
    rules.unshift(await readRules(boundary, folder, IGNORE_FILES));
  }
  // Only a rule for all that the folder holds, such as `dist/*`, matches a name that no file can have.
  return isIgnored(rules, join(start, '\0'), 'folder') ? [] : rules;
}

async function readRules(boundary: Boundary, folder: string, files: string[]): Promise<Rules> {
  const patterns = ignore(OPTIONS);
  for (const file of files) {
    try {
      const contents = await readWhole(boundary.forReading(join(folder, file)));
      if (contents) patterns.add(decode(contents.bytes, detectEncoding(contents.bytes) ?? UTF8));
    } catch {
      // As in git, an ignore file that cannot be read ignores nothing.
    }
  }
  return new Rules(folder, patterns);
}
