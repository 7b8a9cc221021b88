import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename } from 'node:path';
import { DetentError } from 'detent';
import type { InputPart } from '../../actors/api/inputs.ts';
import { codeOf, misuse, reasonOf } from './misuse.ts';

/** The type is read from the content, so the file may have any name. The runtime checks the rest. */
export async function readAttachment(path: string): Promise<InputPart> {
  const refusal = (why: string): DetentError =>
    new DetentError('invalid_input', `The file ${JSON.stringify(path)} cannot be attached: ${why}.`);
  let data: Buffer | undefined;
  try {
    // A device or a pipe may never end.
    if ((await stat(path)).isFile()) data = await readFile(path);
  } catch (error) {
    throw refusal(
      codeOf(error) === 'ENOENT' ? `there is no such file, from ${process.cwd()}` : reasonOf(error),
    );
  }
  if (!data) throw refusal('it is not a regular file');
  if (data.length === 0) throw refusal('it is empty');
  const { detectMediaType } = await import('@ai-sdk/provider-utils');
  const mediaType = detectMediaType({ data });
  if (!mediaType) throw refusal('it is neither an image nor a PDF');
  return { type: 'file', mediaType, data, name: basename(path) };
}

/** No shell has read this path: it may begin with `~`, and a terminal escapes the name of a file that is dropped on it. */
export async function readTypedAttachment(typed: string): Promise<InputPart> {
  if (typed === '') throw misuse('Name the file, as in /attach photo.jpg.');
  if (existsSync(typed)) return readAttachment(typed);
  return readAttachment(typed.replaceAll(/\\(\W)/g, '$1').replace(/^~(?=\/)/, () => homedir()));
}

export function readAttachments(paths: readonly string[] = []): Promise<InputPart[]> {
  return Promise.all(paths.map(readAttachment));
}

export function withAttachments(text: string, files: readonly InputPart[]): string | InputPart[] {
  return files.length > 0 ? [{ type: 'text', text }, ...files] : text;
}
