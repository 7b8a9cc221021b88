import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { freePort, redisServer, startRedis } from '../support/redis.ts';

const HOST = '127.0.0.1';

function adminOf(port: number) {
  return new Redis({ host: HOST, port, enableReadyCheck: false, maxRetriesPerRequest: null }).on(
    'error',
    () => {},
  );
}

async function serverWith(common: string[]) {
  const settings = [...common];
  const server = await startRedis(settings);
  const admin = adminOf(server.port);
  return {
    ...server,
    admin,
    /** It keeps its port and its files. With no port to follow, it is a primary. */
    restartAsReplicaOf(port: number | undefined) {
      settings.splice(common.length, Infinity, ...(port ? ['--replicaof', HOST, String(port)] : []));
      return server.restart();
    },
    says: async (text: string) => (await admin.info('replication')).includes(text),
  };
}

/** A primary, its one replica, and a Sentinel that calls them "main" and fails over only when told to. */
export async function startSentinel(folder: string, settings: string[], signal: AbortSignal) {
  async function until(isSo: () => Promise<unknown>) {
    while (!signal.aborted && !(await isSo().catch(() => false))) await sleep(50);
  }
  const common = [...settings, '--repl-diskless-sync-delay', '0'];
  let [primary, replica] = [await serverWith(common), await serverWith(common)];
  const isLinked = () => replica.says('master_link_status:up');
  await replica.restartAsReplicaOf(primary.port);
  await until(isLinked);

  const port = await freePort();
  const config = join(folder, 'sentinel.conf');
  const monitor = [`monitor main ${HOST} ${primary.port} 1`, 'down-after-milliseconds main 600000'];
  writeFileSync(
    config,
    [`port ${port}`, `bind ${HOST}`, ...monitor.map((line) => `sentinel ${line}`)].join('\n'),
  );
  const child = spawn(redisServer!, [config, '--sentinel', '--dir', folder], { stdio: 'ignore' });
  const exit = once(child, 'exit');
  const sentinel = adminOf(port);
  const isPrimary = async ({ port: wanted }: typeof primary) =>
    String(await sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main')) === `${HOST},${wanted}`;
  await until(() => isPrimary(primary));

  return {
    port,
    kill: () => primary.kill(),
    async restart() {
      await primary.restartAsReplicaOf(undefined);
      await until(isLinked);
    },
    /** The replica hears nothing for `lagMs`. Then the primary dies, and comes back as its successor's replica. */
    async failOver(lagMs: number) {
      await replica.admin.config('SET', 'masterauth', 'unknown');
      await replica.admin.call('CLIENT', 'KILL', 'TYPE', 'master');
      await sleep(lagMs);
      await primary.kill();
      await until(() => sentinel.call('SENTINEL', 'FAILOVER', 'main'));
      [primary, replica] = [replica, primary];
      await until(() => isPrimary(primary));
      await primary.admin.config('SET', 'masterauth', '');
      await replica.restartAsReplicaOf(primary.port);
      await until(isLinked);
    },
    async stop() {
      for (const admin of [sentinel, primary.admin, replica.admin]) admin.disconnect();
      child.kill('SIGKILL');
      await Promise.all([exit, primary.stop(), replica.stop()]);
    },
  };
}
