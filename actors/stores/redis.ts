import { DetentError } from '../../guardrails/errors.ts';
import { warnOfUnknownOptions } from '../../guardrails/options.ts';
import type { Client } from './redis/client.ts';
import { RedisConnection } from './redis/connection.ts';
import { openNamespace } from './redis/open.ts';
import type { Store } from './store.ts';

export interface RedisStoreOptions {
  /** Keeps deployments apart on one server. In a Cluster, each namespace lives on one shard. */
  namespace?: string;
  /**
   * How many replicas must have an intent to write, or a caller's command, before it counts. While fewer
   * answer, commands fail with `store_unavailable` and no write starts. 0 by default.
   */
  replicas?: number;
}

/**
 * The store for many machines. It needs Redis 7.0 or later, and no modules. A client of your own
 * (ioredis: single, Sentinel or Cluster) is only copied, and stays yours to close.
 *
 * @example
 * const runtime = await createRuntime({ agents, store: redisStore('redis://127.0.0.1:6379') });
 */
export function redisStore(urlOrClient: string | Client, options: RedisStoreOptions = {}): Store {
  const { namespace = 'default', replicas = 0 } = options;
  warnOfUnknownOptions('redisStore', options, ['namespace', 'replicas']);
  const isUsable =
    typeof urlOrClient === 'string'
      ? /^rediss?:\/\//.test(urlOrClient) && URL.canParse(urlOrClient)
      : typeof urlOrClient?.defineCommand === 'function';
  if (!isUsable) {
    throw new DetentError(
      'invalid_input',
      'redisStore needs a redis:// or rediss:// URL, or an ioredis client.',
    );
  }
  if (!/^[\w.:-]{1,100}$/.test(namespace)) {
    throw new DetentError(
      'invalid_input',
      'A namespace is 1 to 100 letters, digits, dots, colons, dashes or underscores.',
    );
  }
  // ioredis would take any other path for database 0.
  if (typeof urlOrClient === 'string' && !/^\/?(\d|$)/.test(new URL(urlOrClient).pathname)) {
    throw new DetentError(
      'invalid_input',
      'The path of a Redis URL is the number of a database, such as /1.',
    );
  }
  if (!Number.isSafeInteger(replicas) || replicas < 0) {
    throw new DetentError('invalid_input', '`replicas` is a whole number, 0 or more.');
  }
  return {
    kind: 'redis',
    async connect({ logger, keepsFormat }) {
      return new RedisConnection(
        await openNamespace(urlOrClient, namespace, { logger, keepsFormat }),
        replicas,
        logger,
      );
    },
  };
}
