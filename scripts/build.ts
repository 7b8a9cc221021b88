// Builds dist/: the library and the command with their types, and the console.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');

/** Output goes to stderr, since `npm pack` runs this and prints its own result on stdout. */
function run(command: string, ...args: string[]): void {
  execFileSync(command, args, { cwd: root, stdio: ['ignore', 2, 2], shell: process.platform === 'win32' });
}

rmSync(join(root, 'dist'), { recursive: true, force: true });
run('tsc', '-p', 'tsconfig.build.json');
chmodSync(join(root, 'dist/server/cli/bin.js'), 0o755);
run('npm', 'run', '--silent', 'build:console');
