// Shows that the generated suites can fail: puts each deliberate fault into a copy of the tree, and expects a catch.
// Arguments choose faults by a part of their name.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { type Fault, FAULTS } from './faults/list.ts';

const ROOT = resolve(import.meta.dirname, '..');
const COPIED = [
  'actors',
  'guardrails',
  'harness',
  'machines',
  'model-based-tests',
  'test/support',
  'index.ts',
  'package.json',
  'tsconfig.json',
  'vitest.config.ts',
];
const SUITE_TIMEOUT_MS = 15 * 60_000;
/** A test that only runs out of time has caught nothing. */
const TIMED_OUT = /timed out in \d+ms|STACK_TRACE_ERROR/;

const vitestReport = z.object({
  success: z.boolean(),
  testResults: z.array(
    z.object({
      message: z.string(),
      assertionResults: z.array(z.object({ fullName: z.string(), failureMessages: z.array(z.string()) })),
    }),
  ),
});

interface Verdict {
  passed: boolean;
  /** The first test that failed by a check of its own. */
  caughtBy?: { test: string; problem: string };
  /** Whatever else went wrong, such as a file that does not load. */
  trouble: string;
}

function runSuite(copy: string, { suite, scenario = '' }: Fault): Verdict {
  const output = join(copy, 'report.json');
  const vitest = join(ROOT, 'node_modules/vitest/vitest.mjs');
  // A fault that only changes a count has not been caught, so the comparison with the manual is left out.
  const tests = [`model-based-tests/${suite}`, `--testNamePattern=^(?!.*the manual).*${scenario}`];
  rmSync(output, { force: true });
  const { error, stderr } = spawnSync(
    process.execPath,
    [vitest, 'run', '--bail=1', '--no-cache', '--reporter=json', `--outputFile=${output}`, ...tests],
    { cwd: copy, encoding: 'utf8', timeout: SUITE_TIMEOUT_MS, maxBuffer: 2 ** 26 },
  );
  if (error) throw error;

  const { success, testResults } = vitestReport.parse(JSON.parse(readFileSync(output, 'utf8')));
  const failures = testResults
    .flatMap(({ assertionResults }) => assertionResults)
    .flatMap(({ fullName: test, failureMessages }) => failureMessages.map((problem) => ({ test, problem })));
  const caughtBy = failures.find(({ problem }) => !TIMED_OUT.test(problem));
  const timeouts = failures.map(({ test }) => `"${test}" timed out.`);
  const trouble = [...timeouts, ...testResults.map(({ message }) => message), stderr].join('\n');
  return { passed: success, caughtBy, trouble };
}

/** The file with the fault in it. */
function withFault(copy: string, { name, file, from, to }: Fault): string {
  const pieces = readFileSync(join(copy, file), 'utf8').split(from);
  if (pieces.length === 2) return pieces.join(to);
  throw new Error(
    `The fault "${name}" no longer applies: ${file} holds its text ${pieces.length - 1} times. Update scripts/faults/list.ts.`,
  );
}

function isCaught(copy: string, fault: Fault): boolean {
  const path = join(copy, fault.file);
  const original = readFileSync(path);
  writeFileSync(path, withFault(copy, fault));
  const { caughtBy, trouble } = runSuite(copy, fault);
  writeFileSync(path, original);

  const problem = caughtBy?.problem.split('\n')[0]?.replace(/^Error: /, '');
  console.log(
    caughtBy
      ? `caught  ${fault.name}\n        ${caughtBy.test}\n        ${problem}`
      : `MISSED  ${fault.name}\n${trouble.trim()}`,
  );
  return caughtBy !== undefined;
}

function tryFaults(copy: string, faults: Fault[]): void {
  for (const path of COPIED) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'), 'junction');
  for (const fault of faults) withFault(copy, fault);

  for (const fault of new Map(faults.map((each) => [`${each.suite} ${each.scenario}`, each])).values()) {
    const { passed, caughtBy, trouble } = runSuite(copy, fault);
    if (!passed) throw new Error(`The suites fail with no fault put in.\n${caughtBy?.problem ?? trouble}`);
  }
  console.log('The unchanged copy passes.');

  const caught = faults.filter((fault) => isCaught(copy, fault));
  console.log(`${caught.length} of ${faults.length} faults were caught.`);
  if (caught.length < faults.length) process.exitCode = 1;
}

const wanted = process.argv.slice(2);
const chosen = FAULTS.filter(({ name }) => wanted.length === 0 || wanted.some((part) => name.includes(part)));
if (chosen.length === 0)
  throw new Error(`No fault is named like "${wanted.join('" or "')}". See scripts/faults/list.ts.`);

const folder = mkdtempSync(join(tmpdir(), 'detent-faults-'));
try {
  tryFaults(folder, chosen);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
