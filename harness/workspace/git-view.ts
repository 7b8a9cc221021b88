import { statSync } from 'node:fs';
import { relative } from 'node:path';
import { askGit } from './git.ts';
import type { Guarded } from './guarded.ts';

/** What git inside the sandbox needs in order to work around hidden files. */
export interface GitView {
  /** A text for each hidden file that git tracks, by path: `git diff` dies on a file that it cannot open. */
  standIns: ReadonlyMap<string, string>;
  /** The files of `~/.config/git`, by name. */
  settings: Record<string, string>;
}

// Whenever git reads a stand-in it gets what the index has, so no diff or commit picks it up.
const CONFIG = '[filter "hidden"]\nclean = git cat-file blob :%f\nrequired = true\n';
const NOTICE = '[hidden by Detent]\n';
const MAX_STAND_IN_BYTES = 1024 * 1024;

export async function gitViewOf(root: string, guarded: readonly Guarded[]): Promise<GitView> {
  const covered = guarded
    .filter(({ guard, kind }) => kind === 'file' && (guard === 'hidden' || guard === 'blocked'))
    .map(({ path }) => ({ path, name: relative(root, path) }));
  // A file with a filter of its own, such as git-crypt's, would not get this one.
  const pathspecs = covered.map(({ name }) => `:(literal,attr:!filter)${name}`);
  const listed = covered.length > 0 ? await askGit(root, ['ls-files', '-z', '--', ...pathspecs]) : undefined;
  const names = new Set(listed?.split('\0'));
  const tracked = covered.filter(({ name }) => names.has(name));
  return {
    standIns: new Map(tracked.map(({ path }) => [path, standInFor(path)])),
    settings: {
      config: CONFIG,
      attributes: tracked.map(({ name }) => `${JSON.stringify(patternFor(name))} filter=hidden\n`).join(''),
      ignore: covered.map(({ name }) => `${patternFor(name)}\n`).join(''),
    },
  };
}

/** As long as the real file, because `git status` takes another size for a change without looking. */
function standInFor(path: string): string {
  const size = Math.min(statSync(path, { throwIfNoEntry: false })?.size ?? 0, MAX_STAND_IN_BYTES);
  return NOTICE.padEnd(size).slice(0, size);
}

function patternFor(name: string): string {
  return `/${name.replace(/[\\*?[]/g, '\\$&').replaceAll('\n', '?')}`;
}
