// Installs the package outside the checkout, with npm, with pnpm and from git, and uses it as a stranger would.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';

const root = join(import.meta.dirname, '..');
const scratch = mkdtempSync(join(tmpdir(), 'detent-package-'));
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** Without what npm and Detent set for this checkout, but with npm's way to the registry. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(DETENT_|npm_(package|lifecycle|config_local))/.test(name),
  ),
);

const HEAVY = /node_modules\/(ioredis|bullmq|@modelcontextprotocol|@ai-sdk\/(?!provider\/)|hono|stopword)/;
const LIST_LOADED = `
  import { registerHooks } from 'node:module';
  registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) });
  const { createRuntime } = await import('detent');
  const { sqliteStore } = await import('detent/sqlite');
  const agents = [{ name: 'idle', model: 'ollama:any' }];
  await (await createRuntime({ agents, store: sqliteStore(':memory:') })).close();
`;

const PNPM = 'pnpm@12';

/** With no top-level await, so that it can be bundled as CommonJS too. */
const SERVER = `
  import { serve } from '@hono/node-server';
  import { createRuntime } from 'detent';
  import { createApp } from 'detent/server';
  import { sqliteStore } from 'detent/sqlite';
  import { scriptedModel } from 'detent/testing';
  const agents = [{ name: 'echo', model: scriptedModel(['Bundled.']) }, { name: 'idle', model: 'ollama:any' }];
  createRuntime({ agents, store: sqliteStore(':memory:') }).then((runtime) => {
    const app = createApp(runtime, { authenticate: () => ({ name: 'check', scopes: ['run'] }) });
    const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, async ({ port }) => {
      const body = JSON.stringify({ agent: 'echo', input: 'Hello' });
      const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
      console.log(await (await fetch('http://127.0.0.1:' + port + '/v1/runs?wait=true', init)).text());
      await runtime.close();
      server.close();
    });
  });
`;

/** A package that exports these has to be able to name their types. */
const DEFINITIONS = `
  import { createRuntime, defineAgent, defineTool, type ToolContext } from 'detent';
  import { sqliteStore } from 'detent/sqlite';
  import { z } from 'zod';
  const fields = { name: 'act', description: 'Act', input: z.object({}) };
  export const plain = defineTool({ ...fields, execute: (_, { context }) => context });
  export const typed = defineTool({ ...fields, execute: (_, { context }: ToolContext<{ id: number }>) => context });
  const schema = z.object({ id: z.number() });
  export const agent = defineAgent({ name: 'a', model: 'a:b', context: schema, output: schema, tools: [typed] });
  export const runtime = await createRuntime({ agents: [agent], store: sqliteStore(':memory:') });
  export const run = await runtime.run(agent, 'Hello');
  export const page = await runtime.list();
`;

function run(cwd: string, command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
}

function checkLibrary(project: string): void {
  const entries = Object.keys(manifest.exports).filter((entry) => !entry.endsWith('.json'));
  const imports = entries.map((entry) => `import 'detent${entry.slice(1)}';`).join('\n');
  writeFileSync(join(project, 'entries.ts'), imports);
  cpSync(join(root, 'examples/refund.ts'), join(project, 'refund.ts'));
  run(project, 'node', 'entries.ts');
  assert.match(run(project, 'node', 'refund.ts'), /refund: succeeded/);

  const loaded = run(project, 'node', '--input-type=module', '--eval', LIST_LOADED);
  assert.match(loaded, /node_modules\/xstate/);
  assert.doesNotMatch(loaded, HEAVY);
}

function checkTypes(project: string): void {
  const misuse = "import { defineAgent } from 'detent';\n// @ts-expect-error\ndefineAgent({ name: 7 });";
  writeFileSync(join(project, 'misuse.ts'), misuse);
  writeFileSync(join(project, 'definitions.ts'), DEFINITIONS);
  const typeRoots = [join(root, 'node_modules/@types')];
  const compilerOptions = {
    strict: true,
    declaration: true,
    emitDeclarationOnly: true,
    outDir: 'types',
    module: 'nodenext',
    types: ['node'],
    typeRoots,
  };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  execFileSync('tsc', [], { cwd: project, stdio: 'inherit' });
}

async function checkCommand(project: string): Promise<void> {
  const detent = join(project, 'node_modules/.bin/detent');
  assert.match(run(project, detent, 'demo'), /receipt/i);

  const server = spawn(detent, ['serve', '--port', '0'], {
    cwd: project,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(server, 'exit');
  try {
    let origin: string | undefined;
    for await (const line of createInterface(server.stdout))
      if ((origin = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0])) break;
    server.stdout.resume();
    const page = await (await fetch(`${origin}/`)).text();
    const script = /<script[^>]* src="([^"]+)"/.exec(page)?.[1];
    assert.ok(script, 'The package has no console.');
    assert.equal((await fetch(new URL(script, `${origin}/`))).status, 200);
  } finally {
    server.kill('SIGTERM');
    await exited;
  }
}

/** Takes the line from the manual, so that the one which users copy is the one that is checked. */
function documented(page: string, line: RegExp): string {
  const found = line.exec(readFileSync(join(root, page), 'utf8'))?.[1];
  assert.ok(found, `${page} has nothing like ${line}.`);
  return found;
}

function checkBundles(project: string): void {
  const contents = readFileSync(join(project, 'entries.ts'), 'utf8') + SERVER;
  const js = documented('docs/deployment.md', /--banner:js="(.*)"/);
  for (const format of ['esm', 'cjs'] as const) {
    // Outside the project, where no node_modules can be found.
    const outfile = join(scratch, format === 'esm' ? 'server.mjs' : 'server.cjs');
    buildSync({
      stdin: { contents, resolveDir: project },
      bundle: true,
      platform: 'node',
      format,
      outfile,
      banner: format === 'esm' ? { js } : {},
      logLevel: 'error',
    });
    assert.match(run(scratch, 'node', outfile), /"output":"Bundled\."/);
  }
  console.log('Bundled with esbuild: the server starts and answers.');
}

function checkPnpm(tarball: string): void {
  const project = emptyProject('pnpm');
  const flags = documented('README.md', /`pnpm add (.*?)`/).split(' ');
  run(
    project,
    'npm',
    'exec',
    '--yes',
    '--prefer-offline',
    '--loglevel=error',
    '--',
    PNPM,
    'add',
    ...flags,
    tarball,
    'zod',
  );
  checkLibrary(project);
  console.log('Installed with pnpm: the library works.');
}

function emptyProject(name: string): string {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  return project;
}

async function checkInstall(name: string, source: string): Promise<void> {
  const project = emptyProject(name);
  run(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error', source);
  checkLibrary(project);
  checkTypes(project);
  await checkCommand(project);
  console.log(`Installed from ${name}: the library, its types, the command and the console work.`);
}

try {
  const tarball = join(scratch, run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim());
  execFileSync('publint', ['--strict', tarball], { stdio: 'inherit' });
  await checkInstall('tarball', tarball);
  checkBundles(join(scratch, 'tarball'));
  checkPnpm(tarball);
  await checkInstall('git', `git+${pathToFileURL(root).href}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
