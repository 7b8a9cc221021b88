import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import { DetentError, messageOf } from '../../../guardrails/errors.ts';
import type { Logger } from '../../../harness/agent/logger.ts';
import { FORMAT, refuseNewer } from '../format.ts';
import { SCRIPTS } from './scripts.ts';

export type Client = Redis | Cluster;

export type ScriptedClient = Client & {
  [Name in keyof typeof SCRIPTS as Name | `${Name}Buffer`]: (
    prefix: string,
    ...args: (string | number | Buffer)[]
  ) => Promise<unknown>;
};

/** A command fails soon when Redis is away, so that a caller hears of it. The host retries its own. */
const IMPATIENT = {
  keyPrefix: '',
  lazyConnect: true,
  connectTimeout: 5000,
  commandTimeout: 5000,
  maxRetriesPerRequest: 3,
  retryStrategy: (times) => Math.min(times * 50, 500),
} satisfies RedisOptions;

function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** Another connection to the same place. Its errors reach whoever sends a command. */
export function copyOf(client: Client, options: RedisOptions): Client {
  const copy = isCluster(client)
    ? client.duplicate([], {
        keyPrefix: '',
        lazyConnect: options.lazyConnect,
        scaleReads: 'master',
        redisOptions: {
          ...client.options.redisOptions,
          keyPrefix: '',
          commandTimeout: options.commandTimeout,
        },
      })
    : client.duplicate(options);
  return copy.on('error', () => {});
}

/** Where the client connects, without its password. */
function addressOf(client: Client): string {
  if (isCluster(client)) return 'the Redis Cluster';
  const { host, port, path, sentinels, name } = client.options;
  return sentinels ? `the Redis master "${name}"` : `Redis at ${path ?? `${host}:${port}`}`;
}

/** It keeps no `cause`: an ioredis error holds the command's arguments, which can be a password. */
export function unavailable(client: Client, error: unknown): DetentError {
  const reason =
    error instanceof Error && error.name === 'MaxRetriesPerRequestError'
      ? 'the connection is lost'
      : messageOf(error);
  return new DetentError(
    'store_unavailable',
    `Cannot use ${addressOf(client)}: ${reason.replace(/\.$/, '')}. ` +
      'Check that it is running, and the address and password.',
  );
}

export async function openClient(
  source: string | Client,
  namespace: string,
  logger: Logger,
): Promise<{ client: ScriptedClient; prefix: string }> {
  const options = { ...IMPATIENT, enableAutoPipelining: false };
  const client = typeof source === 'string' ? new Redis(source, options) : copyOf(source, options);
  const prefix = `${typeof source === 'string' ? '' : (source.options.keyPrefix ?? '')}detent:{${namespace}}:`;
  for (const [name, lua] of Object.entries(SCRIPTS)) client.defineCommand(name, { numberOfKeys: 1, lua });

  // `connect` only says that the connection closed. The event says why.
  let cause: unknown;
  client.on('error', (error) => (cause ??= error));
  try {
    await client.connect();
    await checkServer(client, logger);
    const format = await (client as ScriptedClient).detentUpgrade(prefix, FORMAT);
    refuseNewer(Number(format), `The Redis namespace "${namespace}"`);
  } catch (error) {
    client.disconnect();
    throw error instanceof DetentError ? error : unavailable(client, cause ?? error);
  }
  return { client: client as ScriptedClient, prefix };
}

async function checkServer(client: Client, logger: Logger): Promise<void> {
  // A managed server may forbid either question.
  const info = await client.info().catch(() => '');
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
