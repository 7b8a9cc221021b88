// The contenders take turns at each load, so that a slow second of the machine falls on all alike.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Name } from './contenders/index.ts';
import type { Job, Load, Question, Stored } from './measure.ts';
import { env } from './process.ts';
import { median } from './workload.ts';

export interface Plan<Loads extends string> {
  loads: Record<Loads, Load>;
  /** V8 goes on optimizing for thousands of steps, for the peers too. */
  warmUpSteps: number;
  rounds: number;
  /** A load is repeated for at least this long in each round. */
  leastMs: number;
  /** A contender that has spent this long on a load sits out its later rounds. */
  mostMs?: number;
  /** The length of the run whose stored size is measured. */
  storedSteps?: number;
}

export interface Sample<Loads extends string> {
  msPerStep: Record<Loads, number>;
  stored?: Stored;
}

/** A shared machine has a quick and a slow pace, and a median would jump between the two. */
const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;

class Entrant {
  readonly name: Name;
  readonly #process: ChildProcess;
  readonly #exited: Promise<unknown>;

  constructor(job: Job) {
    this.name = job.name;
    this.#process = fork(join(import.meta.dirname, 'measure.ts'), [JSON.stringify(job)], { env });
    this.#exited = once(this.#process, 'exit');
  }

  /** With no question, it waits until the process is ready. */
  async ask<Answer>(question?: Question): Promise<Answer> {
    if (question) this.#process.send(question);
    const failed = this.#exited.then(() => {
      throw new Error(`The process of "${this.name}" ended.`);
    });
    const [{ answer }] = await Promise.race([once(this.#process, 'message'), failed]);
    return answer as Answer;
  }

  async stop(): Promise<void> {
    this.#process.kill();
    await this.#exited;
  }
}

/** The ms a step in the first run of a new process, as the median of that many processes. Its imports are not counted. */
export async function firstRuns(
  jobs: Job[],
  steps: number,
  processes: number,
): Promise<Record<Name, number>> {
  const times = jobs.map((): number[] => []);
  for (let round = 1; round <= processes; round++) {
    process.stderr.write(`New process ${round} of ${processes}\n`);
    for (const [index, job] of jobs.entries()) {
      const entrant = new Entrant(job);
      try {
        await entrant.ask();
        times[index].push(await entrant.ask({ type: 'time', load: { runs: 1, steps }, leastMs: 0 }));
      } finally {
        await entrant.stop();
      }
    }
  }
  return Object.fromEntries(jobs.map(({ name }, index) => [name, median(times[index])]));
}

/** Gives each entrant's mean ms a step. */
async function takeTurns(entrants: Entrant[], load: Load, plan: Plan<string>): Promise<number[]> {
  const { rounds, leastMs, mostMs = Infinity } = plan;
  const tallies = entrants.map((entrant) => ({ entrant, times: [] as number[], spentMs: 0 }));
  for (let round = 0; round < rounds; round++) {
    for (const tally of tallies.filter(({ spentMs }) => spentMs < mostMs)) {
      const start = performance.now();
      tally.times.push(await tally.entrant.ask({ type: 'time', load, leastMs }));
      tally.spentMs += performance.now() - start;
    }
  }
  return tallies.map(({ times }) => mean(times));
}

export async function compete<Loads extends string>(
  jobs: Job[],
  plan: Plan<Loads>,
): Promise<Record<Name, Sample<Loads>>> {
  const entrants = jobs.map((job) => new Entrant(job));
  const samples = jobs.map(() => ({ msPerStep: {} }) as Sample<Loads>);
  try {
    process.stderr.write('Warming up\n');
    await Promise.all(entrants.map((entrant) => entrant.ask()));
    await Promise.all(entrants.map((entrant) => entrant.ask({ type: 'warm', steps: plan.warmUpSteps })));
    for (const [name, load] of Object.entries<Load>(plan.loads)) {
      process.stderr.write(`Runs of ${load.steps} steps, ${load.runs} at a time\n`);
      const times = await takeTurns(entrants, load, plan);
      for (const [index, ms] of times.entries()) samples[index].msPerStep[name] = ms;
    }
    for (const [index, entrant] of plan.storedSteps ? entrants.entries() : []) {
      samples[index].stored = await entrant.ask({ type: 'stored', steps: plan.storedSteps });
    }
    return Object.fromEntries(jobs.map(({ name }, index) => [name, samples[index]]));
  } finally {
    await Promise.all(entrants.map((entrant) => entrant.stop()));
  }
}
