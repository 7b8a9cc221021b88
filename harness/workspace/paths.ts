import { readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { DetentError, messageOf, ToolError } from '../../guardrails/errors.ts';

const MAX_LINKS = 40;

const REASONS: Record<string, string> = {
  ENOENT: 'does not exist. list_files shows what does',
  ENOTDIR: 'has a file where its path needs a folder',
  EISDIR: 'is a folder. Use list_files',
  EACCES: 'cannot be used: permission is denied',
  ELOOP: 'is a loop of symbolic links',
  ENAMETOOLONG: 'has too long a name',
  ENOSPC: 'cannot be written: the disk is full',
};

export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** Words a failure for the model. Only for failures that came before anything was changed. */
export function refusal(path: string, error: unknown): ToolError {
  if (error instanceof ToolError) return error;
  const reason = REASONS[codeOf(error)] ?? `cannot be used: ${messageOf(error)}`;
  return new ToolError(`${path} ${reason}.`, { cause: error });
}

/** Whether `path` is `folder` or lies below it. Both are absolute. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** The folders between `root` and `path`, outermost first, with neither of the two. */
export function foldersBetween(root: string, path: string): string[] {
  const parent = dirname(path);
  if (parent === root || !isWithin(root, parent)) return [];
  return [...foldersBetween(root, parent), parent];
}

/** Like `realpath`, but also says where a missing file or a dangling link would be created. */
export function landingOf(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || links > MAX_LINKS || dirname(path) === path) throw error;
  }
  const parent = landingOf(dirname(path), links);
  const own = join(parent, basename(path));
  const target = linkTarget(own);
  return target === undefined ? own : landingOf(resolve(parent, target), links + 1);
}

/** A path that may be a link: the link itself, and where it leads. */
export function bothEnds(path: string): string[] {
  try {
    return [join(landingOf(dirname(path)), basename(path)), landingOf(path)];
  } catch {
    return [path];
  }
}

export function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** The real path of a folder that the caller named. */
export function realFolder(dir: string): string {
  try {
    if (statSync(dir).isDirectory()) return realpathSync.native(dir);
  } catch {
    // Whatever the cause, the remedy is the same.
  }
  throw new DetentError('invalid_input', `"${dir}" is not a folder. Create it, or name one that exists.`);
}
