// Measures Detent beside its peers, all in one run, and redraws the chart in the docs.
import { execFile, execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startRedis } from '../test/support/redis.ts';
import { chartOf } from './chart.ts';
import { CONTENDERS, type Name } from './contenders/index.ts';
import type { Job, Sample } from './measure.ts';
import { type Results, report } from './report.ts';
import type { Waiting } from './waiting.ts';
import { median } from './workload.ts';

const ROUNDS = 3;
const root = join(import.meta.dirname, '..');
// Nothing may be traced to a vendor while it is measured.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^LANG(CHAIN|SMITH)_/.test(name)),
);

async function node<Result>(args: string[], cwd = import.meta.dirname): Promise<Result> {
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env });
  return JSON.parse(stdout) as Result;
}

function jobFor(name: Name, round: number): Pick<Job, 'name' | 'lengths' | 'crowd' | 'storage'> {
  if (name.endsWith('compacting')) return { name, lengths: [400, 4000], crowd: false, storage: false };
  return { name, lengths: [10, 100, 400], crowd: true, storage: round === 0 };
}

function medianOf(samples: Sample[]): Sample {
  const [first] = samples;
  const msPerStep = Object.keys(first.msPerStep).map((steps) => [
    steps,
    median(samples.map((sample) => sample.msPerStep[Number(steps)])),
  ]);
  const stepsPerSecond = first.stepsPerSecond && median(samples.map((sample) => sample.stepsPerSecond!));
  return { msPerStep: Object.fromEntries(msPerStep), stepsPerSecond, stored: first.stored };
}

/** Of the built package, each time in a new process. */
async function importTimes(): Promise<Results['importMs']> {
  const timing = (names: string[]): string[] => [
    '--input-type=module',
    '--eval',
    `const start = performance.now(); for (const name of ${JSON.stringify(names)}) await import(name); console.log(performance.now() - start)`,
  ];
  const [detent, langgraph]: [number[], number[]] = [[], []];
  for (let round = 0; round < 9; round++) {
    detent.push(await node(timing(['detent', 'detent/sqlite']), root));
    langgraph.push(await node(timing(['@langchain/langgraph'])));
  }
  return { detent: median(detent), langgraph: median(langgraph) };
}

execFileSync('npm', ['run', '--silent', 'build'], { cwd: root, stdio: ['ignore', 2, 2] });
const folder = mkdtempSync(join(tmpdir(), 'detent-bench-'));
const [plain, synced] = await Promise.all([startRedis(), startRedis(['--appendfsync', 'always'])]);
try {
  const names = Object.keys(CONTENDERS) as Name[];
  const samples = new Map(names.map((name) => [name, [] as Sample[]]));
  // Round by round, so that a slow minute of the machine falls on all alike.
  for (let round = 0; round < ROUNDS; round++) {
    for (const name of names) {
      process.stderr.write(`Round ${round + 1} of ${ROUNDS}: ${name}\n`);
      const job: Job = {
        ...jobFor(name, round),
        folder,
        redisUrl: name.includes('synced') ? synced.url : plain.url,
      };
      samples.get(name)!.push(await node(['measure.ts', JSON.stringify(job)]));
    }
  }
  process.stderr.write('10,000 waiting runs, and import times\n');
  const waitingOn = (store: string): Promise<Waiting> =>
    node(['--expose-gc', 'waiting.ts', JSON.stringify({ folder, redisUrl: plain.url, store })]);
  const results: Results = {
    steps: Object.fromEntries(names.map((name) => [name, medianOf(samples.get(name)!)])) as Results['steps'],
    waiting: { SQLite: await waitingOn('sqlite'), Redis: await waitingOn('redis') },
    importMs: await importTimes(),
  };
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}\n\n${report(results)}`,
  );
  writeFileSync(join(root, 'docs/images/bench.svg'), chartOf(results.steps));
} finally {
  await Promise.all([plain.stop(), synced.stop()]);
  rmSync(folder, { recursive: true, force: true });
}
