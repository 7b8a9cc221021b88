import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import { DetentError, messageOf } from '../../../guardrails/errors.ts';

export type Client = Redis | Cluster;

const OPTIONS = {
  keyPrefix: '',
  lazyConnect: true,
  enableAutoPipelining: false,
  replyMapping: 'legacy',
  // A command fails soon when Redis is away, so that a caller hears of it. The worker retries its own.
  connectTimeout: 5000,
  commandTimeout: 5000,
  maxRetriesPerRequest: 3,
  retryStrategy: (times) => Math.min(times * 50, 500),
  // Neither a silent server nor a demoted primary closes its sockets, and a new one may reach its successor.
  socketTimeout: 5000,
  reconnectOnError: ({ message }) => /^(READONLY|UNBLOCKED)/.test(message),
} satisfies RedisOptions;

/** By the first word of Redis's error. */
const REMEDIES: Record<string, string> = {
  OOM: 'Delete sessions, or raise maxmemory.',
  MISCONF: "Check that Redis's disk has room, and can be written.",
  READONLY: 'Check that the address leads to the primary.',
  NOPERM: "Check the user's ACL rules.",
};

export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** The name of the command that Redis refused with this error. */
function refusedCommand(error: unknown): unknown {
  const command: unknown = error instanceof Error && Reflect.get(error, 'command');
  return command instanceof Object && Reflect.get(command, 'name');
}

/** ioredis only reports a refused SELECT, and would go on in database 0. Other errors reach a command's sender. */
function guarded(client: Client): Client {
  return client.on('error', (error) => {
    if (refusedCommand(error) === 'select') client.disconnect(true);
  });
}

/** Another connection to the same place. */
export function copyOf(client: Client, options: RedisOptions): Client {
  if (!isCluster(client)) return guarded(client.duplicate(options));
  const { commandTimeout, socketTimeout = OPTIONS.socketTimeout } = options;
  const { keyPrefix, replyMapping, lazyConnect } = OPTIONS;
  const redisOptions = { keyPrefix, replyMapping, commandTimeout, socketTimeout };
  return guarded(client.duplicate([], { keyPrefix, lazyConnect, scaleReads: 'master', redisOptions }));
}

/** Where the client connects, without its password. */
export function addressOf(client: Client): string {
  if (isCluster(client)) return 'the Redis Cluster';
  const { host, port, path, sentinels, name } = client.options;
  return sentinels ? `the Redis master "${name}"` : `Redis at ${path ?? `${host}:${port}`}`;
}

/** It keeps no `cause`: an ioredis error holds the command's arguments, which can be a password. */
export function unavailable(client: Client, error: unknown): DetentError {
  if (error instanceof DetentError) return error;
  const isLost = error instanceof Error && error.name === 'MaxRetriesPerRequestError';
  const reason = isLost ? 'the connection is lost' : messageOf(error).replace(/\.?( script: .*)?$/, '');
  const remedy =
    refusedCommand(error) === 'select'
      ? 'Check the number of the database.'
      : (REMEDIES[reason.split(' ', 1).join()] ?? 'Check that it is running, and the address and password.');
  return new DetentError('store_unavailable', `Cannot use ${addressOf(client)}: ${reason}. ${remedy}`);
}

export async function connect(source: string | Client, overrides?: RedisOptions): Promise<Client> {
  const options = { ...OPTIONS, ...overrides };
  const client = typeof source === 'string' ? guarded(new Redis(source, options)) : copyOf(source, options);
  // `connect` only says that the connection closed. The event says why.
  let cause: unknown;
  client.on('error', (error) => (cause ??= error));
  try {
    await client.connect();
    if (refusedCommand(cause) === 'select') throw cause;
    return client;
  } catch (error) {
    client.disconnect();
    // ioredis asks INFO whether the server has loaded its data, and a managed server may not have the command.
    if (refusedCommand(cause) === 'info' && !overrides) return connect(source, { enableReadyCheck: false });
    throw unavailable(client, cause ?? error);
  }
}
