import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import iconv from 'iconv-lite';
// By way of package.json's `imports`: the library's main file is UMD, which a bundler cannot follow.
import { type Node, type ParseError, parseTree, printParseErrorCode } from '#jsonc-parser';
import { z } from 'zod';
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { definePlugin, type Plugin } from '../plugins/plugin.ts';
import { keepDigits } from '../schemas/native.ts';
import { ignoredInFile, readEntry } from './file-entry.ts';
import { mcpPlugin } from './plugin.ts';
import { parse } from './settings.ts';

/** Where clients keep their servers. `servers` is VS Code's. */
const SECTIONS = ['mcpServers', 'servers'];

const entries = z.record(
  z.string().min(1),
  z.unknown(),
  'expected an object that maps each name to a server',
);
const anyServer = z.union([z.object({ command: z.string() }), z.object({ url: z.string() })]);

/**
 * The servers of an `mcpServers` file, as plugins. An entry with a mistake gives a plugin that fails, with the
 * mistake as its error. A key that Detent does not act on is logged as a warning when its plugin loads.
 *
 * @example
 * const agent = defineAgent({ name: 'assistant', model, plugins: mcpServers('.mcp.json') });
 */
export function mcpServers(file: string): Plugin[] {
  const { servers, prefix, warnings } = sectionOf(parse(z.looseObject({}), readJson(file), file), file);
  return Object.entries(servers).flatMap(([name, entry]) => {
    try {
      const settings = readEntry(name, entry, file, prefix + name);
      if (!settings) return [];
      // The file's own warnings go with its first server.
      return mcpPlugin({ ...settings, warnings: [...warnings.splice(0), ...settings.warnings] });
    } catch (error) {
      if (!(error instanceof DetentError)) throw error;
      const setup = (): Promise<never> => Promise.reject(new Error(`${file}: ${messageOf(error)}`));
      return definePlugin({ name, provides: [], setup });
    }
  });
}

/** A plugin's `.mcp.json` has its servers at the top, under no key. */
function sectionOf(
  root: Record<string, unknown>,
  file: string,
): { servers: Record<string, unknown>; prefix: string; warnings: string[] } {
  const found = SECTIONS.find((section) => section in root);
  if (!found && Object.values(root).some((value) => anyServer.safeParse(value).success)) {
    const { $schema: _schema, ...servers } = root;
    return { servers: parse(entries, servers, file), prefix: '', warnings: [] };
  }
  const key = found ?? 'mcpServers';
  const servers = parse(entries, root[key], `${file}: ${key}`);
  return { servers, prefix: `${key}.`, warnings: ignoredInFile(root, { [key]: servers }, basename(file)) };
}

/** UTF-8, or the UTF-16 that PowerShell writes. */
function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    return iconv.decode(bytes, bytes.includes(0) ? 'utf-16' : 'utf-8');
  } catch (cause) {
    throw new DetentError('invalid_input', `${file} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

function readJson(file: string): unknown {
  const text = readText(file);
  const mistakeAt = (offset: number, what: string): DetentError => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    const column = (lines.at(-1)?.length ?? 0) + 1;
    return new DetentError('invalid_input', `${file}:${lines.length}:${column}: ${what}.`);
  };
  // A path or a key with a replacement character in it would fail later, and less clearly.
  if (text.includes('\uFFFD'))
    throw new DetentError('invalid_input', `${file} is not UTF-8 or UTF-16 text. Save it as UTF-8.`);
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const words = printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&');
    throw mistakeAt(first.offset, `this is not valid JSON (${words.toLowerCase()})`);
  }
  const repeated = tree && repeatedKey(tree);
  if (repeated) throw mistakeAt(repeated.offset, `"${repeated.value}" is given twice. Remove or rename one`);
  return tree && valueOf(tree, text);
}

/** A long id in `args` or `env` keeps its digits, though it is written as a number. */
function valueOf({ type, value, offset, length, children = [] }: Node, text: string): unknown {
  if (type === 'number') return keepDigits(value, text.slice(offset, offset + length));
  const members = children.map((child) => valueOf(child, text));
  if (type === 'object') return Object.fromEntries(members as [string, unknown][]);
  return type === 'array' || type === 'property' ? members : value;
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
