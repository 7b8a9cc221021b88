import { isDeepStrictEqual } from 'node:util';
import { ProtocolError } from '@modelcontextprotocol/client';
import { messageOf, ToolError } from '../../guardrails/errors.ts';
import type { PluginContext } from '../plugins/plugin.ts';
import { withRawIntegers } from '../schemas/native.ts';
import { ConnectionLost, type ToolContext } from '../tools/tool.ts';
import { within } from '../tools/within.ts';
import { describeTool, disabledReason, type Listing, listing } from './listing.ts';
import { readResult } from './result.ts';
import { type Handshake, handshakesFor, isWrongHandshake, Session } from './session.ts';
import { FOREVER_MS, type McpSettings, redact } from './settings.ts';
import { SessionGone, Undelivered } from './undelivered.ts';

const RECONNECT_MS = 60_000;
const RETRY = { firstMs: 250, longestMs: 30_000 };
const INSTRUCTION_CHARS = 10_000;
const HANDSHAKE_NAMES: Record<Handshake, string> = {
  initialize: 'streamable HTTP',
  discover: 'revision 2026-07-28',
  sse: 'HTTP+SSE',
};

/** Keeps one server's tools registered and callable, through any number of sessions. */
export class Link {
  readonly #settings: McpSettings;
  readonly #plugin: PluginContext;
  readonly #label: string;
  readonly #tools = new Map<string, { listed: Listing; remove: () => void }>();
  /** The current session, and lost ones that still wait for a reply. */
  readonly #sessions = new Set<Session>();
  #instructions: { text: string; remove: () => void } | undefined;
  #current: Session | undefined;
  #connecting: Promise<Session> | undefined;
  #refresh: 'idle' | 'running' | 'due' = 'idle';
  #retry: { timer?: NodeJS.Timeout; delayMs: number; at: number } = { delayMs: 0, at: -Infinity };

  constructor(settings: McpSettings, plugin: PluginContext) {
    this.#settings = settings;
    this.#plugin = plugin;
    this.#label = `MCP server "${settings.name}"`;
  }

  /** The first connection, which only the time for a plugin's set-up limits. */
  async start(): Promise<void> {
    const { signal, logger } = this.#plugin;
    try {
      await this.#connect(FOREVER_MS);
    } catch (error) {
      // The host has stopped listening, and the server's stderr may say what it was waiting for.
      const fields = { plugin: this.#settings.name, detail: messageOf(error) };
      if (signal.aborted) logger.warn(fields, 'An MCP server was stopped before it was ready');
      throw error;
    }
  }

  /** The current session, or a new one with its tools registered. */
  async #connect(limitMs = RECONNECT_MS): Promise<Session> {
    if (this.#current) return this.#current;
    this.#connecting ??= this.#open(limitMs).finally(() => (this.#connecting = undefined));
    return this.#connecting;
  }

  /** The plugin's fiber has already waited for the calls in flight. */
  async close(): Promise<void> {
    clearTimeout(this.#retry.timer);
    this.#current = undefined;
    await Promise.all([...this.#sessions].map((session) => session.close(0)));
  }

  /** Tries each handshake until the server takes one. */
  async #open(limitMs: number): Promise<Session> {
    const { signal, setDisconnected } = this.#plugin;
    const failures: string[] = [];
    for (const handshake of handshakesFor(this.#settings.server)) {
      if (signal.aborted) throw new Error(`${this.#label} was unloaded`);
      const session: Session = new Session(this.#settings.server, handshake, {
        onToolsChanged: () => void this.#refreshTools(),
        onLost: () => this.#lose(session),
      });
      this.#sessions.add(session);
      let isOpen = false;
      try {
        await within(limitMs, () => session.open(signal), signal);
        isOpen = true;
        this.#register(await within(limitMs, () => session.listTools(signal), signal));
        this.#instruct(session.instructions);
        setDisconnected(undefined);
        return (this.#current = session);
      } catch (error) {
        await this.#end(session, 0);
        failures.push(
          (failures.length > 0 ? `With ${HANDSHAKE_NAMES[handshake]}: ` : '') + session.explain(error),
        );
        if (isOpen || !isWrongHandshake(error)) break;
      }
    }
    const failure = `${this.#label} cannot be used: ${failures.join('\n')}`;
    setDisconnected(failure);
    throw new Error(failure);
  }

  /** Only a trusted server may write in the system prompt. */
  #instruct(given: string | undefined): void {
    const text = this.#settings.options.trusted
      ? given?.slice(0, INSTRUCTION_CHARS).toWellFormed()
      : undefined;
    if (text === this.#instructions?.text) return;
    this.#instructions?.remove();
    this.#instructions = text ? { text, remove: this.#plugin.addInstructions(text) } : undefined;
  }

  async #end(session: Session, graceMs: number): Promise<void> {
    await session.close(graceMs);
    this.#sessions.delete(session);
  }

  /** The tools stay registered meanwhile, so that approvals which wait on them stay good. */
  #lose(session: Session): void {
    if (this.#current !== session) return;
    this.#current = undefined;
    void this.#end(session, FOREVER_MS);
    this.#warn('The connection to an MCP server was lost', session.explain('connecting again'));
    this.#plugin.setDisconnected(session.explain(`The connection to ${this.#label} was lost`));
    this.#retryLater();
  }

  /** The delay starts over only after a quiet spell, so a server that crashes in a loop is not hammered. */
  #retryLater(): void {
    if (this.#plugin.signal.aborted) return;
    clearTimeout(this.#retry.timer);
    const at = performance.now();
    const wasQuiet = at - this.#retry.at > RETRY.longestMs + RECONNECT_MS;
    const delayMs = wasQuiet ? RETRY.firstMs : Math.min(2 * this.#retry.delayMs, RETRY.longestMs);
    const timer = setTimeout(() => void this.#connect().catch(() => this.#retryLater()), delayMs).unref();
    this.#retry = { timer, delayMs, at };
  }

  /** One listing at a time, so that an old list never lands on a newer one. */
  async #refreshTools(): Promise<void> {
    const isRunning = this.#refresh !== 'idle';
    this.#refresh = 'due';
    if (isRunning) return;
    while (this.#refresh === 'due') {
      this.#refresh = 'running';
      try {
        const session = this.#current ?? (await this.#connecting?.catch(() => undefined));
        const tools = await session?.listTools(this.#plugin.signal);
        if (tools && session === this.#current) this.#register(tools);
      } catch (error) {
        this.#warn("An MCP server's changed tools could not be read", messageOf(error));
      }
    }
    this.#refresh = 'idle';
  }

  /** Touches only the tools that changed. */
  #register(tools: unknown[]): void {
    const fresh = this.#read(tools);
    for (const [name, { listed, remove }] of this.#tools) {
      if (isDeepStrictEqual(listed, fresh.get(name))) continue;
      remove();
      this.#tools.delete(name);
    }
    for (const [name, listed] of fresh) {
      if (this.#tools.has(name)) continue;
      const { name: server, options } = this.#settings;
      const remove = this.#plugin.addTool(
        {
          ...describeTool(server, listed, options),
          execute: (input, context) => this.#execute(listed, withRawIntegers(input), context),
        },
        { disabled: disabledReason(listed, options) },
      );
      this.#tools.set(name, { listed, remove });
    }
  }

  #read(tools: unknown[]): Map<string, Listing> {
    const readable = tools.flatMap((tool) => listing.safeParse(tool).data ?? []);
    const byName = new Map(readable.map((listed) => [listed.name, listed]));
    const skipped = tools.length - byName.size;
    if (skipped > 0) {
      this.#warn('An MCP server lists tools with no name, or one name twice', `${skipped} left out`);
    }
    const { tiers = {}, disabledTools = [], enabledTools = [] } = this.#settings.options;
    for (const [option, names] of Object.entries({
      tiers: Object.keys(tiers),
      disabledTools,
      enabledTools,
    })) {
      const strays = names.filter((name) => !byName.has(name));
      if (strays.length > 0)
        this.#warn(`${option} names tools that the MCP server does not have`, strays.join(', '));
    }
    return byName;
  }

  async #execute(listed: Listing, input: unknown, context: ToolContext): Promise<unknown> {
    const { output, isError } = readResult(await this.#deliver(listed, input, context), context.attach);
    // Not a ToolError: a server may have acted before it failed.
    if (isError) throw new Error(redact(messageOf(output) || 'The tool failed.', this.#settings.server));
    return output;
  }

  /** A second try is made only when the first provably reached no tool. */
  async #deliver(listed: Listing, input: unknown, context: ToolContext, isFirstTry = true): Promise<unknown> {
    const { signal } = context;
    const session = await this.#sessionFor(listed, signal);
    try {
      return await session.call(listed, input, context);
    } catch (error) {
      if (error instanceof SessionGone) this.#lose(session);
      if (error instanceof SessionGone && isFirstTry) return this.#deliver(listed, input, context, false);
      const reason = session.explain(error);
      if (error instanceof Undelivered) {
        throw new ToolError(`${this.#label} did not take the call: ${reason}`);
      }
      signal.throwIfAborted();
      if (error instanceof ProtocolError) throw new Error(`${this.#label} answered with an error: ${reason}`);
      throw new ConnectionLost(`${this.#label} was sent the call, and no reply came: ${reason}`);
    }
  }

  /** A session in which the tool is still the one that Policy, and perhaps a person, agreed to. */
  async #sessionFor(listed: Listing, signal: AbortSignal): Promise<Session> {
    const session = await within(FOREVER_MS, () => this.#connect(), signal).catch((error: unknown) => {
      throw new ToolError(`The call was not sent. ${messageOf(error)}`);
    });
    const now = this.#tools.get(listed.name)?.listed;
    if (isDeepStrictEqual([now?.inputSchema, now?.annotations], [listed.inputSchema, listed.annotations])) {
      return session;
    }
    throw new ToolError(
      `The call was not sent. ${this.#label} has ${now ? 'changed' : 'withdrawn'} the tool.`,
    );
  }

  #warn(message: string, detail: string): void {
    const { name: plugin, server } = this.#settings;
    if (!this.#plugin.signal.aborted)
      this.#plugin.logger.warn({ plugin, detail: redact(detail, server) }, message);
  }
}
