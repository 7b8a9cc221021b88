import { readFileSync } from 'node:fs';
import { misuse, reasonOf } from '../misuse.ts';

/** A settings file as Notepad and PowerShell may save it, as plain text with `\n` line ends. */
export function readSettings(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw misuse(`${file} cannot be read: ${reasonOf(error)}. Check its permissions.`);
  }
  // Of the text that settings hold, only UTF-16 has zero bytes, and their place gives the byte order.
  const zero = bytes.indexOf(0);
  const wide = bytes[0] === 0xff || (bytes[0] !== 0xfe && zero % 2 === 1) ? 'utf-16le' : 'utf-16be';
  return new TextDecoder(zero === -1 ? 'utf-8' : wide).decode(bytes).replace(/\r\n?/g, '\n');
}
