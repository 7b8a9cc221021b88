// Measures Detent beside its peers, all in one run, and redraws the chart in the docs.
// `npm run bench -- --small` only shows that every contender works, and its figures mean nothing.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startRedis } from '../test/support/redis.ts';
import { chartOf } from './chart.ts';
import { CONTENDERS, type Name } from './contenders/index.ts';
import { findPostgres, startPostgres } from './postgres.ts';
import { node } from './process.ts';
import { type Results, report } from './report.ts';
import { compete, firstRuns } from './rounds.ts';
import { median } from './workload.ts';

const FULL = {
  loads: { alone: { runs: 1, steps: 400 }, crowd: { runs: 100, steps: 20 } },
  warmUpSteps: 6000,
  rounds: 5,
  leastMs: 1000,
  mostMs: 8000,
  newProcesses: 3,
  imports: 9,
};

const SMALL: typeof FULL = {
  ...FULL,
  loads: { alone: { runs: 1, steps: 20 }, crowd: { runs: 10, steps: 5 } },
  warmUpSteps: 25,
  rounds: 1,
  leastMs: 0,
  newProcesses: 1,
  imports: 1,
};

const root = join(import.meta.dirname, '..');
/** Of the built package, each time in a new process. */
async function importTimes(processes: number): Promise<Results['importMs']> {
  const timing = (names: string[]): string[] => [
    '--input-type=module',
    '--eval',
    `const start = performance.now(); for (const name of ${JSON.stringify(names)}) await import(name); console.log(performance.now() - start)`,
  ];
  const [detent, langgraph]: [number[], number[]] = [[], []];
  for (let round = 0; round < processes; round++) {
    detent.push(await node(timing(['detent', 'detent/sqlite']), root));
    langgraph.push(await node(timing(['@langchain/langgraph'])));
  }
  return { detent: median(detent), langgraph: median(langgraph) };
}

const { small } = parseArgs({ options: { small: { type: 'boolean' } } }).values;
const plan = small ? SMALL : FULL;
const postgresPrograms = findPostgres();
execFileSync('npm', ['run', '--silent', 'build'], { cwd: root, stdio: ['ignore', 2, 2] });

const folder = mkdtempSync(join(tmpdir(), 'detent-bench-'));
const servers: { url: string; stop(): Promise<void> }[] = [];
try {
  servers.push(await startRedis());
  servers.push(await startRedis(['--appendfsync', 'always']));
  servers.push(await startPostgres(postgresPrograms));
  const [plain, synced, postgres] = servers;
  const jobs = (Object.keys(CONTENDERS) as Name[])
    .filter((name) => !/^Last release|compacting$/.test(name))
    .map((name) => ({
      name,
      folder,
      redisUrl: name.includes('synced') ? synced.url : plain.url,
      postgresUrl: postgres.url,
    }));
  const { loads } = plan;
  const results: Results = {
    loads,
    importMs: await importTimes(plan.imports),
    first: await firstRuns(jobs, loads.alone.steps, plan.newProcesses),
    warm: await compete(jobs, { ...plan, storedSteps: loads.alone.steps }),
  };
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`;
  console.log(`From one run on ${machine}.\n\n${report(results)}`);
  if (!small) writeFileSync(join(root, 'docs/images/bench.svg'), chartOf(results.warm));
} finally {
  await Promise.all(servers.map((server) => server.stop()));
  rmSync(folder, { recursive: true, force: true });
}
