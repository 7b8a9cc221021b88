import { dirname, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { misuse } from '../misuse.ts';
import { readSettings } from './settings-text.ts';
import { isPath } from './store.ts';

/** The file may serve other programs too, so only the lines that Detent depends on are checked. */
const OURS = /^\s*(?:export\s+)?(DETENT_\w+|[A-Z_]+_API_KEY)\b\s*(.*)$/;

/** Sets the variables of a `.env` file that are not set already. */
export function loadEnvFile(file: string): void {
  const lines = readSettings(file).split('\n');
  for (const [index, line] of lines.entries()) checkLine(line, `${file}:${index + 1}`);
  // Node's parser takes an indented comment, or a blank line that holds spaces, for part of the next name.
  const variables = parseEnv(lines.map((line) => (/^\s*(#|$)/.test(line) ? line.trim() : line)).join('\n'));
  const store = variables.DETENT_STORE;
  if (store && isPath(store)) variables.DETENT_STORE = resolve(dirname(file), store);
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}

/** A value is never quoted back, as it may be a key. */
function checkLine(line: string, where: string): void {
  const [, name, rest = ''] = OURS.exec(line) ?? [];
  if (!name) return;
  if (!rest.startsWith('=')) throw misuse(`${where}: ${name} has no "=". Write ${name}=value.`);
  const value = rest.slice(1).trim();
  const quote = /^["'`]/.exec(value)?.[0];
  if (quote && !value.includes(quote, 1))
    throw misuse(`${where}: ${name} opens a quote. Close it on that line.`);
  if (/^[“”‘’]/.test(value)) throw misuse(`${where}: ${name} has curly quotes. Use straight ones, or none.`);
}
