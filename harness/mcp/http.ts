import {
  isJSONRPCRequest,
  isJSONRPCResponse,
  type JSONRPCMessage,
  type RequestId,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type TransportSendOptions,
} from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf } from '../../guardrails/errors.ts';
import { within } from '../tools/within.ts';
import { fetchFor, isAuthFailure } from './oauth.ts';
import type { HttpServer } from './settings.ts';
import { SessionGone, Undelivered } from './undelivered.ts';

const GOODBYE_MS = 1000;
const SHOWN_BODY_CHARS = 500;
/** Statuses that are given before a request is looked into. */
const REFUSALS = [401, 403, 404, 405, 406, 413, 415, 429];
/** Failures that come before a connection exists. */
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
/** The client itself watches these requests of revision 2026-07-28, and reads their HTTP errors. */
const SELF_SUPERVISED = ['server/discover', 'subscriptions/listen'];
const fetchFailure = z.object({ cause: z.object({ code: z.string().optional(), message: z.string() }) });

/** Streamable HTTP, where a failed request says whether it was delivered and none is left hanging. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #unanswered = new Map<RequestId | undefined, () => void>();

  constructor(server: HttpServer) {
    const { url, headers, authProvider } = server;
    super(new URL(url), { requestInit: { headers }, authProvider, fetch: fetchFor(server) });
    // The client calls this handler as well as its own.
    this.onmessage = (message) => {
      if (isJSONRPCResponse(message)) this.#unanswered.get(message.id)?.();
    };
  }

  /** Lasts until a request is answered: a rejection from here is the only way to fail one whose stream broke. */
  override async send(
    message: JSONRPCMessage | JSONRPCMessage[],
    options?: TransportSendOptions,
  ): Promise<void> {
    if (!isJSONRPCRequest(message) || SELF_SUPERVISED.includes(message.method))
      return super.send(message, options);
    try {
      await new Promise<void>((resolve, reject) => {
        this.#unanswered.set(message.id, resolve);
        options?.requestSignal?.addEventListener('abort', () => resolve());
        const onRequestStreamEnd = (): void => reject(new Error('the stream ended before the reply'));
        super.send(message, { ...options, onRequestStreamEnd }).catch(reject);
      });
    } catch (error) {
      throw error instanceof SdkHttpError
        ? classifyStatus(error.status, error, this.sessionId !== undefined)
        : classifyFetchError(error);
    } finally {
      this.#unanswered.delete(message.id);
    }
  }

  override async close(): Promise<void> {
    // A courtesy, which a server that is down cannot take.
    await within(GOODBYE_MS, () => this.terminateSession()).catch(() => {});
    await super.close();
  }
}

/** Tells a request that was refused before any tool saw it from one whose outcome is unknown. */
export function classifyStatus(status: number, cause: unknown, hasSession: boolean): Error {
  const reason = `HTTP ${status} (${messageOf(cause).slice(0, SHOWN_BODY_CHARS)})`;
  // The protocol says 404 for a forgotten session; many servers say 400.
  const isForgotten = status === 404 || (status === 400 && /session|not initialized/i.test(messageOf(cause)));
  if (isForgotten && hasSession) return new SessionGone(reason, { cause });
  return new (REFUSALS.includes(status) ? Undelivered : Error)(reason, { cause });
}

export function classifyFetchError(error: unknown): unknown {
  if (isAuthFailure(error))
    return new Undelivered(`it is not authorized (${error.message})`, { cause: error });
  const cause = fetchFailure.safeParse(error).data?.cause;
  if (!cause) return error;
  const reason = cause.message || cause.code;
  return NO_CONNECTION.test(cause.code ?? '') ? new SessionGone(reason) : new Error(reason);
}
