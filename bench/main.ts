// Measures Detent beside its peers, all in one run, and redraws the chart in the docs.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRedis } from '../test/support/redis.ts';
import { chartOf } from './chart.ts';
import { CONTENDERS, type Name } from './contenders/index.ts';
import { env, node } from './process.ts';
import { type Results, report } from './report.ts';
import { compete } from './rounds.ts';
import type { Waiting } from './waiting.ts';
import { median } from './workload.ts';

const root = join(import.meta.dirname, '..');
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
  const jobs = (Object.keys(CONTENDERS) as Name[])
    .filter((name) => !name.startsWith('Last release'))
    .map((name) => ({
      name,
      folder,
      redisUrl: name.includes('synced') ? synced.url : plain.url,
    }));
  const steps = await compete(jobs, env);
  process.stderr.write('10,000 waiting runs, and import times\n');
  const waitingOn = (store: string): Promise<Waiting> =>
    node([
      '--expose-gc',
      'waiting.ts',
      JSON.stringify({ folder, redisUrl: plain.url, store, waitsFor: 'approval', count: 10_000 }),
    ]);
  const results: Results = {
    steps,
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
