// npm run chaos -- [--runs 1000] [--workers 3] [--kills 50] [--freezes 10] [--restarts 3] [--minutes 15]
//                  [--failovers 0] [--replicas 1] [--crashers 2] [--flood 2000] [--provider 20] [--concurrency 64]
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { redisServer } from '../support/redis.ts';
import { chaos } from './chaos.ts';

const count = (least: number, usual: number) => z.coerce.number().int().min(least).default(usual);
const flags = z.object({
  runs: count(1, 1000),
  workers: count(1, 3),
  concurrency: count(1, 64),
  kills: count(0, 50),
  freezes: count(0, 10),
  restarts: count(0, 3),
  failovers: count(0, 0),
  replicas: z.coerce.number().int().min(0).max(1).default(1),
  crashers: count(0, 2),
  flood: count(0, 2000),
  provider: count(0, 20),
  minutes: count(1, 15),
});
const options = Object.fromEntries(
  Object.keys(flags.shape).map((flag) => [flag, { type: 'string' as const }]),
);
const given = flags
  .refine(({ runs, kills, freezes, restarts, failovers, crashers }) => {
    const faults = kills + freezes + restarts + failovers + crashers;
    return faults > 0 && runs >= faults;
  }, 'Give at least one fault, and at least one run for each.')
  .safeParse(parseArgs({ options }).values);
if (!given.success) console.error(z.prettifyError(given.error));
if (!given.success || !redisServer) process.exit(2);

const { minutes, ...plan } = given.data;
const stopping = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort());
setTimeout(() => stopping.abort(), minutes * 60_000).unref();

console.log(`${plan.runs} runs of 5 writes on ${plan.workers} workers, for ${minutes} minutes at most.`);
const { problems, figures } = await chaos({ ...plan, signal: stopping.signal });
console.table({ ...figures, seconds: Math.round(process.uptime()) });
console.log(problems.join('\n') || 'No duplicate line, no lost run, no stuck run, and no false receipt.');
process.exitCode = problems.length > 0 ? 1 : 0;
