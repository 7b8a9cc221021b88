// Measures what must not grow with a session's length or with the number of runs that wait, and a step against the
// last release. `npm run bench:scale -- cancel large` runs only those parts.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRedis } from '../test/support/redis.ts';
import type { Files } from './files.ts';
import type { Part } from './large-results.ts';
import type { Limited } from './limiter.ts';
import type { LongSession } from './long-session.ts';
import { node } from './process.ts';
import { type StoreName, type Target, targetTable } from './report.ts';
import { compete } from './rounds.ts';
import type { Waiting } from './waiting.ts';

const folder = mkdtempSync(join(tmpdir(), 'detent-bench-'));
const redis = await startRedis();
const setup = { folder, redisUrl: redis.url };

async function onBoth<Result>(script: string, more: object = {}): Promise<Record<StoreName, Result>> {
  const on = (store: string): Promise<Result> =>
    node(['--expose-gc', script, JSON.stringify({ ...setup, store, ...more })]);
  return { SQLite: await on('sqlite'), Redis: await on('redis') };
}

const WARM = { warmUpSteps: 10_000, rounds: 7, leastMs: 1000 };

const PARTS: Record<string, () => Promise<Target[]>> = {
  async release() {
    const names = ['Detent, SQLite', 'Last release, SQLite', 'Detent, Redis', 'Last release, Redis'] as const;
    const steps = await compete(
      names.map((name) => ({ name, ...setup })),
      { ...WARM, loads: { 400: { runs: 1, steps: 400 } }, storedSteps: 400 },
    );
    return [
      {
        what: 'Time a step at 400 steps, to the release of format 1',
        most: 1,
        on: (store) =>
          steps[`Detent, ${store}`].msPerStep[400] / steps[`Last release, ${store}`].msPerStep[400],
      },
      {
        what: 'MB stored by a run of 400 steps',
        most: 1.2,
        on: (store) => steps[`Detent, ${store}`].stored!.bytes / 1e6,
      },
    ];
  },

  async compacting() {
    const names = ['Detent, SQLite, compacting', 'Detent, Redis, compacting'] as const;
    const steps = await compete(
      names.map((name) => ({ name, ...setup })),
      { ...WARM, rounds: 3, loads: { 400: { runs: 1, steps: 400 }, 4000: { runs: 1, steps: 4000 } } },
    );
    const on = (store: StoreName): number => {
      const { msPerStep } = steps[`Detent, ${store}, compacting`];
      return msPerStep[4000] / msPerStep[400];
    };
    return [{ what: 'Time a step at 4,000 steps, to that at 400, compacting', most: 1.5, on }];
  },

  async session() {
    const ratios = await onBoth<LongSession>('long-session.ts');
    const names = { turn: 'A turn', get: '`get`', respond: '`respond`', evidence: 'One piece of evidence' };
    return Object.entries(names).flatMap(([part, name]) =>
      Object.entries({ cpu: 'CPU', bytes: 'bytes read' }).map(([cost, unit]) => ({
        what: `${name}, at turn 2,000 to turn 200, ${unit}`,
        most: 1.2,
        on: (store) => ratios[store][part][cost],
      })),
    );
  },

  async cancel() {
    const ms = await onBoth<number>('cancel.ts');
    return [{ what: 'ms for a cancel to land, after 1,000 steps', most: 1000, on: (store) => ms[store] }];
  },

  async large() {
    const read = (part: Part): Promise<Record<StoreName, number>> => onBoth('large-results.ts', { part });
    await read('write');
    const readers = { events: 'ten event readers', piece: 'one piece of evidence', all: 'all the evidence' };
    const targets: Target[] = [];
    for (const [part, name] of Object.entries(readers)) {
      const mb = await read(part as Part);
      targets.push({
        what: `MB added by ${name}, of 50 results of 5 MB`,
        most: 300,
        on: (store) => mb[store],
      });
    }
    return targets;
  },

  async files() {
    const files = await onBoth<Files>('files.ts');
    return [
      {
        what: 'Waking a session with fifty 5 MB files, to one with none',
        most: 1.2,
        on: (store) => files[store].wakeRatio,
      },
      {
        what: 'MB of those files in one request to the model',
        most: 12.6,
        on: (store) => files[store].promptMb,
      },
    ];
  },

  async limiter() {
    const runs = await onBoth<Limited>('limiter.ts');
    return [
      {
        what: 'Failures of 500 runs, at a provider that takes 10 calls at once',
        most: 0,
        on: (store) => runs[store].failures,
      },
      { what: 'Rate limits that those got', most: 499, on: (store) => runs[store].rateLimits },
      { what: 'Their time, to the shortest possible', most: 1.5, on: (store) => runs[store].timeRatio },
    ];
  },

  async flood() {
    const ahead = await onBoth<number>('flood.ts');
    return [
      {
        what: "Runs of a flood of 5,000 that pass another tenant's, on 8 slots",
        most: 8,
        on: (store) => ahead[store],
      },
    ];
  },

  async link() {
    const failed = await node<number>(['slow-link.ts', JSON.stringify(setup)]);
    return [
      {
        what: 'Runs that fail beside 30 results of 5 MB, at 20 MB/s',
        most: 0,
        on: (store) => (store === 'Redis' ? failed : undefined),
      },
    ];
  },

  async waiting() {
    const runs = await onBoth<Waiting>('waiting.ts', { waitsFor: 'approval', count: 10_000 });
    return [
      { what: 'MB of heap added by 10,000 waiting runs', most: 20, on: (store) => runs[store].heapGrowthMb },
      { what: 'Idle CPU with those, in percent', most: 2, on: (store) => runs[store].idleCpuPercent },
      {
        what: 'Listing requests, 10,000 waiting to 100',
        most: 2,
        on: (store) => runs[store].many.listMs / runs[store].few.listMs,
      },
      { what: 'ms for a search among their requests', most: 500, on: (store) => runs[store].searchMs },
      {
        what: 'Answering one, 10,000 waiting to 100',
        most: 2,
        on: (store) => runs[store].many.answerMs / runs[store].few.answerMs,
      },
    ];
  },

  async suspended() {
    const runs = await onBoth<Waiting>('waiting.ts', { waitsFor: 'result', count: 100_000 });
    return [
      {
        what: 'MB of heap added by 100,000 suspended runs',
        most: 20,
        on: (store) => runs[store].heapGrowthMb,
      },
      { what: 'Idle CPU with those, in percent', most: 2, on: (store) => runs[store].idleCpuPercent },
      {
        what: 'Finishing one, 100,000 suspended to 100',
        most: 2,
        on: (store) => runs[store].many.answerMs / runs[store].few.answerMs,
      },
    ];
  },

  async workflow() {
    const ratio = await onBoth<number>('workflow.ts', { steps: 100, rounds: 100 });
    return [
      { what: "Time a workflow's step, to an agent's, in runs of 100", most: 1, on: (store) => ratio[store] },
    ];
  },

  async timers() {
    const missed = await onBoth<number>('timers.ts', { count: 10_000 });
    return [
      {
        what: 'Of 10,000 timers due together, those that do not fire once',
        most: 0,
        on: (store) => missed[store],
      },
    ];
  },
};

try {
  const targets: Target[] = [];
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) {
    if (!(name in PARTS))
      throw new Error(`There is no part "${name}". The parts are: ${Object.keys(PARTS).join(', ')}.`);
    process.stderr.write(`Measuring: ${name}\n`);
    targets.push(...(await PARTS[name]()));
  }
  console.log(targetTable(targets));
} finally {
  await redis.stop();
  rmSync(folder, { recursive: true, force: true });
}
