// Shows that reading a model's output takes linear time: 8 times the input should take about 8 times
// as long, where a quadratic reader takes 64. Run: node bench/normalize.ts
import { evaluate } from '../guardrails/evaluate.ts';
import { parseReply } from '../guardrails/normalize/actions.ts';
import { parseArguments } from '../guardrails/normalize/arguments.ts';

const LIMITS = { argumentBytes: 2 ** 20, argumentDepth: 64 };
const LARGE = LIMITS.argumentBytes - 64;
const GROWTH = 8;
const WORST_RATIO = 32;
/** Below this, the ratio is the timer's noise, and far from what a quadratic reader would take. */
const NOISE_MS = 5;

/** A head, a piece that is repeated up to the size, and a tail. */
const SHAPES: Record<string, [string, string, string]> = {
  'valid JSON': ['{"a":[', '{"b":"text"},', '1]}'],
  Python: ["{'a':[", "{'b':True},", ']}'],
  'raw newlines': ['{"a":"', 'line\n', '"}'],
  escapes: ["{'a':'", '\\"', "'}"],
  'cut off': ['{"a":[', '"text",', '"te'],
  'stray quotes': ['{"a":"', 'x" ', '"}'],
  'one object repeated': ['', '{"a":1}', ''],
  'braces in trailing prose': ['{"a":1} ', '{ x ', ''],
  'open brackets': ['', '[', ''],
  'white space': ['{', ' ', ''],
  backticks: ['', '`', ''],
  comments: ['{', '/**/', '}'],
  digits: ['{"a":', '1', '}'],
  'tagged calls': ['', '<tool_call>{"name":"a","arguments":{}}</tool_call>', ''],
  citations: ['[e1', ', e1', ''],
};

function fastestMs([head, piece, tail]: [string, string, string], size: number): number {
  const text = head + piece.repeat(size / piece.length) + tail;
  const timesMs = Array.from({ length: 7 }, () => {
    const start = performance.now();
    parseArguments(text, LIMITS);
    parseReply(text);
    evaluate(text, { hasEvidence: () => true });
    return performance.now() - start;
  });
  return Math.min(...timesMs);
}

const rows = Object.entries(SHAPES).map(([shape, parts]) => {
  const largeMs = fastestMs(parts, LARGE);
  const ratio = largeMs / fastestMs(parts, LARGE / GROWTH);
  if (ratio > WORST_RATIO && largeMs > NOISE_MS) process.exitCode = 1;
  return { shape, 'ms at 1 MiB': Number(largeMs.toFixed(1)), 'ratio to 128 KiB': Number(ratio.toFixed(1)) };
});
console.table(rows);
