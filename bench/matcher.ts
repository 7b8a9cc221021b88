// Recall on the tool-retrieval corpus, and the time of one match among 10,000 tools.
// Run: node --conditions=detent-source bench/matcher.ts
import { Registry } from '../harness/registry/registry.ts';
import { readRetrieval, recallAt16 } from '../test/registry/corpus.ts';
import { findCorpus } from '../test/support/programs.ts';
import { timeMs } from './workload.ts';

const TOOLS = 10_000;
const TARGET_MS = 10;

const folder = findCorpus('tool-retrieval');
if (!folder) process.exit(1);
const { tools, queries } = readRetrieval(folder);
console.log(
  `recall@16, ${tools.length} tools, ${queries.length} queries: ${(await recallAt16({ tools, queries })).toFixed(3)}`,
);

// Copies of the corpus: each term is then in ten times as many tools, which is what costs time.
const registry = new Registry({ maxTools: TOOLS });
const registerMs = await timeMs(() => {
  for (let index = 0; index < TOOLS; index++) {
    const tool = tools[index % tools.length];
    registry.add({ ...tool, name: `${tool.name}_${Math.floor(index / tools.length)}` });
  }
});
const indexMs = await timeMs(() => registry.match('', 16));

const times: number[] = [];
for (const { query } of queries) times.push(await timeMs(() => registry.match(query, 16)));
times.sort((a, b) => a - b);
const percentile = (share: number): number => times[Math.floor(times.length * share)] ?? NaN;

const prose = queries.map(({ query }: { query: string }) => query).join(' ');
const paste = prose.repeat(Math.ceil(2 ** 20 / prose.length)).slice(0, 2 ** 20);
const pasteMs = await timeMs(() => registry.match(paste, 16));

const figures = {
  register: registerMs,
  'first match, which builds the index': indexMs,
  'match, median': percentile(0.5),
  'match, 99th percentile': percentile(0.99),
  'match of a 1 MiB text': pasteMs,
};
for (const [what, ms] of Object.entries(figures)) console.log(`${TOOLS} tools, ${what}: ${ms.toFixed(2)} ms`);
if (!(percentile(0.99) < TARGET_MS)) process.exitCode = 1;
