// One contender, in a process of its own. It measures whatever its parent asks for.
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

export type Question =
  | { type: 'time'; load: Load; leastMs: number }
  | { type: 'warm'; steps: number }
  | { type: 'stored'; steps: number };

export type Stored = Awaited<ReturnType<NonNullable<Contender['stored']>>>;

const WARM_UP_RUN_STEPS = 25;

const job = JSON.parse(process.argv[2]!) as Job;
const open = CONTENDERS[job.name];
const contender = await open(job);

/** A short load is repeated, so that a quick contender meets as much of the machine's noise as a slow one. */
async function msPerStep({ runs, steps }: Load, leastMs: number): Promise<number> {
  const start = performance.now();
  for (let repeats = 1; ; repeats++) {
    await Promise.all(Array.from({ length: runs }, () => contender.run(steps)));
    const ms = performance.now() - start;
    if (ms >= leastMs) return ms / (repeats * runs * steps);
  }
}

async function warmUp(steps: number): Promise<void> {
  for (let done = 0; done < steps; done += WARM_UP_RUN_STEPS) await contender.run(WARM_UP_RUN_STEPS);
}

/** What one run leaves in a store of its own. */
async function stored(steps: number): Promise<Stored | undefined> {
  if (!contender.stored) return undefined;
  const fresh = await open(job, true);
  await fresh.run(steps);
  return fresh.stored!();
}

function answerTo(question: Question): Promise<unknown> {
  if (question.type === 'time') return msPerStep(question.load, question.leastMs);
  return question.type === 'warm' ? warmUp(question.steps) : stored(question.steps);
}

process.on('message', (question: Question) => {
  void answerTo(question).then((answer) => process.send!({ answer }));
});
process.on('disconnect', () => process.exit());
process.send!({ answer: 'ready' });
