import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './scratch.ts';

export type Ledger = ReturnType<typeof newLedger>;

/** A file outside the runtime, to which a tool appends when it really acts. Any process can write to `path`. */
export function newLedger() {
  const path = join(scratch(), 'ledger');
  appendFileSync(path, '');
  return {
    path,
    append: (line: string) => appendFileSync(path, `${line}\n`),
    lines: () => readFileSync(path, 'utf8').split('\n').slice(0, -1),
  };
}
