import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { z } from 'zod';
import { DetentError } from '../../guardrails/errors.ts';
import type { Plugin } from '../plugins/plugin.ts';
import { readTextFile } from '../text/settings-file.ts';
import { mcp } from './plugin.ts';
import { parse, parseOptions, parseServer } from './settings.ts';

const entries = z.record(
  z.string().min(1),
  z.looseObject({ disabled: z.boolean().nullish(), enabled: z.boolean().nullish() }),
  'expected an object that maps each name to a server',
);

const transport = z.object({
  type: z
    .string()
    .regex(
      /^(stdio|http|streamable[-_]?http)$/i,
      'expected "stdio" or "http" (the old "sse" is not supported)',
    )
    .optional(),
});

/** `${NAME}`, `${env:NAME}` and `${NAME:-fallback}`. */
const VARIABLE = /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g;
/** What VS Code and Cursor fill in from their own state, or by asking. */
const EDITOR_VARIABLE =
  /\$\{(?:(?:input|config|command):(?!-)[^}]+|workspaceFolder(?::(?!-)[^}]+)?|userHome)\}/;
const DETENT_SECRETS = ['DETENT_TOKEN', 'DETENT_API_KEY'];

/**
 * The servers of an `mcpServers` file, as plugins. Keys that other programs keep there are ignored.
 *
 * @example
 * const agent = defineAgent({ name: 'assistant', model, plugins: mcpServers('.mcp.json') });
 */
export function mcpServers(file: string): Plugin[] {
  const root = parse(z.looseObject({}), readJson(file), file);
  // VS Code has the same format under another key.
  const key = 'servers' in root && !('mcpServers' in root) ? 'servers' : 'mcpServers';
  return Object.entries(parse(entries, root[key], `${file}: ${key}`))
    .filter(([, entry]) => !entry.disabled && entry.enabled !== false)
    .map(([name, entry]) => pluginOf(name, entry, `${file}: ${key}.${name}`));
}

function pluginOf(name: string, entry: Record<string, unknown>, where: string): Plugin {
  const given = Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== null));
  parse(transport, given, where);
  const { command, args, env, cwd, url, headers } = given;
  const server = expand({ command, args, env, cwd, url, headers }, where);
  return mcp(name, parseServer(server, where), parseOptions(given, where));
}

/** Fills in variables, and reads a number or a boolean as the text that it was meant to be. */
function expand(value: unknown, where: string): unknown {
  if (typeof value === 'string') return fillIn(value, where);
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item, index) => expand(item, `${where}.${index}`));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, expand(item, `${where}.${key}`)]),
  );
}

function fillIn(text: string, where: string): string {
  const [foreign] = EDITOR_VARIABLE.exec(text) ?? [];
  if (foreign) {
    const remedy = 'Write the value, or ${NAME} for an environment variable';
    throw new DetentError('invalid_input', `${where}: only an editor can fill in ${foreign}. ${remedy}.`);
  }
  return text.replace(VARIABLE, (_, name: string, fallback: string | undefined) => {
    if (DETENT_SECRETS.includes(name)) {
      throw new DetentError(
        'invalid_input',
        `${where}: ${name} is Detent's own. Give the server its own key.`,
      );
    }
    const value = process.env[name] || (fallback ?? process.env[name]);
    if (value !== undefined) return value;
    throw new DetentError(
      'invalid_input',
      `${where}: ${name} is not set. Set it, or write \${${name}:-fallback}.`,
    );
  });
}

function readJson(file: string): unknown {
  const text = readTextFile(file);
  const mistakeAt = (offset: number, what: string): DetentError => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    const column = (lines.at(-1)?.length ?? 0) + 1;
    return new DetentError('invalid_input', `${file}:${lines.length}:${column}: ${what}.`);
  };
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const words = printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&');
    throw mistakeAt(first.offset, `this is not valid JSON (${words.toLowerCase()})`);
  }
  const repeated = tree && repeatedKey(tree);
  if (repeated) throw mistakeAt(repeated.offset, `"${repeated.value}" is given twice. Remove or rename one`);
  return tree && getNodeValue(tree);
}

/** JSON lets the last of two equal keys win, which would drop a pasted server without a word. */
function repeatedKey({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<unknown>();
  for (const child of children) {
    const key = type === 'object' ? child.children?.[0] : undefined;
    if (key && seen.has(key.value)) return key;
    seen.add(key?.value);
    const nested = repeatedKey(child);
    if (nested) return nested;
  }
  return undefined;
}
