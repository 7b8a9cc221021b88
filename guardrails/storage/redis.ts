import { DetentError } from '../errors.ts';
import { warnOfUnknownOptions } from '../options.ts';
import type { Storage } from './storage.ts';

/** The part of an ioredis client that is used. */
export interface RedisClient {
  get(key: string): Promise<string | null>;
  eval(script: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
}

// An absent key reads as false, and so does an ARGV[2] that was not sent.
const COMPARE_AND_SET = `
if redis.call('GET', KEYS[1]) ~= (ARGV[2] or false) then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
return 1`;

/**
 * Storage in Redis. Each `prefix` has its own budget and shadow switch. The client stays yours to close.
 *
 * @example
 * const storage = new RedisStorage(new Redis(process.env.REDIS_URL), { prefix: 'ops:' });
 */
export class RedisStorage implements Storage {
  readonly #client: RedisClient;
  readonly #prefix: string;

  constructor(client: RedisClient, options: { prefix?: string } = {}) {
    if (typeof client?.eval !== 'function') {
      throw new DetentError('invalid_input', 'RedisStorage takes an ioredis client, such as new Redis(url).');
    }
    warnOfUnknownOptions('RedisStorage', options, ['prefix']);
    this.#client = client;
    this.#prefix = options.prefix ?? '';
  }

  get(key: string): Promise<string | null> {
    return this.#client.get(this.#prefix + key);
  }

  async compareAndSet(key: string, expected: string | null, next: string): Promise<boolean> {
    const values = typeof expected === 'string' ? [next, expected] : [next];
    return Number(await this.#client.eval(COMPARE_AND_SET, 1, this.#prefix + key, ...values)) === 1;
  }
}
