// Installs what `npm start` and `npm test` need. It is plain JavaScript, since it runs on whatever
// Node the machine has; every later script runs on the one that the `node` package brings.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = join(dirname(fileURLToPath(import.meta.url)), '..');

/** By the name of the program, its Debian package. */
const TEST_PROGRAMS = {
  'redis-server': 'redis-server',
  bwrap: 'bubblewrap',
  chromium: 'chromium',
  git: 'git',
  tmux: 'tmux',
};

function say(text) {
  process.stderr.write(`${text}\n`);
}

/** Its output goes to stderr, which leaves stdout to the command that follows. */
function succeeds(command, ...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  const shell = process.platform === 'win32';
  return spawnSync(command, args, { cwd: root, env, shell, stdio: ['ignore', 2, 2] }).status === 0;
}

function must(command, ...args) {
  if (succeeds(command, ...args)) return;
  say(`Set-up stopped, since "${command} ${args.join(' ')}" failed.`);
  process.exit(1);
}

function packagesIn(lockFile) {
  const path = join(root, lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

function installPackages() {
  const installed = packagesIn('node_modules/.package-lock.json');
  const isStale = Object.entries(packagesIn('package-lock.json')).some(
    ([path, { version, optional, devOptional }]) =>
      path !== '' && !optional && !devOptional && installed[path]?.version !== version,
  );
  if (!isStale) return;
  say('Installing dependencies…');
  // Quietly: on an older Node, npm warns of each package that wants the one it is about to install.
  must('npm', 'ci', '--include=dev', '--loglevel=error');
}

function checkNode() {
  const pinned = join(root, 'node_modules/node/bin', process.platform === 'win32' ? 'node.exe' : 'node');
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (existsSync(pinned) || major > 22 || (major === 22 && minor >= 18)) return;
  say(
    `Node ${process.versions.node} cannot run Detent's sources, and install scripts were not allowed to fetch a newer one.`,
  );
  say('Install Node 24, or run: npm rebuild node --ignore-scripts=false');
  process.exit(1);
}

function installPrograms() {
  const has = (program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0;
  const missing = Object.entries(TEST_PROGRAMS).flatMap(([program, name]) => (has(program) ? [] : name));
  if (missing.length === 0) return;
  const mayInstall = process.getuid?.() === 0 && has('apt-get');
  if (mayInstall) succeeds('apt-get', 'update', '-qq');
  if (mayInstall && succeeds('apt-get', 'install', '-y', '-qq', '--no-install-recommends', ...missing))
    return;
  say(`Some suites will be SKIPPED. To run them: sudo apt-get install ${missing.join(' ')}`);
  if (process.env.CI) process.exit(1);
}

installPackages();
checkNode();
if (process.argv.includes('--tests')) installPrograms();
else if (!existsSync(join(root, 'dist/console/index.html'))) must('npm', 'run', '--silent', 'build:console');
