import { createHash } from 'node:crypto';

const LEGAL_NAME = /^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/;
const LONGEST_NAME = 64;

/**
 * The name under which a model sees a tool: its own if every provider accepts that, otherwise a
 * readable form with a short hash. It depends on the name alone, so every process agrees on it.
 */
export function aliasOf(name: string): string {
  if (LEGAL_NAME.test(name)) return name;
  // UTF-16 keeps apart names that differ only in a lone surrogate.
  const hash = createHash('sha256').update(name, 'utf16le').digest('hex').slice(0, 8);
  const readable = name.replace(/[^a-zA-Z0-9_-]+/g, '_').replace(/^_|_$/g, '') || 'tool';
  const start = /^[a-zA-Z_]/.test(readable) ? readable : `_${readable}`;
  return `${start.slice(0, LONGEST_NAME - hash.length - 1)}_${hash}`;
}
