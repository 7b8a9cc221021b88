// Installs the package outside the checkout, from its tarball and from git, and uses it as a stranger would.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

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
  const typeRoots = [join(root, 'node_modules/@types')];
  const compilerOptions = {
    strict: true,
    noEmit: true,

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

async function checkInstall(name: string, source: string): Promise<void> {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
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
  await checkInstall('git', `git+${pathToFileURL(root).href}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
