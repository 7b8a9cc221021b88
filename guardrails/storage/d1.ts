import { DetentError } from '../errors.ts';
import { warnOfUnknownOptions } from '../options.ts';
import type { Storage } from './storage.ts';

/** The part of a Cloudflare D1 binding that is used. */
export interface D1Binding {
  prepare(sql: string): {
    bind(...values: unknown[]): {
      first(): Promise<Record<string, unknown> | null>;
      run(): Promise<{ meta: { changes?: number } }>;
    };
  };
}

/** Names cannot be bound as parameters. Brackets, unlike double quotes, never fall back to a string. */
function identifier(option: string, name: unknown): string {
  if (typeof name === 'string' && /^[A-Za-z_]\w*$/.test(name)) return `[${name}]`;
  const rule = 'must be letters, digits and underscores, and not start with a digit';
  throw new DetentError('invalid_input', `D1Storage: ${option} ${rule}, but is ${JSON.stringify(name)}.`);
}

/**
 * Storage in a Cloudflare D1 table that you create. Its key column must be unique.
 *
 * @example
 * // CREATE TABLE agent_kv (key TEXT PRIMARY KEY, value TEXT);
 * const storage = new D1Storage(env.DB, { table: 'agent_kv' });
 */
export class D1Storage implements Storage {
  readonly #database: D1Binding;
  readonly #sql: Record<'select' | 'insert' | 'update', string>;

  constructor(database: D1Binding, names: { table: string; keyColumn?: string; valueColumn?: string }) {
    const table = identifier('table', names?.table);
    const key = identifier('keyColumn', names.keyColumn ?? 'key');
    const value = identifier('valueColumn', names.valueColumn ?? 'value');
    warnOfUnknownOptions('D1Storage', names, ['table', 'keyColumn', 'valueColumn']);
    this.#database = database;
    this.#sql = {
      select: `SELECT ${value} AS stored FROM ${table} WHERE ${key} = ?1`,
      insert: `INSERT INTO ${table} (${key}, ${value}) VALUES (?1, ?2) ON CONFLICT (${key}) DO NOTHING`,
      update: `UPDATE ${table} SET ${value} = ?2 WHERE ${key} = ?1 AND ${value} = ?3`,
    };
  }

  async get(key: string): Promise<string | null> {
    const row = await this.#database.prepare(this.#sql.select).bind(key).first();
    if (!row) return null;
    if (typeof row.stored === 'string') return row.stored;
    throw new DetentError('unsupported_format', `The D1 row "${key}" does not hold text.`);
  }

  async compareAndSet(key: string, expected: string | null, next: string): Promise<boolean> {
    const statement =
      typeof expected === 'string'
        ? this.#database.prepare(this.#sql.update).bind(key, next, expected)
        : this.#database.prepare(this.#sql.insert).bind(key, next);
    const { meta } = await statement.run();
    return Boolean(meta.changes);
  }
}
