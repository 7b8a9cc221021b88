// One entry of an `mcpServers` file, in any client's spelling, as the settings of a server.
import { z } from 'zod';
import { ignoredKeys, type McpSettings, parse, parseOptions, parseServer } from './settings.ts';
import { Variables } from './variables.ts';

/** Other clients' names for the keys that Detent has. */
const ALIASES = new Map([
  ['serverUrl', 'url'],
  ['httpUrl', 'url'],
  ['transport', 'type'],
  ['transportType', 'type'],
  ['excludeTools', 'disabledTools'],
  ['disabled_tools', 'disabledTools'],
  ['includeTools', 'enabledTools'],
  ['enabled_tools', 'enabledTools'],
]);

/** Labels, on which no program acts. */
const LABELS = /^(name|title|description|\$schema|[_$]?comments?|\/\/.*)$/;

const switches = z.object({
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
});

const transport = z.object({
  type: z
    .string()
    .regex(/^(stdio|local|remote|sse|http|streamable[-_]?http)$/i, 'expected "stdio", "http" or "sse"')
    .optional(),
});

/** Gives nothing for an entry that is switched off, and throws for one with a mistake. */
export function readEntry(
  name: string,
  written: unknown,
  file: string,
  where: string,
): McpSettings | undefined {
  const entry = withOwnNames(parse(z.looseObject({}), written, where));
  const { disabled, enabled } = parse(switches, entry, where);
  if (disabled || enabled === false) return undefined;

  const { type } = parse(transport, entry, where);
  const variables = new Variables(file);
  const { command, args, env, cwd, url, headers } = entry;
  const expanded = variables.expand({ command, args, env, cwd, url, headers }, where);
  const server = parseServer(
    { ...Object(expanded), type: type?.toLowerCase() === 'sse' ? 'sse' : undefined },
    where,
  );
  const options = parseOptions(entry, where);
  const ignored = ignoredInFile(entry, { ...server, ...options, type, disabled, enabled }, where);
  return { name, server, options, warnings: [...ignored, ...variables.warnings] };
}

/** A warning for each key that says something and was not read. */
export function ignoredInFile(given: object, read: object, where: string): string[] {
  const isEmpty = (value: unknown): boolean =>
    typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  const meant = Object.entries(given).filter(([key, value]) => !LABELS.test(key) && !isEmpty(value));
  return ignoredKeys(Object.fromEntries(meant), read, where);
}

/** An alias whose key is already taken keeps its own name, and so gets a warning. */
function withOwnNames(written: Record<string, unknown>): Record<string, unknown> {
  const given = new Map(Object.entries(written).filter(([, value]) => value !== null));
  for (const [alias, key] of ALIASES) {
    const value = given.get(alias);
    if (given.has(key) || !(typeof value === 'string' || Array.isArray(value))) continue;
    given.set(key, value).delete(alias);
  }
  return Object.fromEntries(given);
}
