import { DetentError, messageOf } from '../../../guardrails/errors.ts';
import type { Logger } from '../../../harness/agent/logger.ts';
import { FORMAT, refuseNewer, refuseOlder } from '../format.ts';
import type { ConnectOptions } from '../store.ts';
import { addressOf, type Client, connect, isCluster } from './client.ts';
import { Namespace } from './namespace.ts';

/** Connects, brings the namespace to the present format, and logs what the server's settings put at risk. */
export async function openNamespace(
  source: string | Client,
  name: string,
  { logger, keepsFormat }: Pick<ConnectOptions, 'logger' | 'keepsFormat'>,
): Promise<Namespace> {
  const client = await connect(source);
  const ownPrefix = typeof source === 'string' ? '' : (source.options.keyPrefix ?? '');
  const namespace = new Namespace(client, `${ownPrefix}detent:{${name}}:`);
  try {
    await checkServer(client, logger);
    // Read first, so that a server that refuses writes can still be opened, to look at it and clean it up.
    let format = Number(await namespace.reply(client.get(`${namespace.prefix}format`)));
    if (keepsFormat) refuseOlder(format, `The Redis namespace "${name}"`);
    else if (format < FORMAT) format = await namespace.run<number>('detentUpgrade', FORMAT);
    refuseNewer(format, `The Redis namespace "${name}"`);
  } catch (error) {
    client.disconnect();
    throw error;
  }
  await namespace.run('detentProbe').catch((error: unknown) => {
    logger.warn(
      { error: messageOf(error) },
      'Redis refuses writes, so no run can advance until it takes them.',
    );
  });
  return namespace;
}

async function checkServer(client: Client, logger: Logger): Promise<void> {
  // A managed server may forbid either question.
  const info = await client.info().catch(() => '');
  // Otherwise ioredis would print a warning for each further connection.
  if (info === '' && !isCluster(client)) client.options.enableReadyCheck = false;
  const fsync = await client.config('GET', 'appendfsync').catch(() => []);
  const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];

  const version = field('redis_version');
  if (version && Number.parseInt(version) < 7) {
    throw new DetentError(
      'store_unavailable',
      `${addressOf(client)} is version ${version}. Detent needs 7.0 or later.`,
    );
  }
  const eviction = field('maxmemory_policy') ?? 'noeviction';
  if (eviction !== 'noeviction') {
    logger.warn({ eviction }, 'Redis may evict stored runs. Set maxmemory-policy noeviction.');
  }
  if (field('aof_enabled') === '0') {
    logger.warn(
      {},
      'Redis persistence is off, so its restart loses runs and can repeat a write. ' +
        'Set appendonly yes and appendfsync always.',
    );
  } else if (/everysec|"no"/.test(JSON.stringify(fsync))) {
    logger.info({}, "A power cut on Redis's machine can lose the newest commits. Set appendfsync always.");
  }
}
