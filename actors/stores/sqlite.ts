import { DetentError } from '../../guardrails/errors.ts';
import { SqliteConnection } from './sqlite/connection.ts';
import { Database } from './sqlite/database.ts';
import type { Store } from './store.ts';
import { Topics } from './topics.ts';

/**
 * The embedded store. Processes on one machine can share the file. `':memory:'` keeps nothing on
 * disk, and lasts as long as the returned object.
 *
 * @example
 * const runtime = await createRuntime({ agents, store: sqliteStore('runs.db') });
 */
export function sqliteStore(path: string): Store {
  if (typeof path !== 'string' || path === '') {
    throw new DetentError('invalid_input', "sqliteStore needs the path of a file, or ':memory:'.");
  }
  const topics = new Topics();
  let memory: Promise<Database> | undefined;
  return {
    kind: 'sqlite',
    async connect({ now, keepsFormat }) {
      const database =
        path === ':memory:' ? (memory ??= Database.open(path)) : Database.open(path, { keepsFormat });
      return new SqliteConnection(await database, topics, now);
    },
  };
}
