import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, globSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { freePort } from '../test/support/redis.ts';

/** The folder of PostgreSQL's programs. Debian keeps it off the PATH. */
export function findPostgres(): string {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...globSync('/usr/lib/postgresql/*/bin')];
  const found = folders.find((folder) => existsSync(join(folder, 'initdb')));
  if (found) return found;
  throw new Error('DBOS needs PostgreSQL, which is not installed. Run: sudo apt-get install postgresql');
}

/** PostgreSQL refuses to run as root, so root runs it as the user that its package made. */
function owner(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'postgres']));
  return { uid: id('-u'), gid: id('-g') };
}

/** A server with the default settings, on a free loopback port, with its files in a folder of its own. */
export async function startPostgres(programs: string): Promise<{ url: string; stop(): Promise<void> }> {
  const user = owner();
  const folder = mkdtempSync(join(tmpdir(), 'detent-postgres-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  try {
    if (user) chownSync(folder, user.uid, user.gid);
    // In another locale, the line that says it is ready would be translated.
    const options = { ...user, cwd: folder, env: { LC_ALL: 'C' } };
    const cluster = ['--pgdata', folder, '--username', 'bench', '--auth', 'trust', '--encoding', 'UTF8'];
    execFileSync(join(programs, 'initdb'), cluster, options);

    const port = await freePort();
    const place = ['-D', folder, '-h', '127.0.0.1', '-p', String(port), '-k', ''];
    const server = spawn(join(programs, 'postgres'), place, options);
    const exited = once(server, 'exit');
    let log = '';
    await new Promise<void>((resolve, reject) => {
      exited.then(() => reject(new Error(`PostgreSQL did not start:\n${log}`)), reject);
      server.stderr.on('data', (chunk) => {
        log = (log + chunk).slice(-4000);
        if (log.includes('ready to accept connections')) resolve();
      });
    });
    return {
      url: `postgresql://bench@127.0.0.1:${port}/bench`,
      async stop() {
        server.kill('SIGINT');
        await exited;
        remove();
      },
    };
  } catch (error) {
    remove();
    throw error;
  }
}
