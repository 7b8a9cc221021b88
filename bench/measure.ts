// One contender's measurements, in a process of its own. It reads its job from the first argument.
import { CONTENDERS, type Name } from './contenders/index.ts';
import { type Setup, timeMs } from './workload.ts';

export interface Job extends Setup {
  name: Name;
  lengths: number[];
  crowd: boolean;
  storage: boolean;
}

export interface Sample {
  msPerStep: Record<number, number>;
  stepsPerSecond?: number;
  stored?: { bytes: number; snapshotBytes?: number };
}

const WARM_UP = { runs: 80, steps: 25 };
const CROWD = { runs: 100, steps: 20 };

const job = JSON.parse(process.argv[2]!) as Job;
const open = CONTENDERS[job.name];
const sample: Sample = { msPerStep: {} };

const contender = await open(job);
for (let run = 0; run < WARM_UP.runs; run++) await contender.run(WARM_UP.steps);
for (const steps of job.lengths) {
  // Short runs are repeated, so that each figure rests on at least 400 steps.
  const runs = Math.ceil(400 / steps);
  const ms = await timeMs(async () => {
    for (let run = 0; run < runs; run++) await contender.run(steps);
  });
  sample.msPerStep[steps] = ms / (runs * steps);
}
if (job.crowd) {
  const ms = await timeMs(() =>
    Promise.all(Array.from({ length: CROWD.runs }, () => contender.run(CROWD.steps))),
  );
  sample.stepsPerSecond = (CROWD.runs * CROWD.steps * 1000) / ms;
}
await contender.close?.();

if (job.storage && contender.stored) {
  const fresh = await open(job, true);
  await fresh.run(400);
  sample.stored = await fresh.stored?.();
}
process.stdout.write(JSON.stringify(sample));
