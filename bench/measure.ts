// One contender, in a process of its own. It warms up, and then measures whatever its parent asks for.
import { CONTENDERS, type Name } from './contenders/index.ts';
import { type Contender, type Setup, timeMs } from './workload.ts';

export interface Job extends Setup {
  name: Name;
}

/** Runs of that many steps: one after another, or `atOnce`. */
export interface Load {
  runs: number;
  steps: number;
  atOnce?: boolean;
}

export type Question = Load | 'stored';
export type Stored = Awaited<ReturnType<NonNullable<Contender['stored']>>>;

/** V8 goes on optimizing for about this long, for the peers too. */
const WARM_UP: Load = { runs: 400, steps: 25 };

const job = JSON.parse(process.argv[2]!) as Job;
const open = CONTENDERS[job.name];
const contender = await open(job);

async function msPerStep({ runs, steps, atOnce }: Load): Promise<number> {
  const ms = await timeMs(async () => {
    if (atOnce) await Promise.all(Array.from({ length: runs }, () => contender.run(steps)));
    else for (let run = 0; run < runs; run++) await contender.run(steps);
  });
  return ms / (runs * steps);
}

/** What one run of 400 steps leaves in a store of its own. */
async function stored(): Promise<Stored | null> {
  if (!contender.stored) return null;
  const fresh = await open(job, true);
  await fresh.run(400);
  return fresh.stored!();
}

await msPerStep(WARM_UP);
process.on('message', (question: Question) => {
  void (question === 'stored' ? stored() : msPerStep(question)).then((answer) => process.send!(answer));
});
process.on('disconnect', () => process.exit());
process.send!('ready');
