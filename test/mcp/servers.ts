import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { scratch } from '../support/scratch.ts';

const SERVER = join(import.meta.dirname, 'fixtures/server.ts');

export const listed = (name, more = {}) => ({ name, inputSchema: { type: 'object' }, ...more });

/** The fixture server, ready to be started over stdio or HTTP. */
export function fixture(firstPlan = {}) {
  const folder = scratch();
  function plan(next) {
    writeFileSync(join(folder, 'next.json'), JSON.stringify(next));
    renameSync(join(folder, 'next.json'), join(folder, 'plan.json'));
  }
  plan(firstPlan);
  writeFileSync(join(folder, 'ledger'), '');

  async function listen(port = '0') {
    const child = spawn(process.execPath, [SERVER, folder, port], { stdio: ['ignore', 'pipe', 'inherit'] });
    const exited = once(child, 'exit');
    async function kill() {
      child.kill('SIGKILL');
      await exited;
    }
    onTestFinished(kill);
    const bound = String(await once(child.stdout, 'data')).match(/\d{4,5}/)[0];
    return { url: `http://127.0.0.1:${bound}/mcp`, kill, exited, again: () => listen(bound) };
  }

  return {
    plan,
    listen,
    stdio: { command: process.execPath, args: [SERVER, folder] },
    ledger: () => readFileSync(join(folder, 'ledger'), 'utf8').split('\n').filter(Boolean),
    letFinish: () => writeFileSync(join(folder, 'go'), ''),
  };
}

/** A zombie has ended: in a container nobody may be there to collect it. */
export function isRunning(pid) {
  const state = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim();
  return state !== '' && !state.startsWith('Z');
}

/** The command of one of the official servers. */
export function official(name, ...args) {
  const program = join(import.meta.dirname, `../../node_modules/@modelcontextprotocol/${name}/dist/index.js`);
  return { command: process.execPath, args: [program, ...args] };
}
