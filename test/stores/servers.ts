// Redis servers, and a proxy in front of them, that end with the test.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { onTestFinished, vi } from 'vitest';
import { freePort, redisServer, startRedis } from '../support/redis.ts';
import { scratch } from '../support/scratch.ts';

export const HOST = '127.0.0.1';
export const PATIENCE = { timeout: 30_000 };

export type Server = Awaited<ReturnType<typeof serve>>;

function adminOf(port: number) {
  const admin = new Redis({
    host: HOST,
    port,
    lazyConnect: true,
    enableReadyCheck: false,
    maxRetriesPerRequest: null,
  });
  onTestFinished(() => admin.disconnect());
  return admin.on('error', () => {});
}

export async function serve(...settings: string[]) {
  const server = await startRedis(['--repl-diskless-sync-delay', '0', ...settings]);
  onTestFinished(() => server.stop());
  return { ...server, admin: adminOf(server.port) };
}

export async function replicaOf(primary: Server) {
  const replica = await serve('--replicaof', HOST, String(primary.port));
  const isLinked = async () => (await replica.admin.info('replication')).includes('master_link_status:up');
  await vi.waitUntil(isLinked, PATIENCE);
  return {
    ...replica,
    /** It stays up and falls behind, since it cannot log in to its primary. */
    async cutOff() {
      await replica.admin.config('SET', 'masterauth', 'unknown');
      await replica.admin.call('CLIENT', 'KILL', 'TYPE', 'master');
    },
    async rejoin() {
      await replica.admin.config('SET', 'masterauth', '');
      await vi.waitUntil(isLinked, PATIENCE);
    },
  };
}

/** Resolves once it knows a replica of the primary, which it calls "main". It fails over only when told to. */
export async function sentinelOf(primary: Server) {
  const port = await freePort();
  const folder = scratch();
  const config = join(folder, 'sentinel.conf');
  const monitor = [`monitor main ${HOST} ${primary.port} 1`, 'down-after-milliseconds main 600000'];
  writeFileSync(
    config,
    [`port ${port}`, `bind ${HOST}`, ...monitor.map((line) => `sentinel ${line}`)].join('\n'),
  );
  const child = spawn(redisServer!, [config, '--sentinel', '--dir', folder], { stdio: 'ignore' });
  const exit = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exit;
  });
  const admin = adminOf(port);
  await vi.waitUntil(
    async () => String(await admin.call('SENTINEL', 'REPLICAS', 'main')).includes('link-status,ok'),
    PATIENCE,
  );
  return { port, failOver: () => vi.waitFor(() => admin.call('SENTINEL', 'FAILOVER', 'main'), PATIENCE) };
}

/** One address for whichever server is the primary, as a DNS name or a load balancer gives. */
export async function proxyTo(first: Server) {
  let target = first;
  const sockets: Socket[] = [];
  const proxy = createServer((near) => {
    const far = connect(target.port, HOST);
    near.pipe(far).pipe(near);
    sockets.push(...[near, far].map((socket) => socket.on('error', () => {})));
  });
  await once(proxy.listen(0, HOST), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    proxy.close();
  });
  return {
    url: `redis://${HOST}:${(proxy.address() as AddressInfo).port}`,
    /** Open connections stay where they are. */
    pointAt: (server: Server) => void (target = server),
    /** Open connections stay open, and carry nothing more. */
    silence: () => sockets.forEach((socket) => socket.unpipe()),
  };
}
