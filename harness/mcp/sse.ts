import { type JSONRPCMessage, SSEClientTransport, SseError } from '@modelcontextprotocol/client';
import { messageOf } from '../../guardrails/errors.ts';
import { classifyFetchError, classifyStatus } from './http.ts';
import { fetchFor } from './oauth.ts';
import type { HttpServer } from './settings.ts';

/** HTTP+SSE, the transport of revision 2024-11-05. A session lasts as long as its event stream. */
export class SseTransport extends SSEClientTransport {
  constructor(server: HttpServer) {
    const { url, headers, authProvider } = server;
    super(new URL(url), { requestInit: { headers }, authProvider, fetch: fetchFor(server) });
    // Left open, the stream would reconnect to a new session, on which no pending reply can come.
    this.onerror = (error) => {
      if (error instanceof SseError) void this.close();
    };
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    try {
      await super.send(message);
    } catch (error) {
      // This transport gives the status only in its message.
      const status = /^Error POSTing to endpoint \(HTTP (\d+)\)/.exec(messageOf(error))?.[1];
      throw status ? classifyStatus(Number(status), error, true) : classifyFetchError(error);
    }
  }
}
