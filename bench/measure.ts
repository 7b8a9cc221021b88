// One contender, in a process of its own. It warms up, and then measures whatever its parent asks for.
import { CONTENDERS, type Name } from './contenders/index.ts';
import type { Contender, Setup } from './workload.ts';

export interface Job extends Setup {
  name: Name;
}

/** That many runs at once, of that many steps each. */
export interface Load {
  runs: number;
  steps: number;
}

export type Question = Load | 'stored';
export type Stored = Awaited<ReturnType<NonNullable<Contender['stored']>>>;

/** V8 goes on optimizing for about this long, for the peers too. */
const WARM_UP = { runs: 400, steps: 25 };
const LEAST_MS = 1000;

const job = JSON.parse(process.argv[2]!) as Job;
const open = CONTENDERS[job.name];
const contender = await open(job);

/** A short load is repeated, so that a quick contender meets as much of the machine's noise as a slow one. */
async function msPerStep({ runs, steps }: Load): Promise<number> {
  const start = performance.now();
  for (let repeats = 1; ; repeats++) {
    await Promise.all(Array.from({ length: runs }, () => contender.run(steps)));
    const ms = performance.now() - start;
    if (ms >= LEAST_MS) return ms / (repeats * runs * steps);
  }
}

/** What one run of 400 steps leaves in a store of its own. */
async function stored(): Promise<Stored | null> {
  if (!contender.stored) return null;
  const fresh = await open(job, true);
  await fresh.run(400);
  return fresh.stored!();
}

for (let run = 0; run < WARM_UP.runs; run++) await contender.run(WARM_UP.steps);
process.on('message', (question: Question) => {
  void (question === 'stored' ? stored() : msPerStep(question)).then((answer) => process.send!(answer));
});
process.on('disconnect', () => process.exit());
process.send!('ready');
