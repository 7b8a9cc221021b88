import { existsSync, lstatSync } from 'node:fs';
import { chmod, readdir, rename, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type Boundary, isHiddenName } from './boundary.ts';
import { configuredControls, GIT_CONTROLS, isDotGit, isGitFolder } from './git.ts';
import { codeOf, foldersBetween, isWithin, linkTarget } from './paths.ts';

export const REFUSED_SUFFIX = '.refused';

/**
 * Something that exists in the workspace and that a command must leave alone.
 * `hidden` is unreadable; `blocked` too, but a command may make more (sockets, folders that cannot be listed);
 * `read-only` cannot be changed; `pinned` cannot be renamed.
 */
export interface Guarded {
  path: string;
  guard: 'hidden' | 'blocked' | 'read-only' | 'pinned';
  kind: 'file' | 'folder' | 'link';
  /** Its folder's inode and its name: the same after that folder is renamed, or an editor saves it anew. */
  identity: string;
}

interface Survey {
  guarded: Guarded[];
  /** Paths that Detent or git would load, and that do not exist. */
  absent: string[];
}

type Mark = (path: string, guard: Guarded['guard']) => void;

/** Looks through all of the workspace, ignored folders too, since a command can move things into them. */
export async function survey(boundary: Boundary, signal?: AbortSignal): Promise<Survey> {
  const { root } = boundary;
  const found = new Map<string, Guarded>();
  const mark: Mark = (path, guard) => {
    const entry = guardedAt(path, guard);
    if (entry && (found.get(path)?.guard ?? 'pinned') === 'pinned') found.set(path, entry);
    // What cannot be examined cannot be covered either, so its folder is.
    if (entry === undefined && path !== root && !isMissing(path)) mark(dirname(path), 'blocked');
  };
  const hidden = boundary.hiddenPaths().filter((path) => isWithin(root, path));
  const controls = await configuredControls(root);
  for (const path of hidden) mark(path, 'hidden');
  for (const path of controls) mark(path, 'read-only');
  await visit(root, { mark, skip: new Set(hidden), signal });
  // These are known by their place, so the folders above them must stay where they are.
  for (const path of [...hidden, ...controls]) {
    for (const folder of foldersBetween(root, path)) mark(folder, 'pinned');
  }
  const configs = ['ts', 'js', 'mjs', 'mts', 'cts', 'cjs'].map((type) => `detent.config.${type}`);
  const loaded = ['.env', '.git/commondir', ...configs];
  const expected = new Set([...loaded.map((name) => join(root, name)), ...hidden, ...controls]);
  return { guarded: [...found.values()], absent: [...expected].filter((path) => !found.has(path)) };
}

/**
 * A mount can cover only what exists, so a command can create a guarded name. This renames each such
 * newcomer, and gives their former paths. Nothing is deleted: a person may have made it meanwhile.
 */
export async function setAsideNewcomers(boundary: Boundary, before: Survey): Promise<string[]> {
  const known = new Set(
    before.guarded.filter(({ guard }) => guard !== 'pinned').map(({ identity }) => identity),
  );
  const newcomers = (await surveyUnlocking(boundary, known))
    .filter(({ guard, identity }) => (guard === 'hidden' || guard === 'read-only') && !known.has(identity))
    .map(({ path }) => path);
  // Deepest first, so that no path is renamed from under another.
  for (const path of newcomers.toSorted().reverse()) await setAside(path);
  return newcomers;
}

/** A command could hide a newcomer by taking the permissions off its folder. */
async function surveyUnlocking(boundary: Boundary, known: ReadonlySet<string>): Promise<Guarded[]> {
  const tried = new Set<string>();
  await unlock(boundary.root);
  for (;;) {
    const { guarded } = await survey(boundary);
    const locked = guarded
      .filter(({ guard, kind }) => guard === 'blocked' && kind === 'folder')
      .filter(({ path, identity }) => !tried.has(path) && !known.has(identity));
    if (locked.length === 0) return guarded;
    for (const { path } of locked) await unlock(path).finally(() => tried.add(path));
  }
}

async function unlock(folder: string, rights = 0o500): Promise<void> {
  const { mode } = await stat(folder);
  if ((mode & rights) !== rights) await chmod(folder, mode | rights);
}

async function setAside(path: string): Promise<void> {
  let target = path + REFUSED_SUFFIX;
  for (let copy = 2; existsSync(target); copy++) target = `${path}${REFUSED_SUFFIX}-${copy}`;
  try {
    await rename(path, target);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return;
    if (codeOf(error) !== 'EACCES') throw error;
    // The command took the write permission off the folder.
    await unlock(dirname(path), 0o700);
    await rename(path, target);
  }
}

interface Visit {
  mark: Mark;
  skip: ReadonlySet<string>;
  signal: AbortSignal | undefined;
}

async function visit(folder: string, visitor: Visit): Promise<void> {
  const { mark, skip, signal } = visitor;
  signal?.throwIfAborted();
  const children = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  // What cannot be listed could still be opened by name.
  if (!children) return mark(folder, 'blocked');
  const isGit = isGitFolder(folder, (wanted) => children.some(({ name }) => name === wanted));
  if (isDotGit(basename(folder))) mark(folder, 'pinned');
  const below: string[] = [];
  for (const child of children) {
    const path = join(folder, child.name);
    if (skip.has(path)) continue;
    if (isHiddenName(child.name)) mark(path, 'hidden');
    else if (child.isSocket() || child.isFIFO()) mark(path, 'blocked');
    else if (isGit && GIT_CONTROLS.has(child.name)) mark(path, 'read-only');
    else if (child.isDirectory()) below.push(path);
    else if (isDotGit(child.name)) mark(path, 'read-only');
  }
  await Promise.all(below.map((path) => visit(path, visitor)));
}

export function guardedAt(path: string, guard: Guarded['guard']): Guarded | undefined {
  try {
    const stats = lstatSync(path);
    const folder = lstatSync(dirname(path), { bigint: true });
    const identity = [folder.dev, folder.ino, basename(path), linkTarget(path)].join('/');
    if (stats.isSymbolicLink()) return { path, guard, kind: 'link', identity };
    return { path, guard, kind: stats.isDirectory() ? 'folder' : 'file', identity };
  } catch {
    return undefined;
  }
}

function isMissing(path: string): boolean {
  try {
    lstatSync(path);
    return false;
  } catch (error) {
    return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';
  }
}
