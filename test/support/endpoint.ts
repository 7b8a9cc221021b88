import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';

export interface ChatMessage {
  role: string;
  content: string | null;
  reasoning_content?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

export interface ChatTool {
  type: 'function';
  function: { name: string; description?: string; parameters: Record<string, unknown> };
}

export interface EndpointRequest {
  messages: ChatMessage[];
  tools: ChatTool[];
  body: Record<string, unknown>;
  /** The number of assistant messages in the request. */
  turn: number;
  path: string;
  headers: IncomingHttpHeaders;
  /** Settles when the response has ended or the client has hung up. */
  closed: Promise<unknown>;
}

export interface StreamedReply {
  text?: string;
  reasoning?: string;
  /** A string input is sent raw. An id of null is left out. */
  calls?: { tool: string; input: unknown; id?: string | null }[];
  /** The finish reason; null ends the stream with none. */
  finish?: string | null;
  /** null reports none. */
  usage?: { prompt_tokens: number; completion_tokens: number } | null;
  /** Sends the content, then keeps the stream open and silent. */
  hang?: boolean;
}

export type Reply =
  | string
  | StreamedReply
  | { status: number; body: unknown; headers?: Record<string, string> }
  /** `chunks` holds the sizes of the writes in bytes, and is repeated until all is sent. */
  | { raw: string | Uint8Array; chunks?: number[] };

export type Endpoint = Awaited<ReturnType<typeof startEndpoint>>;

const legalName = /^[\w-]{1,64}$/;
const eventStream = { 'content-type': 'text/event-stream' };

function isJsonObject(text: string) {
  try {
    const value = JSON.parse(text);
    return typeof value === 'object' && value !== null && !Array.isArray(value);
  } catch {
    return false;
  }
}

/** Why a strict provider would refuse this request, if it would. */
function findFault({ messages, tools }: EndpointRequest) {
  const names = tools.map((tool) => tool.function.name);
  const illegal = names.find((name) => !legalName.test(name));
  if (illegal !== undefined) return `The tool name "${illegal}" is illegal.`;
  if (new Set(names).size < names.length) return 'Two tools have the same name.';
  const unanswered = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const where = `messages[${index}]`;
    if (message.role === 'tool') {
      if (!unanswered.delete(message.tool_call_id ?? '')) return `${where} answers no open call.`;
      continue;
    }
    if (unanswered.size > 0) return `A call before ${where} has no result.`;
    for (const { id, function: call } of message.tool_calls ?? []) {
      if (!id || unanswered.has(id)) return `${where} has a call whose id is missing or repeated.`;
      if (!legalName.test(call.name)) return `${where} calls the illegal name "${call.name}".`;
      if (!isJsonObject(call.arguments)) return `${where} has arguments that are not a JSON object.`;
      unanswered.add(id);
    }
  }
  return unanswered.size > 0 ? 'The last call has no result.' : undefined;
}

/** Splits between code points, so that every field is streamed in more than one delta. */
function halves(text: string) {
  const characters = Array.from(text);
  const middle = Math.ceil(characters.length / 2);
  return [characters.slice(0, middle).join(''), characters.slice(middle).join('')].filter(Boolean);
}

/** A body of server-sent events, one for each value. */
export function sse(...events: unknown[]) {
  return events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
}

function chatStream({ text = '', reasoning = '', calls = [], ...ending }: StreamedReply, turn: number) {
  const deltas: object[] = [
    { role: 'assistant' },
    ...halves(reasoning).map((piece) => ({ reasoning_content: piece })),
    ...halves(text).map((content) => ({ content })),
  ];
  for (const [index, { tool, input, id = `call_${turn}_${index}` }] of calls.entries()) {
    const start = { index, id: id ?? undefined, type: 'function', function: { name: tool, arguments: '' } };
    deltas.push({ tool_calls: [start] });
    for (const piece of halves(typeof input === 'string' ? input : JSON.stringify(input ?? {}))) {
      deltas.push({ tool_calls: [{ index, function: { arguments: piece } }] });
    }
  }
  const content = sse(...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })));
  const { finish = calls.length > 0 ? 'tool_calls' : 'stop', hang } = ending;
  if (hang || finish === null) return content;
  const { usage = { prompt_tokens: 10, completion_tokens: 5 } } = ending;
  const end = sse({ choices: [{ index: 0, delta: {}, finish_reason: finish }] }, { choices: [], usage });
  return `${content}${end}data: [DONE]\n\n`;
}

async function writeInChunks(response: ServerResponse, bytes: Buffer, sizes: number[]) {
  for (let offset = 0, count = 0; offset < bytes.length && !response.destroyed; count++) {
    const size = Math.max(1, sizes[count % sizes.length] ?? bytes.length);
    response.write(bytes.subarray(offset, offset + size));
    offset += size;
    await nextTurn();
  }
}

async function send(response: ServerResponse, reply: Reply, turn: number): Promise<unknown> {
  if (typeof reply === 'string') return send(response, { text: reply }, turn);
  if ('status' in reply) {
    response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
    return response.end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body));
  }
  response.writeHead(200, eventStream);
  if ('raw' in reply) {
    await writeInChunks(response, Buffer.from(reply.raw), reply.chunks ?? []);
    return response.end();
  }
  return reply.hang ? response.write(chatStream(reply, turn)) : response.end(chatStream(reply, turn));
}

/**
 * A strict OpenAI-style chat endpoint on loopback; `url` is the base URL. `requests` holds those that it
 * accepted, and `refusals` the reason for each 400. A throw from `respond` is a refusal too, so that a broken
 * test fails at once. Requests to other paths are not checked, which lets `raw` replies serve any provider.
 */
export async function startEndpoint(respond: (request: EndpointRequest) => Reply | Promise<Reply>) {
  const requests: EndpointRequest[] = [];
  const refusals: string[] = [];

  const server = createServer((incoming, response) => {
    const closed = new Promise((resolve) => response.once('close', resolve));

    async function serve() {
      // A client that is killed while it sends has made no request.
      const sent = await readText(incoming).catch(() => undefined);
      if (sent === undefined) return;
      const body = JSON.parse(sent);
      const { messages = [], tools = [] } = body;
      const turn = messages.filter((message: ChatMessage) => message.role === 'assistant').length;
      const request = {
        messages,
        tools,
        body,
        turn,
        path: incoming.url ?? '',
        headers: incoming.headers,
        closed,
      };
      const fault = request.path.endsWith('/chat/completions') && findFault(request);
      if (fault) throw new Error(fault);
      requests.push(request);
      await send(response, await respond(request), turn);
    }

    serve().catch((error: Error) => {
      refusals.push(error.message);
      if (response.headersSent) return response.destroy();
      const body = { error: { type: 'invalid_request_error', message: error.message } };
      return send(response, { status: 400, body }, 0);
    });
  });
  // An idle connection that the server drops just as the client reuses it would show as a retry.
  server.keepAliveTimeout = 0;
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');

  async function close() {
    const stopped = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await stopped;
  }

  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, requests, refusals, close };
}
