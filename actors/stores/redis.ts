import { DetentError } from '../../guardrails/errors.ts';
import { type Client, openClient } from './redis/client.ts';
import { RedisConnection } from './redis/connection.ts';
import type { Store } from './store.ts';

export interface RedisStoreOptions {
  /** Keeps deployments apart on one server. In a Cluster, each namespace lives on one shard. */
  namespace?: string;
}

/**
 * The store for many machines. It needs Redis 7.0 or later, and no modules. A client of your own
 * (ioredis: single, Sentinel or Cluster) is only copied, and stays yours to close.
 *
 * @example
 * const runtime = await createRuntime({ agents, store: redisStore('redis://127.0.0.1:6379') });
 */
export function redisStore(
  urlOrClient: string | Client,
  { namespace = 'default' }: RedisStoreOptions = {},
): Store {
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
  return {
    kind: 'redis',
    async connect({ logger }) {
      const { client, prefix } = await openClient(urlOrClient, namespace, logger);
      return new RedisConnection(client, prefix, logger);
    },
  };
}
