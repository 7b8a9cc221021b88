import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** What every worker's model asks before it replies. It answers 429 while it has `atOnce` calls in flight. */
export async function startProvider(atOnce: number) {
  let inFlight = 0;
  const server = createServer((_request, response) => {
    if (inFlight >= atOnce) {
      provider.refusals++;
      return void response.writeHead(429).end();
    }
    inFlight++;
    setTimeout(() => (inFlight--, response.end()), randomInt(30));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const provider = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    refusals: 0,
    stop: () => server.close().closeAllConnections(),
  };
  return provider;
}
