import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { access, type FileHandle, mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ToolError } from '../../guardrails/errors.ts';
import type { Place } from './boundary.ts';
import { codeOf, linkTarget } from './paths.ts';

/** Files up to this size are held whole. Larger ones are streamed, and cannot be edited. */
export const WHOLE_FILE_BYTES = 8 * 1024 * 1024;

export interface Contents {
  bytes: Buffer;
  stats: Stats;
}

/** Opens a regular file. Opening a FIFO would wait for ever, and opening a device can act on it. */
export async function openRegular({ real, name }: Place): Promise<{ handle: FileHandle; stats: Stats }> {
  const stats = await stat(real);
  if (stats.isDirectory()) throw new ToolError(`${name} is a folder. Use list_files.`);
  if (!stats.isFile()) throw new ToolError(`${name} is a pipe, a socket or a device, not a regular file.`);
  return { handle: await openExactly(real, constants.O_RDONLY | constants.O_NONBLOCK), stats };
}

/** The whole file, or `undefined` if there is none. */
export async function readWhole(place: Place): Promise<Contents | undefined> {
  try {
    const { handle, stats } = await openRegular(place);
    try {
      if (stats.size <= WHOLE_FILE_BYTES) return { bytes: await handle.readFile(), stats };
      throw new ToolError(`${place.name} is over 8 MiB, too large for this tool. Use shell.`);
    } finally {
      await handle.close();
    }
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Puts `bytes` in the place of `before` in one step. If it throws, the file is as it was. */
export async function replaceFile(place: Place, bytes: Buffer, before: Contents | undefined): Promise<void> {
  // A rename needs no right to the file itself, and would override a read-only mode.
  if (before) await access(place.real, constants.W_OK);
  await mkdir(dirname(place.real), { recursive: true });
  const draft = join(dirname(place.real), `.detent-${randomUUID()}.tmp`);
  try {
    await writeDraft(draft, bytes, before?.stats);
    const now = await readWhole(place);
    const isSame = now && before ? now.bytes.equals(before.bytes) : now === before;
    if (!isSame) throw changedSinceRead(place);
    await rename(draft, place.real);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

export function changedSinceRead({ name }: Place): ToolError {
  return new ToolError(`${name} has changed since it was read. Nothing was written: read it again first.`);
}

async function writeDraft(path: string, bytes: Buffer, like: Stats | undefined): Promise<void> {
  const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL;
  const handle = await openExactly(path, flags, like ? 0o600 : 0o666);
  try {
    await handle.writeFile(bytes);
    if (like) {
      // Only root may give a file away. For anyone else it becomes their own, as in an editor.
      await handle.chown(like.uid, like.gid).catch(() => {});
      await handle.chmod(like.mode);
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** A running command can swap a folder for a link after a path was checked. Linux says what was opened. */
async function openExactly(real: string, flags: number, mode?: number): Promise<FileHandle> {
  const handle = await open(real, flags | constants.O_NOFOLLOW, mode);
  const opened = linkTarget(`/proc/self/fd/${handle.fd}`) ?? real;
  if (opened === real || opened === `${real} (deleted)`) return handle;
  await handle.close();
  throw new ToolError('The file was moved while it was being opened. Try again.');
}
