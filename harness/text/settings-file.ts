import { readFileSync } from 'node:fs';
import { DetentError, messageOf } from '../../guardrails/errors.ts';

/** Reads a settings file as editors save it: UTF-8 or UTF-16, with or without a byte order mark. */
export function readTextFile(file: string): string {
  const bytes = readBytes(file);
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new DetentError('invalid_input', `${file} is not UTF-8 or UTF-16 text. Save it as UTF-8.`, {
      cause,
    });
  }
}

function readBytes(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (cause) {
    throw new DetentError('invalid_input', `${file} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** Settings begin with an ASCII character, so where there is no mark a zero byte gives UTF-16 away. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return 'utf-8';
}
