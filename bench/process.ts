import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

// Nothing may be traced to a vendor while it is measured.
export const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^LANG(CHAIN|SMITH)_/.test(name)),
);

/** Runs a new process, and gives the JSON that it prints. */
export async function node<Result>(args: string[], cwd = import.meta.dirname): Promise<Result> {
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env });
  return JSON.parse(stdout) as Result;
}
