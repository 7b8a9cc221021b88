import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { extname } from 'node:path';

// The sources are .ts and the build is .js. A fork inherits Node's flags, which choose between them.
const ENTRY = new URL(`./worker${extname(import.meta.filename)}`, import.meta.url);

/** The demo's worker processes. */
export class Workers {
  readonly #args: string[];
  readonly #alive = new Set<ChildProcess>();
  readonly #trouble = new AbortController();

  constructor(store: string, ledger: string) {
    this.#args = [store, ledger];
  }

  /** Aborts when a worker dies that was not meant to, since the run would then wait for ever. */
  get trouble(): AbortSignal {
    return this.#trouble.signal;
  }

  start(): ChildProcess {
    const worker = fork(ENTRY, this.#args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
    this.#alive.add(worker);
    worker.once('exit', () => {
      if (this.#alive.delete(worker))
        this.#trouble.abort(new Error(`The demo's worker ${worker.pid} ended early`));
    });
    return worker;
  }

  async kill(worker: ChildProcess): Promise<void> {
    if (!this.#alive.delete(worker)) return;
    worker.kill('SIGKILL');
    await once(worker, 'exit');
  }

  async killAll(): Promise<void> {
    await Promise.all([...this.#alive].map((worker) => this.kill(worker)));
  }
}
