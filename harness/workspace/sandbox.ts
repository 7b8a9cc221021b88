import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Boundary } from './boundary.ts';
import type { GitView } from './git-view.ts';
import { type Guarded, guardedAt } from './guarded.ts';
import { foldersBetween, isWithin } from './paths.ts';
import { hostProgram } from './programs.ts';

export type Access = 'read' | 'write';

export const SANDBOX_HOME = '/tmp/.home';

const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store'];
// Named one by one, because /etc also holds passwords, private keys and registry tokens.
const SETTINGS = [
  'alternatives',
  'fonts',
  'group',
  'hosts',
  'ld.so.cache',
  'localtime',
  'mime.types',
  'nsswitch.conf',
  'os-release',
  'passwd',
  'ssl/certs',
  'ssl/openssl.cnf',
].map((name) => `/etc/${name}`);

interface Confinement {
  /** What to put before a program and its arguments. */
  prefix: string[];
  /** Texts that bubblewrap reads from descriptors 3 and up. */
  inputs: string[];
}

/** Builds bubblewrap command lines. The sandbox starts empty, and only what is named here is put in. */
export class Sandbox {
  readonly #bwrap: string;
  readonly #boundary: Boundary;
  readonly #readable: string[];

  private constructor(bwrap: string, boundary: Boundary, readable: readonly string[]) {
    this.#bwrap = bwrap;
    this.#boundary = boundary;
    this.#readable = [...SYSTEM, ...SETTINGS, ...nodeInstallation(), ...readable];
  }

  /** A sandbox, if one really starts. Containers and AppArmor often forbid it though `bwrap` is installed. */
  static probe(boundary: Boundary, readable: readonly string[]): Sandbox | undefined {
    const bwrap = process.platform === 'linux' ? hostProgram('bwrap', boundary.root) : undefined;
    if (!bwrap) return undefined;
    const sandbox = new Sandbox(bwrap, boundary, readable);
    const [, ...options] = sandbox.confine('read', [], { standIns: new Map(), settings: {} }).prefix;
    const trial = spawnSync(bwrap, [...options, '/bin/sh', '-c', 'exit 0'], { env: {}, timeout: 10_000 });
    return trial.status === 0 ? sandbox : undefined;
  }

  confine(access: Access, guarded: readonly Guarded[], git: GitView): Confinement {
    const { root } = this.#boundary;
    const readable = this.#readable.filter((path) => existsSync(path) && !isWithin(root, path));
    // The folders above the workspace are made up. Read-only, they refuse a write instead of losing it.
    const [belowTmp] = foldersBetween('/tmp', root);
    const madeUp = [root !== '/' && '/', belowTmp].filter((path) => typeof path === 'string');
    const settings = Object.entries(git.settings).map(([name, text]) => ({
      path: `${SANDBOX_HOME}/.config/git/${name}`,
      text,
    }));
    const files = [...settings, ...Array.from(git.standIns, ([path, text]) => ({ path, text }))];
    const others = guarded.filter(({ path }) => !git.standIns.has(path));
    const prefix = [
      this.#bwrap,
      ['--unshare-all', '--die-with-parent', '--cap-drop', 'ALL'],
      ['--dev', '/dev', '--proc', '/proc'],
      // Root needs no capability to write to /proc/sys.
      ['--remount-ro', '/proc'],
      ['--tmpfs', '/tmp', '--dir', SANDBOX_HOME],
      belowTmp ? ['--tmpfs', belowTmp] : [],
      readable.flatMap((path) => ['--ro-bind', path, path]),
      [access === 'write' ? '--bind' : '--ro-bind', root, root],
      mountsFor([...others, ...this.#hiddenAmong(readable)], access),
      files.flatMap(({ path }, index) => ['--ro-bind-data', String(3 + index), path]),
      madeUp.flatMap((path) => ['--remount-ro', path]),
      ['--chdir', root, '--'],
    ].flat();
    return { prefix, inputs: files.map(({ text }) => text) };
  }

  #hiddenAmong(readable: string[]): Guarded[] {
    return this.#boundary
      .hiddenPaths()
      .filter((path) => !isWithin(this.#boundary.root, path) && readable.some((one) => isWithin(one, path)))
      .flatMap((path) => guardedAt(path, 'hidden') ?? []);
  }
}

/** Outer paths first, or they would cover the inner ones. A mount point can be neither renamed nor removed. */
function mountsFor(guarded: Guarded[], access: Access): string[] {
  const mounts: string[] = [];
  const closed: string[] = [];
  const frozen: string[] = [];
  for (const { path, guard, kind } of guarded.toSorted((a, b) => a.path.length - b.path.length)) {
    if (kind === 'link' || closed.some((folder) => isWithin(folder, path))) continue;
    if (guard === 'hidden' || guard === 'blocked') {
      if (kind === 'folder') closed.push(path);
      // Devices are off in a bind mount, so /dev/null in a file's place cannot even be opened.
      mounts.push(
        ...(kind === 'folder' ? ['--tmpfs', path, '--remount-ro', path] : ['--ro-bind', '/dev/null', path]),
      );
    } else if (access === 'write' && !frozen.some((folder) => isWithin(folder, path))) {
      if (guard === 'read-only') frozen.push(path);
      mounts.push(guard === 'pinned' ? '--bind' : '--ro-bind', path, path);
    }
  }
  return mounts;
}

/** Node with its npm. Where it sits loose in the home folder, only the program itself. */
function nodeInstallation(): string[] {
  const program = realpathSync(process.execPath);
  const bin = dirname(program);
  const prefix = dirname(bin);
  const isShared = isWithin(prefix, homedir()) || prefix === join(homedir(), '.local');
  return isShared ? [program] : [bin, join(prefix, 'lib'), join(prefix, 'include')];
}
