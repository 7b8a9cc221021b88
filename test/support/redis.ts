import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram } from './programs.ts';

export const redisServer = findProgram('redis-server');

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await new Promise((resolve) => server.close(resolve));
  return port;
}

async function launch(port: number, folder: string, settings: string[]) {
  const place = ['--port', String(port), '--bind', '127.0.0.1', '--dir', folder];
  const child = spawn(redisServer!, [...place, '--save', '', '--appendonly', 'yes', ...settings]);
  let output = '';
  await new Promise<void>((resolve, reject) => {
    child.once('exit', () => reject(new Error(`redis-server did not start:\n${output}`)));
    child.stdout.on('data', (chunk) => {
      output = (output + chunk).slice(-4000);
      if (output.includes('Ready to accept connections')) resolve();
    });
  });
  return child;
}

/** A real redis-server on a free loopback port, with its files in a folder of its own. */
export async function startRedis(settings: string[] = [], portsToTry = 3) {
  const folder = mkdtempSync(join(tmpdir(), 'detent-redis-'));
  const port = await freePort();
  let child = await launch(port, folder, settings).catch((error) => {
    rmSync(folder, { recursive: true, force: true });
    if (portsToTry === 1) throw error;
  });
  // Another process can take a free port before Redis does.
  if (!child) return startRedis(settings, portsToTry - 1);

  async function kill() {
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill('SIGKILL');
    await once(child, 'exit');
  }
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    kill,
    async restart() {
      await kill();
      child = await launch(port, folder, settings);
    },
    async stop() {
      await kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
