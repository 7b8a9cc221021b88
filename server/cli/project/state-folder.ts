import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, misuse, reasonOf } from '../misuse.ts';

export const STATE_FOLDER = '.detent';

/** It holds whole conversations and the token, so it is kept from other users and from git. */
export function prepareStateFolder(folder: string): void {
  const ignoreFile = join(folder, '.gitignore');
  if (existsSync(ignoreFile)) return;
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);
  writeFileSync(ignoreFile, '*\n');
}

/** The folder's token, which is made at its first use. */
export function keptToken(folder: string): { token: string; file: string } {
  const file = join(folder, 'token');
  try {
    prepareStateFolder(folder);
    if (!existsSync(file)) createOnce(file, `${randomBytes(32).toString('base64url')}\n`);
    chmodSync(file, 0o600);
    const token = readFileSync(file, 'utf8').trim();
    if (token === '') throw new Error('it is empty');
    return { token, file };
  } catch (error) {
    throw misuse(
      `The token file ${file} cannot be used: ${reasonOf(error)}. Remove it, or set DETENT_TOKEN.`,
    );
  }
}

/** Of two servers that start together, both get the same whole token. */
function createOnce(file: string, text: string): void {
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, text, { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch (error) {
    // Some mounted file systems have no hard links.
    if (codeOf(error) !== 'EEXIST') writeFileSync(file, text, { mode: 0o600, flag: 'wx' });
  } finally {
    rmSync(draft);
  }
}
