import { redisStore } from 'detent/redis';
import { Redis } from 'ioredis';

/** The store that these variables name, for the client and for each worker. */
export function storeOf({ REDIS_URL, SENTINEL_PORT, REPLICAS }: Record<string, string | undefined>) {
  const sentinels = [{ host: '127.0.0.1', port: Number(SENTINEL_PORT) }];
  return redisStore(REDIS_URL ?? new Redis({ sentinels, name: 'main', lazyConnect: true }), {
    replicas: Number(REPLICAS),
  });
}
