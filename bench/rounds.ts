// The contenders take turns at each load, so that a slow second of the machine falls on all alike.
import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import type { Name } from './contenders/index.ts';
import type { Job, Load, Question, Stored } from './measure.ts';

export interface Sample {
  msPerStep: Record<number, number>;
  stepsPerSecond?: number;
  stored?: Stored;
}

const ROUNDS = 7;
const CROWD: Load = { runs: 100, steps: 20 };

const alone = (steps: number): Load => ({ runs: 1, steps });

/** A shared machine has a quick and a slow pace, and a median would jump between the two. */
const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;

class Entrant {
  readonly name: Name;
  readonly loads: Load[];
  readonly #process: ChildProcess;
  readonly #times: number[][];

  constructor(job: Job, env: NodeJS.ProcessEnv) {
    this.name = job.name;
    this.loads = this.#compacts ? [400, 4000].map(alone) : [...[10, 100, 400].map(alone), CROWD];
    this.#times = this.loads.map(() => []);
    this.#process = fork(join(import.meta.dirname, 'measure.ts'), [JSON.stringify(job)], { env });
  }

  /** With no question, it waits until the process is ready. */
  ask<Answer>(question?: Question): Promise<Answer> {
    if (question) this.#process.send(question);
    return new Promise((resolve, reject) => {
      const fail = (): void => reject(new Error(`The process of "${this.name}" ended.`));
      this.#process.once('exit', fail).once('message', (answer) => {
        this.#process.off('exit', fail);
        resolve(answer as Answer);
      });
    });
  }

  async measure(load: number): Promise<void> {
    if (load < this.loads.length) this.#times[load].push(await this.ask(this.loads[load]));
  }

  async sample(): Promise<Sample> {
    const sample: Sample = { msPerStep: {} };
    for (const [load, { runs, steps }] of this.loads.entries()) {
      if (runs > 1) sample.stepsPerSecond = 1000 / mean(this.#times[load]);
      else sample.msPerStep[steps] = mean(this.#times[load]);
    }
    if (!this.#compacts) sample.stored = (await this.ask<Stored | null>('stored')) ?? undefined;
    return sample;
  }

  stop(): void {
    this.#process.kill();
  }

  get #compacts(): boolean {
    return this.name.endsWith('compacting');
  }
}

export async function compete(jobs: Job[], env: NodeJS.ProcessEnv): Promise<Record<Name, Sample>> {
  const entrants: Entrant[] = [];
  try {
    for (const job of jobs) {
      process.stderr.write(`Warming up: ${job.name}\n`);
      entrants.push(new Entrant(job, env));
      await entrants.at(-1)!.ask();
    }
    const mostLoads = Math.max(...entrants.map(({ loads }) => loads.length));
    for (let round = 1; round <= ROUNDS; round++) {
      process.stderr.write(`Round ${round} of ${ROUNDS}\n`);
      for (let load = 0; load < mostLoads; load++)
        for (const entrant of entrants) await entrant.measure(load);
    }
    const samples = {} as Record<Name, Sample>;
    for (const entrant of entrants) samples[entrant.name] = await entrant.sample();
    return samples;
  } finally {
    for (const entrant of entrants) entrant.stop();
  }
}
