import { createRequire } from 'node:module';
import { Client, ProtocolError, type Transport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf } from '../../guardrails/errors.ts';
import { within } from '../tools/within.ts';
import { HttpTransport } from './http.ts';
import { FOREVER_MS, type McpServer, redact } from './settings.ts';
import { GroupTransport, stdioTransport } from './stdio.ts';
import { SessionGone } from './undelivered.ts';

const { version } = z
  .object({ version: z.string() })
  .parse(createRequire(import.meta.url)('detent/package.json'));

/** Tools are read one by one later, so that a malformed one does not spoil its page. */
const toolPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
const MOST_PAGES = 10_000;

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
  readonly #client = new Client({ name: 'detent', version });
  readonly #calls = new Set<Promise<unknown>>();
  #isProbing = false;

  constructor(server: McpServer, events: SessionEvents) {
    this.#server = server;
    this.#events = events;
    this.#transport = 'url' in server ? new HttpTransport(server) : stdioTransport(server);
    this.#transport.onerror = () => void this.#probe();
    this.#client.onclose = events.onLost;
    this.#client.setNotificationHandler('notifications/tools/list_changed', events.onToolsChanged);
  }

  open(signal: AbortSignal): Promise<void> {
    return this.#client.connect(this.#transport, { signal, timeout: FOREVER_MS });
  }

  /** The client's own paging stops in silence at a stuck cursor, which would hide the missing tools. */
  async listTools(signal: AbortSignal): Promise<unknown[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const pages: unknown[][] = [];
    const seen = new Set<string>();
    for (let params = {}; pages.length < MOST_PAGES;) {
      const page = await this.#client.request({ method: 'tools/list', params }, toolPage, { signal });
      pages.push(page.tools);
      const cursor = page.nextCursor;
      if (!cursor) return pages.flat();
      if (seen.has(cursor)) throw new Error('its list of tools never ends: it repeats a cursor');
      seen.add(cursor);
      params = { cursor };
    }
    throw new Error(`its list of tools never ends: it has over ${MOST_PAGES} pages`);
  }

  /** Sends a call, once. Aborting `signal` tells the server; nothing else limits its time. */
  async call(name: string, input: unknown, signal: AbortSignal): Promise<unknown> {
    if (!this.#client.transport) throw new SessionGone('the connection is closed');
    const request = { method: 'tools/call', params: { name, arguments: input } };
    const reply = this.#client.request(request, z.unknown(), { signal, timeout: FOREVER_MS });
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

  /** HTTP has no connection whose end says that the server is gone, so after any trouble we ask. */
  async #probe(): Promise<void> {
    if (this.#isProbing || !this.#client.getServerCapabilities()) return;
    this.#isProbing = true;
    try {
      await this.#client.ping();
    } catch (error) {
      if (!(error instanceof ProtocolError)) this.#events.onLost();
    } finally {
      this.#isProbing = false;
    }
  }
}
