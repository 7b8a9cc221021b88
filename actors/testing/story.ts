import { clip } from '../../guardrails/wording.ts';

const UNITS = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };

/** In the largest unit that it is a whole number of, such as `14 d`. */
export function duration(ms: number): string {
  const [unit, unitMs] = Object.entries(UNITS).find(([, size]) => ms > 0 && ms % size === 0) ?? ['ms', 1];
  return `${ms / unitMs} ${unit}`;
}

export function brief(value: unknown): string {
  return clip(JSON.stringify(value) ?? 'nothing', 80);
}

/** A failure, told as the steps that lead to it. */
export function story(title: string, steps: string[], problem: string): Error {
  const lines = steps.map((step, at) => `  ${String(at + 1).padStart(2)}. ${step}`);
  return new Error([problem, '', `${title}:`, ...lines, ''].join('\n'));
}
