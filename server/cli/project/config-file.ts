import { realpathSync } from 'node:fs';
import modules, { type LoadHookSync, type ResolveHookSync } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Agent, Config, Store } from 'detent';
import { z } from 'zod';
import { checked } from '../../../actors/api/inputs.ts';
import { codeOf, misuse, reasonOf } from '../misuse.ts';
import { readSettings } from './settings-text.ts';

/** In order of preference. The sandbox of the workspace tools lets no command create one of them. */
export const CONFIG_NAMES = ['ts', 'js', 'mjs', 'mts', 'cts', 'cjs'].map((type) => `detent.config.${type}`);

const has = (key: string) => (value: unknown) => typeof value === 'object' && value !== null && key in value;
const passedOn = z.unknown().optional();

// The runtime and the HTTP service check the rest. This catches what the command line reads itself, and misspelt keys.
const configSchema = z
  .strictObject({
    agents: z
      .array(z.custom<Agent>(has('name'), 'Must be made with defineAgent'), 'Must be a list of agents')
      .default([]),
    workflows: z
      .array(z.custom(has('machine'), 'Must be made with defineWorkflow'), 'Must be a list of workflows')
      .optional(),
    store: z
      .custom<Store | string>(
        (store) => (typeof store === 'string' ? store !== '' : has('connect')(store)),
        'Must be a path, a redis:// URL or a store',
      )
      .optional(),
    tokens: z.array(z.unknown()).optional(),
    allowedOrigins: passedOn,
    schedules: passedOn,
    webhooks: passedOn,
    concurrency: passedOn,
    leaseMs: passedOn,
    retentionMs: passedOn,
    limits: passedOn,
    logger: passedOn,
    inspect: passedOn,
  } satisfies Record<keyof Config, z.ZodType>)
  .refine(({ agents, workflows = [] }) => agents.length + workflows.length > 0, {
    path: ['agents'],
    error: 'Must hold an agent, unless there are workflows',
  });

export async function loadConfig(file: string): Promise<Config> {
  const url = pathToFileURL(realpathSync(file)).href;
  const { default: config } = await importConfig(url).catch((error: unknown) => {
    throw misuse(`${file}${lineIn(url, error)} cannot be loaded: ${reasonOf(error)}. ${remedyFor(error)}`);
  });
  if (config === undefined) {
    throw misuse(`${file} has no default export. End it with: export default defineConfig({ agents: […] });`);
  }
  checked(configSchema, config, `config in ${file}`);
  return { ...config, agents: config.agents ?? [] };
}

async function importConfig(url: string): Promise<{ default?: Config }> {
  // Node has these hooks from 22.15. Before that, the config loads as any other module would.
  modules.registerHooks?.({ resolve: lendPackages });
  const loading = modules.registerHooks?.({ load: loadAsModule });
  try {
    return await import(url);
  } finally {
    loading?.deregister();
  }
}

/** `detent` is always the copy that is running, as two copies would not know each other's errors. */
const lendPackages: ResolveHookSync = (specifier, context, next) => {
  if (context.parentURL === import.meta.url) return next(specifier, context);
  // Not `next` with another parent, which `require` would ignore.
  const lend = (): ReturnType<ResolveHookSync> => ({
    url: import.meta.resolve(specifier),
    shortCircuit: true,
  });
  if (/^detent($|\/)/.test(specifier)) return lend();
  try {
    return next(specifier, context);
  } catch (error) {
    if (/^(zod|xstate)($|\/)/.test(specifier)) return lend();
    throw error;
  }
};

/** A file of the user's that has `export` in it is a module, whatever their package.json says. */
const loadAsModule: LoadHookSync = (url, context, next) => {
  const type = /^file:.*\.(m?js|[mc]?ts)$/.exec(url)?.[1];
  if (!type || url.includes('/node_modules/')) return next(url, context);
  const text = readSettings(fileURLToPath(url));
  if (!/^\s*(export|import)\s/m.test(text)) return next(url, context);
  const source = type.endsWith('ts') ? modules.stripTypeScriptTypes(text, { sourceUrl: url }) : text;
  return { format: 'module', source, shortCircuit: true };
};

function lineIn(url: string, error: unknown): string {
  const stack = error instanceof Error ? (error.stack ?? '') : '';
  return /^:\d+/.exec(stack.split(url)[1] ?? '')?.[0] ?? '';
}

function remedyFor(error: unknown): string {
  if (reasonOf(error).includes('does not provide an export named')) {
    return 'Check the name. If it is a type, write: import type';
  }
  switch (codeOf(error)) {
    case 'ERR_MODULE_NOT_FOUND':
      return 'Install the package, or give the path with the extension that the file has, such as .ts.';
    case 'ERR_UNKNOWN_FILE_EXTENSION':
      return 'A config ends in .ts, .mts, .js, .mjs or .cjs, and TypeScript needs Node 22.15 or later.';
    case 'invalid_input':
      return '';
    default:
      return 'Mend it, or name another with --config.';
  }
}
