import { readFileSync } from 'node:fs';
import iconv from 'iconv-lite';
import { misuse, reasonOf } from '../misuse.ts';

/** A settings file as Notepad and PowerShell may save it, as plain text with `\n` line ends. */
export function readSettings(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw misuse(`${file} cannot be read: ${reasonOf(error)}. Check its permissions.`);
  }
  // A byte order mark, or the empty half of an ASCII character. A stray NUL further on says nothing.
  const isUtf16 = bytes.subarray(0, 2).some((byte) => byte === 0 || byte === 0xff);
  return iconv.decode(bytes, isUtf16 ? 'utf-16' : 'utf-8').replace(/\r\n?/g, '\n');
}
