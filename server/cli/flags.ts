import { InvalidArgumentError } from 'commander';

/** What every command takes. */
export interface Flags {
  config?: string;
  store?: string;
  model?: string;
  contextTokens?: number;
  workspace?: string;
  mcp?: string;
  json?: boolean;
}

export interface WorkerFlags extends Flags {
  concurrency?: number;
  leaseMs?: number;
  /** In milliseconds. */
  retention?: number;
  logLevel?: string;
}

export interface TaskFlags extends Flags {
  agent?: string;
  session?: string;
  continue?: boolean;
  /** Paths of images and PDFs. */
  attach?: string[];
  until?: 'stopped' | 'ended';
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export const tokenCount = wholeNumber(1000, 100_000_000);

export function duration(text: string): number {
  const [, count, unit = ''] = /^([1-9]\d{0,5})([smhd])$/.exec(text) ?? [];
  const unitMs = UNIT_MS[unit];
  if (!unitMs) throw new InvalidArgumentError('Give a number and a unit (s, m, h or d), such as 30d.');
  return Number(count) * unitMs;
}

export function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError(`Give JSON in single quotes, such as '{"usd": 20}'.`);
  }
}

export function eventOrType(text: string): unknown {
  return /^\s*[{["']/.test(text) ? json(text) : { type: text };
}

/** For an option that can also be repeated. */
export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => filled(item).trim())];
}

/** An unset shell variable gives an empty value, which must not stand for the default, or for every host. */
export function filled(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('Give it a value, or leave the option out.');
  return text;
}
