import type { AuthProvider, OAuthClientProvider } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { DetentError } from '../../guardrails/errors.ts';
import type { Tier } from '../../guardrails/types.ts';

/** A program that Detent starts, and talks to over stdio. */
export interface StdioServer {
  command: string;
  args?: readonly string[];
  /** Added to the few variables that it inherits, such as `PATH`, `HOME` and the proxy settings. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** An HTTP endpoint. */
export interface HttpServer {
  url: string | URL;
  headers?: Record<string, string>;
  /** Gets, keeps and refreshes the server's tokens, as it does for the MCP client's own transports. */
  authProvider?: OAuthClientProvider | AuthProvider;
  /** `sse` tries the HTTP+SSE transport first, and not only after streamable HTTP is refused. */
  type?: 'sse';
}

export type McpServer = StdioServer | HttpServer;

export interface McpOptions {
  /** Believe the server's annotations. Without it every tool is `high`, whatever the server says. */
  trusted?: boolean;
  /** Tiers by the server's own tool names. They win over annotations. */
  tiers?: Record<string, Tier>;
  /** The time limit of each call. */
  timeoutMs?: number;
  /** Tools that no model is offered, by the server's own names. */
  disabledTools?: readonly string[];
  /** If given, the only tools that a model is offered. */
  enabledTools?: readonly string[];
}

export interface McpSettings {
  name: string;
  server: McpServer;
  options: McpOptions;
  /** What was written down and has no effect. They are logged when the plugin loads. */
  warnings: string[];
}

/** The longest delay that a timer takes. */
export const FOREVER_MS = 2 ** 31 - 1;

// No message here repeats a value, which may be a key.
const stdioServer = z.object({
  command: z.string('give a command to run, or a url').min(1, 'give a command to run, or a url'),
  args: z.array(z.string()).optional(),
  // Unlike a record, this takes process.env, which is not a plain object.
  env: z.object({}).catchall(z.string().optional()).optional(),
  cwd: z.string().optional(),
});

const httpServer = z.object({
  url: z.coerce
    .string()
    .pipe(z.url({ protocol: /^https?$/, error: 'expected an http:// or https:// address', abort: true }))
    .refine(
      (url) => !/^[^/]*\/\/[^/?#]*@/.test(url),
      'move the user and password to an Authorization header',
    ),
  headers: z
    .record(
      z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
      z.string().regex(/^[\t\x20-\x7e\xa0-\xff]*$/, 'expected one line of Latin-1 text'),
    )
    .optional(),
  authProvider: z
    .custom<HttpServer['authProvider']>(
      (value) => [Object(value).tokens, Object(value).token].some((method) => typeof method === 'function'),
      'expected an OAuthClientProvider or an AuthProvider of @modelcontextprotocol/client',
    )
    .optional(),
  type: z.literal('sse').optional().catch(undefined),
  command: z.undefined('give a command or a url, not both').optional(),
});

const options = z.object({
  trusted: z.boolean().optional(),
  tiers: z.record(z.string(), z.enum(['low', 'mid', 'high'])).optional(),
  timeoutMs: z.number().positive().max(FOREVER_MS).optional(),
  disabledTools: z.array(z.string()).optional(),
  enabledTools: z.array(z.string()).optional(),
});

export function parseServer(value: unknown, where: string): McpServer {
  const isHttp = z.object({ url: z.union([z.string(), z.instanceof(URL)]) }).safeParse(value).success;
  return parse<McpServer>(isHttp ? httpServer : stdioServer, value, where);
}

export function parseOptions(value: unknown, where: string): McpOptions {
  return parse(options, value, where);
}

/** A warning for each key that was given and not read. It may be a safeguard, misspelt or another program's. */
export function ignoredKeys(given: object, read: object, where: string): string[] {
  const keys = Object.entries(given).filter(
    ([key, value]) => value !== undefined && !Object.hasOwn(read, key),
  );
  return keys.map(([key]) => `${where}: Detent does not act on "${key}"`);
}

/** Parses settings, and on a mistake names the key after `where`. */
export function parse<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const mistakes = result.error.issues.map(
    ({ path, message }) => `${[where, ...path].join('.')}: ${message}.`,
  );
  throw new DetentError('invalid_input', mistakes.join('\n'));
}

const SECRET_NAME = /key|token|secret|pass|auth|credential|cookie|dsn|ur[il]/i;
export const SHORTEST_SECRET = 8;

/** Blanks the server's own keys out of a text: servers like to repeat them in their complaints. */
export function redact(text: string, server: McpServer): string {
  const named =
    'url' in server
      ? [...Object.entries(server.headers ?? {}), ...new URL(server.url).searchParams]
      : Object.entries(server.env ?? {});
  const proxyPasswords = Object.entries({ ...process.env, ...('env' in server && server.env) }).flatMap(
    ([name, value]) => (/proxy$/i.test(name) && URL.parse(value ?? '')?.password) || [],
  );
  return named
    .flatMap(([name, value]) => (value && SECRET_NAME.test(name) ? value.split(' ') : []))
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .concat(proxyPasswords)
    .reduce((result, secret) => result.replaceAll(secret, '[redacted]'), text);
}
