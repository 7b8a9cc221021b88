import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { bothEnds, foldersBetween, isWithin } from './paths.ts';
import { hostProgram } from './programs.ts';

/** What, in a git folder, makes git run a program or look elsewhere for its config. */
export const GIT_CONTROLS: ReadonlySet<string> = new Set(['hooks', 'config', 'config.worktree', 'commondir']);

export function isDotGit(name: string): boolean {
  return name.toLowerCase() === '.git';
}

/** Git knows its folders by what they hold, so submodules, worktrees and bare repositories count too. */
export function isGitFolder(folder: string, holds: (name: string) => boolean): boolean {
  if (isDotGit(basename(folder))) return true;
  return holds('HEAD') && (holds('commondir') || (holds('objects') && holds('refs')));
}

/** What a git query prints, or `undefined` where there is no git or no repository. */
export async function askGit(root: string, query: string[]): Promise<string | undefined> {
  const git = hostProgram('git', root);
  if (!git) return undefined;
  try {
    // This runs outside the sandbox, and a file monitor is a program that a repository's config names.
    const args = ['-c', 'core.fsmonitor=false', ...query];
    const { stdout } = await promisify(execFile)(git, args, { cwd: root, timeout: 10_000 });
    return stdout;
  } catch {
    return undefined;
  }
}

/** Where the workspace's hooks and config really are, as `core.hooksPath` or a link can move them. */
export async function configuredControls(root: string): Promise<string[]> {
  const answer = await askGit(root, ['rev-parse', '--git-path', 'hooks', '--git-path', 'config']);
  const paths = answer?.trimEnd().split('\n') ?? [];
  return paths
    .flatMap((path) => bothEnds(resolve(root, path)))
    .filter((path) => isWithin(root, path) && path !== root);
}

export async function belongsToGit(root: string, path: string): Promise<boolean> {
  const folders = [root, ...foldersBetween(root, path), path];
  if (folders.some((folder) => isGitFolder(folder, (name) => existsSync(join(folder, name))))) return true;
  return (await configuredControls(root)).some((control) => isWithin(control, path));
}
