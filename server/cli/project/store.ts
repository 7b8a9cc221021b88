import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Store } from 'detent';
import { misuse } from '../misuse.ts';

/** Where runs are kept. Nothing is loaded, created or contacted before `open`. */
export interface StorePlace {
  /** Safe to print: it holds no password. */
  label: string;
  /** The SQLite file, if that is what it is. */
  file?: string;
  open(): Promise<Store>;
}

const MEMORY = ':memory:';
/** A host and a port. Taken for a file's name, it would give each worker a store of its own. */
const ADDRESS = /^(?:[^/]*@)?(?:[\w.-]+|\[[\da-f:]+\]):\d{2,5}(?:\/\d*)?$/i;

export function isPath(place: string): boolean {
  return place !== MEMORY && !ADDRESS.test(place) && !/^([a-z][\w+.-]+:\/|~\/)/i.test(place);
}

/** A relative path starts from `folder`. */
export function storePlace(place: Store | string, folder: string): StorePlace {
  if (typeof place !== 'string') return { label: "the config's store", open: () => Promise.resolve(place) };
  if (/^rediss?:\/\//.test(place)) {
    return {
      label: withoutSecrets(place),
      open: async () => (await import('detent/redis')).redisStore(place),
    };
  }
  if (place === MEMORY) return { label: 'memory', open: () => openSqlite(place) };
  if (ADDRESS.test(place)) {
    throw misuse('The store looks like an address. Put redis:// before it, or ./ if it is a SQLite file.');
  }
  // No shell has been over a value from `.env` or a config.
  const path = place.replace(/^~(?=\/)/, homedir);
  if (!isPath(path)) {
    throw misuse(
      `Detent has no ${path.split(':')[0]} store. Give the path of a SQLite file, or a redis:// URL.`,
    );
  }
  const file = resolve(folder, path);
  return { label: file, file, open: () => openSqlite(file) };
}

export function withoutSecrets(place: string): string {
  return place.replace(/^(rediss?:\/\/)(?:.*@)?([^?]*).*$/s, '$1$2');
}

async function openSqlite(path: string): Promise<Store> {
  return (await import('detent/sqlite')).sqliteStore(path);
}
