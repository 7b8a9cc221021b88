import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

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
  readonly #folder: string;
  readonly #storeUrl: string;
  readonly #children = new Set<ChildProcess>();
  readonly #frozen = new Set<ChildProcess>();
  #isStopped = false;

  constructor(size: number, folder: string, storeUrl: string) {
    this.#folder = folder;
    this.#storeUrl = storeUrl;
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
    const env = { PATH: process.env.PATH, DETENT_STORE: this.#storeUrl };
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
      const isQuiet = signal === 'SIGKILL' && logged === '';
      const cameUpWithoutRedis = logged.startsWith('detent: Cannot use Redis');
      if (!isQuiet && !cameUpWithoutRedis)
        this.problems.push(`A worker ended with ${status ?? signal}, and logged: ${logged}`);
      if (!this.#isStopped) this.#launch();
    });
  }
}
