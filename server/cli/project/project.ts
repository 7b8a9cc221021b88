import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Config, createRuntime, type Runtime, type RuntimeOptions } from 'detent';
import type { Flags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { complain, terminalLogger } from '../terminal/output.ts';
import { CONFIG_NAMES, loadConfig } from './config-file.ts';
import { loadEnvFile } from './env-file.ts';
import { useProxyFromEnv } from './proxy.ts';
import { prepareStateFolder, STATE_FOLDER } from './state-folder.ts';
import { type StorePlace, storePlace } from './store.ts';

/** What the flags, the variables, `.env` and the config come to, in that order of precedence. */
export interface Project {
  flags: Flags;
  workspace: string;
  stateFolder: string;
  envFiles: string[];
  config: Config | undefined;
  store: StorePlace;
}

/** Reads and checks, and writes nothing. For `store` alone, the config is run only if the answer may be in it. */
export async function loadProject(flags: Flags, need: 'agents' | 'store'): Promise<Project> {
  const workspace = findWorkspace(flags.workspace ?? '.');
  const stateFolder = join(workspace, STATE_FOLDER);
  const folders = [...new Set([workspace, process.cwd()])];
  // A Python environment is often a folder named .env.
  const envFiles = folders.map((folder) => join(folder, '.env')).filter(isFile);
  for (const file of envFiles) loadEnvFile(file);
  useProxyFromEnv();

  const named = flags.store ?? variable('DETENT_STORE');
  const configFile = findConfig(flags.config, folders);
  const config = configFile && (need === 'agents' || !named) ? await loadConfig(configFile) : undefined;
  const store = named
    ? storePlace(named, '.')
    : storePlace(config?.store ?? join(stateFolder, 'detent.db'), dirname(configFile ?? '.'));
  return { flags, workspace, stateFolder, envFiles, config, store };
}

/** An empty variable counts as unset. */
export function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

export async function openRuntime(
  { config, store, stateFolder }: Project,
  options: Omit<RuntimeOptions, 'store'>,
): Promise<Runtime> {
  const runtime = await createRuntime({
    agents: options.agents,
    schedules: options.schedules,
    // A command that only reads should not need a webhook's secret.
    webhooks: options.concurrency === 0 ? undefined : config?.webhooks,
    store: await store.open(),
    concurrency: options.concurrency ?? config?.concurrency,
    leaseMs: options.leaseMs ?? config?.leaseMs,
    retentionMs: options.retentionMs,
    workflows: options.workflows,
    limits: config?.limits,
    logger: config?.logger ?? options.logger ?? terminalLogger,
    inspect: config?.inspect,
  });
  if (store.file && dirname(store.file) === stateFolder) prepareStateFolder(stateFolder);
  return runtime;
}

/** Lends `use` a runtime that runs nothing. It needs no model, and creates no store. */
export async function asClient<Result>(
  project: Project,
  use: (runtime: Runtime) => Promise<Result>,
  agents: RuntimeOptions['agents'] = [],
  schedules?: RuntimeOptions['schedules'],
): Promise<Result> {
  const isAbsent = project.store.file !== undefined && !existsSync(project.store.file);
  const store = isAbsent ? storePlace(':memory:', '.') : project.store;
  const runtime = await openRuntime(
    { ...project, store },
    { agents, workflows: project.config?.workflows, schedules, concurrency: 0 },
  );
  try {
    return await use(runtime);
  } finally {
    await runtime.close();
  }
}

function findWorkspace(path: string): string {
  if (existsSync(path) && statSync(path).isDirectory()) return realpathSync(path);
  throw misuse(
    `The workspace ${resolve(path)} is not a folder. Create it, or name another with --workspace.`,
  );
}

function findConfig(given: string | undefined, folders: string[]): string | undefined {
  if (given) {
    if (isFile(given)) return resolve(given);
    throw misuse(`There is no config file ${resolve(given)}. Check the path given to --config.`);
  }
  for (const folder of folders) {
    const found = CONFIG_NAMES.map((name) => join(folder, name)).filter(isFile);
    const [first, second] = found;
    // One of the rarer extensions may be there for another purpose, such as the source of a compiled config.
    if (second && !/\.(mts|cts|cjs)$/.test(second)) {
      throw misuse(`Both ${first} and ${second} exist. Remove one, or choose with --config.`);
    }
    for (const ignored of first ? found.slice(1) : lookalikesIn(folder)) {
      complain(
        `${ignored} is not loaded. ${first ? `The config is ${first}.` : 'Name a config detent.config.ts.'}`,
      );
    }
    if (first) return first;
  }
  return undefined;
}

/** Such as `detent.config.json`, or the `detent.config.ts.txt` that Notepad saves. */
function lookalikesIn(folder: string): string[] {
  const isLookalike = (name: string): boolean =>
    /^detent\.config(\.(json[c5]?|ya?ml|toml|[cm]?[jt]sx?))?(\.txt)?$/i.test(name);
  return readdirSync(folder)
    .filter(isLookalike)
    .map((name) => join(folder, name));
}

function isFile(path: string): boolean {
  return existsSync(path) && !statSync(path).isDirectory();
}
