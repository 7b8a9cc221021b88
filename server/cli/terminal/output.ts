import type { Logger } from 'detent';
import { brief, safe } from './text.ts';

/** Whether a person is there to be asked. */
export function isAttended(): boolean {
  return process.stdin.isTTY && process.stdout.isTTY;
}

export function print(...lines: string[]): void {
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** One value a line. The escapes of `safe` are JSON's own, so the value is unchanged. */
export function printJson(value: unknown): void {
  print(safe(JSON.stringify(value)));
}

export function complain(message: string): void {
  process.stderr.write(`detent: ${safe(message).trim()}\n`);
}

/** A command may connect twice, and a retry may fail again and again. Once is enough to say so. */
const logged = new Set<string>();

function logLine(fields: Record<string, unknown>, message: string): void {
  const details = Object.entries(fields).map(([name, value]) => {
    const text = value instanceof Error ? value.message : value;
    return `${name}: ${brief(typeof text === 'string' ? text : (JSON.stringify(text) ?? ''))}`;
  });
  const line = details.length > 0 ? `${message} (${details.join(', ')})` : message;
  if (!logged.has(line)) complain(line);
  logged.add(line);
}

export const silentLogger: Logger = { info: () => {}, warn: () => {}, error: () => {} };
export const terminalLogger: Logger = { ...silentLogger, warn: logLine, error: logLine };
