// What the suites have covered: printed, and held against the manual.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

export function report(subject: string, figures: Record<string, number | string>): void {
  const parts = Object.entries(figures).map(([what, count]) => `${count.toLocaleString('en')} ${what}`);
  process.stdout.write(`${subject.padEnd(32)}${parts.join(', ')}\n`);
}

/** Expects docs/testing.md to hold the phrase, whatever its padding and its commas between thousands. */
export function manualSays(phrase: string): void {
  const manual = readFileSync(new URL('../../docs/testing.md', import.meta.url), 'utf8');
  const plain = manual.replaceAll(/\s+/g, ' ').replaceAll(/(?<=\d),(?=\d)/g, '');
  expect.soft(plain.includes(phrase), `docs/testing.md should say "${phrase}"`).toBe(true);
}
