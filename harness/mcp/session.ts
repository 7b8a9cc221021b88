import { createRequire } from 'node:module';
import { isDeepStrictEqual } from 'node:util';
import { Client, ProtocolError, SdkHttpError, SseError, type Transport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf } from '../../guardrails/errors.ts';
import type { Progress, ToolContext } from '../tools/tool.ts';
import { within } from '../tools/within.ts';
import { HttpTransport } from './http.ts';
import type { Listing } from './listing.ts';
import { isAuthFailure } from './oauth.ts';
import { FOREVER_MS, type McpServer, redact } from './settings.ts';
import { SseTransport } from './sse.ts';
import { GroupTransport, stdioTransport } from './stdio.ts';
import { SessionGone } from './undelivered.ts';

function ownVersion(): string {
  try {
    return z.object({ version: z.string() }).parse(createRequire(import.meta.url)('detent/package.json'))
      .version;
  } catch {
    // Bundled into another program, which left the package's files behind.
    return 'unknown';
  }
}

/** Tools are read one by one later, so that a malformed one does not spoil its page. */
const toolPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
const MOST_PAGES = 10_000;
/** A server that has just refused `initialize` is awake, so a longer silence means that it will not answer. */
const DISCOVER_MS = 30_000;
const toolSchema = z.looseObject({ type: z.literal('object') });

/** How a session opens: with `initialize`, with the `server/discover` of revision 2026-07-28, or over HTTP+SSE. */
export type Handshake = 'initialize' | 'discover' | 'sse';

/** In the order to try them. `initialize` comes first, since some servers exit on any other first request. */
export function handshakesFor(server: McpServer): Handshake[] {
  if (!('url' in server)) return ['initialize', 'discover'];
  return server.type === 'sse' ? ['sse', 'initialize', 'discover'] : ['initialize', 'discover', 'sse'];
}

/** Whether a server is there and turned the handshake down, so that another is worth trying. */
export function isWrongHandshake(error: unknown): boolean {
  const refusal = error instanceof Error && error.cause instanceof SdkHttpError ? error.cause : error;
  if (refusal instanceof SdkHttpError) return [400, 404, 405, 406, 415].includes(refusal.status);
  return error instanceof ProtocolError || (error instanceof SseError && error.code !== undefined);
}

interface SessionEvents {
  onToolsChanged: () => void;
  /** It takes no more calls. Those in flight may still be answered. */
  onLost: () => void;
}

/** One connection to a server, from its handshake to its end. */
export class Session {
  readonly #server: McpServer;
  readonly #events: SessionEvents;
  readonly #transport: Transport;
  readonly #client: Client;
  readonly #calls = new Set<Promise<unknown>>();
  #isProbing = false;

  constructor(server: McpServer, handshake: Handshake, events: SessionEvents) {
    this.#server = server;
    this.#events = events;
    const Http = handshake === 'sse' ? SseTransport : HttpTransport;
    this.#transport = 'url' in server ? new Http(server) : stdioTransport(server);
    // A health check without a token would send the user to sign in a second time.
    this.#transport.onerror ??= (error) => void (isAuthFailure(error) || this.#probe());
    const mode = handshake === 'discover' ? 'auto' : 'legacy';
    this.#client = new Client(
      { name: 'detent', version: ownVersion() },
      { versionNegotiation: { mode, probe: { timeoutMs: DISCOVER_MS } } },
    );
    this.#client.onclose = events.onLost;
    this.#client.setNotificationHandler('notifications/tools/list_changed', events.onToolsChanged);
  }

  get instructions(): string | undefined {
    return this.#client.getInstructions()?.trim() || undefined;
  }

  get #isModern(): boolean {
    return this.#client.getProtocolEra() === 'modern';
  }

  async open(signal: AbortSignal): Promise<void> {
    await this.#client.connect(this.#transport, { signal, timeout: FOREVER_MS });
    if (!this.#isModern || !this.#client.getServerCapabilities()?.tools?.listChanged) return;
    // From revision 2026-07-28, only a subscriber is told of changes. The tools work without one.
    const subscription = await this.#client.listen({ toolsListChanged: true }).catch(() => undefined);
    void subscription?.closed.then(this.#events.onLost);
  }

  /** The client's own paging stops in silence at a stuck cursor, which would hide the missing tools. */
  async listTools(signal: AbortSignal): Promise<unknown[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const pages: unknown[][] = [];
    const seen = new Set<string>();
    for (let cursor: string | undefined; pages.length < MOST_PAGES;) {
      const params = cursor === undefined ? {} : { cursor };
      // An empty cursor is valid, but some servers mean "the end" by it. Sent it, they refuse it or start over.
      const page = await this.#client
        .request({ method: 'tools/list', params }, toolPage, { signal })
        .catch((error: unknown) => {
          if (cursor !== '' || !(error instanceof ProtocolError)) throw error;
        });
      if (!page || (cursor === '' && isDeepStrictEqual(page.tools, pages[0]))) return pages.flat();
      pages.push(page.tools);
      cursor = page.nextCursor ?? undefined;
      if (cursor === undefined || (cursor === '' && seen.has(cursor))) return pages.flat();
      if (seen.has(cursor)) throw new Error('its list of tools never ends: it repeats a cursor');
      seen.add(cursor);
    }
    throw new Error(`its list of tools never ends: it has over ${MOST_PAGES} pages`);
  }

  /** Sends a call, once. Aborting `signal` tells the server; nothing else limits its time. */
  async call(
    { name, inputSchema }: Listing,
    input: unknown,
    { signal, progress }: ToolContext,
  ): Promise<unknown> {
    if (!this.#client.transport) throw new SessionGone('the connection is closed');
    // The registry has checked it against a schema of type object.
    const params = { name, arguments: input as Record<string, unknown> };
    const onprogress = (report: Progress): void =>
      progress?.({ ...report, message: report.message && redact(report.message, this.#server) });
    const options = { signal, onprogress, timeout: FOREVER_MS };
    // Only `callTool` copies arguments into headers, as a schema may ask. But it also rejects a result with any flaw.
    const reply =
      this.#isModern && JSON.stringify(inputSchema).includes('"x-mcp-header"')
        ? this.#client.callTool(params, {
            ...options,
            toolDefinition: { name, inputSchema: toolSchema.parse(inputSchema) },
          })
        : this.#client.request({ method: 'tools/call', params }, z.unknown(), options);
    this.#calls.add(reply);
    try {
      return await reply;
    } finally {
      this.#calls.delete(reply);
    }
  }

  /** Closing on a call leaves its outcome unknown, so calls get `graceMs` to be answered first. */
  async close(graceMs: number): Promise<void> {
    await within(graceMs, () => Promise.allSettled(this.#calls)).catch(() => {});
    await this.#transport.close();
  }

  /** Why something failed, in words that are safe to store. */
  explain(error: unknown): string {
    const lastWords = this.#transport instanceof GroupTransport ? this.#transport.lastWords : undefined;
    return redact(lastWords ? `${messageOf(error)} (${lastWords})` : messageOf(error), this.#server);
  }

  /** HTTP has no connection whose end says that the server is gone, so any error is followed by a health check. */
  async #probe(): Promise<void> {
    if (this.#isProbing || !this.#client.getServerCapabilities()) return;
    this.#isProbing = true;
    try {
      await (this.#isModern ? this.#client.discover() : this.#client.ping());
    } catch (error) {
      if (!(error instanceof ProtocolError)) this.#events.onLost();
    } finally {
      this.#isProbing = false;
    }
  }
}
