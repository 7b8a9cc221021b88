import { appendFileSync, readFileSync } from 'node:fs';

export interface Line {
  runId: string;
  step: number;
  callId: string;
  pid: number;
}

export function append(path: string, line: Line) {
  appendFileSync(path, `${JSON.stringify(line)}\n`);
}

export function read(path: string): Line[] {
  const whole = readFileSync(path, 'utf8').split('\n').slice(0, -1);
  return whole.map((line) => JSON.parse(line));
}
