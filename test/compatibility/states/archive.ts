// The files of `format-1/states/`. Each session has a whole store to itself, and each file holds one kind of thing
// for all sessions, by name, since they compress well together.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { Redis } from 'ioredis';
import { AGENT, SESSION } from './agent.ts';

export const FOLDER = join(import.meta.dirname, '../format-1/states');

type Name = 'sqlite' | 'redis' | 'seen';

const pathOf = (name: Name) => join(FOLDER, `${name}.json.br`);

export const load = (name: Name) => JSON.parse(brotliDecompressSync(readFileSync(pathOf(name))).toString());

/** Never overwrites. */
export function save(name: Name, value: unknown) {
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 10 };
  writeFileSync(pathOf(name), brotliCompressSync(JSON.stringify(value), { params }), { flag: 'wx' });
}

const prefixOf = (namespace: string) => `detent:{${namespace}}:`;

/** The `DUMP` of each key of a namespace, in hex. */
export async function dumpNamespace(redis: Redis, namespace: string) {
  const prefix = prefixOf(namespace);
  const keys = (await redis.keys(`${prefix}*`)).sort();
  const dump = async (key: string) => [
    key.slice(prefix.length),
    (await redis.dumpBuffer(key)).toString('hex'),
  ];
  return Object.fromEntries(await Promise.all(keys.map(dump)));
}

/** A lease goes by Redis's own clock, which a test cannot set, so it is made to have run out long ago. */
export async function expireLease(redis: Redis, namespace: string) {
  await redis.zadd(`${prefixOf(namespace)}held:${AGENT}`, 'XX', 1, SESSION);
}

export async function restoreNamespace(redis: Redis, namespace: string, dumps: Record<string, string>) {
  await Promise.all(
    Object.entries(dumps).map(([key, hex]) =>
      redis.restore(prefixOf(namespace) + key, 0, Buffer.from(hex, 'hex')),
    ),
  );
  await expireLease(redis, namespace);
}
