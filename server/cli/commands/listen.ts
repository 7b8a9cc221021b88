import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { codeOf, misuse, reasonOf } from '../misuse.ts';

type Fetch = Parameters<typeof getRequestListener>[0];

export interface Listener {
  url: string;
  isLoopback: boolean;
  server: Server;
  /** Requests that came before this have been held. */
  serveWith(fetch: Fetch): void;
}

const BACKLOG = 4096;
const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop what holds it, or pass another --port (0 takes any free one)',
  EACCES: 'this user may not open that port. Pass a --port above 1023',
  EADDRNOTAVAIL: "that is not one of this machine's addresses. Pass another --host",
};

/** Takes the port before anything else starts, so that a port in use leaves no trace and takes no lease. */
export async function listen(host: string, port: number): Promise<Listener> {
  const { promise: ready, resolve: serveWith } = Promise.withResolvers<Fetch>();
  const handle = getRequestListener(async (request, env) => (await ready)(request, env));
  const server = createServer((request, response) => void handle(request, response));
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const remedy = REMEDIES[String(codeOf(error))] ?? `${reasonOf(error)}. Check --host and --port`;
    throw misuse(`Cannot listen on ${host}:${port}: ${remedy}.`);
  }
  const bound = server.address();
  const { address, port: taken } = typeof bound === 'object' && bound ? bound : { address: host, port };
  const reachable = address === '0.0.0.0' || address === '::' ? '127.0.0.1' : address;
  const url = `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${taken}`;
  return { url, isLoopback: address.startsWith('127.') || address === '::1', server, serveWith };
}
