import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { RELEASE_COMMIT } from './use-release.ts';

const root = join(import.meta.dirname, '../..');
const cache = join(root, '.cache');

const git = (...args: string[]) => spawnSync('git', args, { cwd: root, timeout: 60_000 }).status === 0;
const hasCommit = () => git('cat-file', '-e', `${RELEASE_COMMIT}^{commit}`);
const packagesIn = (lockFile: string) => JSON.parse(readFileSync(lockFile, 'utf8')).packages;

/** Whether the installed packages include all that the release runs on, in the versions of its lock file. */
function canSharePackages(): boolean {
  const installed = packagesIn(join(root, 'node_modules/.package-lock.json'));
  const lock = execFileSync('git', ['show', `${RELEASE_COMMIT}:package-lock.json`], { cwd: root });
  return Object.entries(JSON.parse(String(lock)).packages).every(
    ([path, { version, dev, optional, devOptional }]) =>
      path === '' || dev || optional || devOptional || installed[path]?.version === version,
  );
}

/** Builds it under another name, since several test files may ask at once. */
function extract(folder: string, isSharing: boolean) {
  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  try {
    execFileSync('git', ['archive', '--output', join(draft, 'release.tar'), RELEASE_COMMIT], { cwd: root });
    execFileSync('tar', ['-xf', 'release.tar'], { cwd: draft });
    const install = ['ci', '--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'];
    if (!isSharing) execFileSync('npm', install, { cwd: draft });
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
}

/**
 * A folder with the release's code, taken from git. It runs on this project's packages while they are the same, and
 * otherwise gets its own. Without the commit, the suite is skipped loudly; under CI it fails.
 */
export function findRelease(): string | undefined {
  if (!hasCommit()) {
    const problem = `This clone lacks the release's commit, ${RELEASE_COMMIT}. Run: git fetch --unshallow`;
    if (process.env.CI) throw new Error(problem);
    process.stderr.write(`SKIPPED: ${problem}\n`);
    return undefined;
  }
  const isSharing = canSharePackages();
  const folder = join(cache, `release-${RELEASE_COMMIT.slice(0, 7)}-${isSharing ? 'shared' : 'installed'}`);
  if (!existsSync(folder)) extract(folder, isSharing);
  return folder;
}
