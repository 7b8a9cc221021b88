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
  return iconv.decode(bytes, bytes.includes(0) ? 'utf-16' : 'utf-8').replace(/\r\n?/g, '\n');
}
