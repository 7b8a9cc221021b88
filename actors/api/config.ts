import type { Store } from '../stores/store.ts';
import type { RuntimeOptions } from './runtime.ts';

export type TokenScope = 'read' | 'run' | 'approve' | 'signal' | 'admin';

/** A bearer token of the HTTP service. With a `tenant`, it sees nothing of any other. */
export interface Token {
  token: string;
  /** Recorded with each reply that it gives. */
  name: string;
  scopes: readonly TokenScope[];
  tenant?: string;
  /** For approvals that need a role. */
  roles?: readonly string[];
}

export interface Config extends Omit<RuntimeOptions, 'store'> {
  /** A store, a path for SQLite, or a `redis://` URL. */
  store?: Store | string;
  tokens?: readonly Token[];
  /** The origins whose pages may call the HTTP service. */
  allowedOrigins?: readonly string[];
}

/**
 * Types the default export of `detent.config.ts`.
 *
 * @example
 * export default defineConfig({ agents: [support], store: 'redis://127.0.0.1:6379' });
 */
export function defineConfig(config: Omit<Config, 'agents'> & Partial<Pick<Config, 'agents'>>): Config {
  return { ...config, agents: config.agents ?? [] };
}
