import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

const COMPILE_CACHE = join(import.meta.dirname, '../../node_modules/.cache/workers');

/** Runs a script in a process of its own, which gets `plan` as JSON in its first argument and ends with the test. */
export function startWorker(script: URL, plan: unknown) {
  const child = fork(script, [JSON.stringify(plan)], {
    execArgv: ['--conditions=detent-source', '--no-warnings'],
    env: { ...process.env, NODE_COMPILE_CACHE: COMPILE_CACHE },
  });
  const firstMessage = new Promise((resolve) => child.once('message', resolve));
  /** The signal that ended it, or else its exit status. */
  const exited = once(child, 'exit').then(([status, signal]) => signal ?? status);

  async function kill() {
    child.kill('SIGKILL');
    await exited;
  }
  onTestFinished(kill);
  return { child, firstMessage, exited, kill };
}
