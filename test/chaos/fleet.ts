import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { FATAL_STATUS } from './clerk.ts';

const COMMAND = [
  '--conditions=detent-source',
  join(import.meta.dirname, '../../server/cli/bin.ts'),
  'worker',
  '--log-level=error',
  `--config=${join(import.meta.dirname, 'detent.config.ts')}`,
];

/** `detent worker` processes, each replaced when it dies, as a supervisor would. */
export class Fleet {
  /** Errors that workers logged, and deaths that nobody caused. */
  readonly problems: string[] = [];
  /** How many workers the fatal tool has ended. */
  exits = 0;
  readonly #folder: string;
  readonly #variables: Record<string, string>;
  readonly #children = new Set<ChildProcess>();
  readonly #frozen = new Set<ChildProcess>();
  #isStopped = false;

  constructor(size: number, folder: string, variables: Record<string, string>) {
    this.#folder = folder;
    this.#variables = variables;
    for (let count = 0; count < size; count++) this.#launch();
  }

  get hasFrozen() {
    return this.#frozen.size > 0;
  }

  /** The worker, if it is there and running. */
  find(pid: number | undefined) {
    return [...this.#children].find((child) => child.pid === pid && !this.#frozen.has(child));
  }

  async kill(child: ChildProcess) {
    if (!this.#children.has(child)) return;
    child.kill('SIGKILL');
    await once(child, 'close');
  }

  freeze(child: ChildProcess, ms: number) {
    child.kill('SIGSTOP');
    this.#frozen.add(child);
    const thaw = () => {
      child.kill('SIGCONT');
      this.#frozen.delete(child);
    };
    setTimeout(thaw, ms).unref();
  }

  async stop() {
    this.#isStopped = true;
    await Promise.all([...this.#children].map((child) => this.kill(child)));
  }

  #launch() {
    const env = { PATH: process.env.PATH, ...this.#variables };
    const child = spawn(process.execPath, COMMAND, {
      cwd: this.#folder,
      env,
      stdio: ['pipe', 'ignore', 'pipe'],
    });
    this.#children.add(child);
    let logged = '';
    child.stderr.on('data', (chunk) => (logged += chunk));
    child.on('close', (status, signal) => {
      this.#children.delete(child);
      if (status === FATAL_STATUS) this.exits++;
      const isQuiet = (signal === 'SIGKILL' || status === FATAL_STATUS) && logged === '';
      const cameUpWithoutRedis = /^detent: Cannot use (the )?Redis/.test(logged);
      if (!isQuiet && !cameUpWithoutRedis)
        this.problems.push(`A worker ended with ${status ?? signal}, and logged: ${logged}`);
      if (!this.#isStopped) this.#launch();
    });
  }
}
