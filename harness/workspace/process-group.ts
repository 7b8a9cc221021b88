import { type ChildProcess, spawn, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { Writable } from 'node:stream';
import { messageOf, ToolError } from '../../guardrails/errors.ts';
import { REFUSED_SUFFIX } from './guarded.ts';
import { Output } from './output.ts';
import { codeOf } from './paths.ts';
import { hostProgram } from './programs.ts';

/**
 * Outlives the worker. Its input closes when the worker dies, even by SIGKILL; it then ends the group,
 * and does the part of the worker's clean-up that must not be skipped.
 */
const WATCHDOG = `
  read group || exit
  read never
  kill -s KILL -- "-$group"
  sleep 0.1
  for path; do mv -f "$path" "$path${REFUSED_SUFFIX}-$$"; done
`;

export interface Launch {
  argv: string[];
  /** Texts for descriptors 3 and up. */
  inputs: string[];
  cwd: string;
  env: Record<string, string>;
  timeoutMs: number;
  signal: AbortSignal;
  /** Paths to set aside if the worker dies while the command runs. */
  mustNotAppear: string[];
}

interface Ending {
  ended: 'exited' | 'timed_out' | 'cancelled';
  /** `null` unless it exited. As in a shell, 128 and up is a signal. */
  exitCode: number | null;
}

/** Runs a program in a process group of its own, none of which is left when this returns. */
export async function runGroup(launch: Launch): Promise<Ending & { output: string; omittedBytes: number }> {
  const output = await Output.open(hostProgram('mkfifo', launch.cwd) ?? '/usr/bin/mkfifo').catch(notStarted);
  try {
    const ending = await supervise(launch, output.writeEnd);
    return { ...ending, ...(await output.close()) };
  } catch (error) {
    await output.close();
    return notStarted(error);
  }
}

async function supervise(launch: Launch, outputFd: number): Promise<Ending> {
  const { argv, inputs, cwd, env, signal, mustNotAppear } = launch;
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'detent-watchdog', ...mustNotAppear], {
    detached: true,
    env: { PATH: '/usr/bin:/bin' },
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  try {
    await once(watchdog, 'spawn');
    watchdog.stdin.on('error', () => {});
    signal.throwIfAborted();
    const [program = '', ...args] = argv;
    const stdio: StdioOptions = ['ignore', outputFd, outputFd, ...inputs.map(() => 'pipe' as const)];
    // Detached, it also has no terminal into which it could type.
    const child = spawn(program, args, { cwd, env, detached: true, stdio });
    if (child.pid !== undefined) watchdog.stdin.write(`${child.pid}\n`);
    for (const [index, text] of inputs.entries()) {
      const pipe = child.stdio?.[3 + index];
      // If the program ends before it has read them, its exit code says why.
      if (pipe instanceof Writable) pipe.on('error', () => {}).end(text);
    }
    return await endingOf(child, launch);
  } finally {
    watchdog.kill('SIGKILL');
  }
}

function endingOf(child: ChildProcess, { timeoutMs, signal }: Launch): Promise<Ending> {
  const { promise, resolve, reject } = Promise.withResolvers<Ending>();
  const onAbort = (): void => resolve({ ended: 'cancelled', exitCode: null });
  const timer = setTimeout(() => resolve({ ended: 'timed_out', exitCode: null }), timeoutMs);
  signal.addEventListener('abort', onAbort);
  child.on('error', reject).on('exit', (code, killer) => {
    resolve({ ended: 'exited', exitCode: killer ? 128 + constants.signals[killer] : code });
  });
  return promise.finally(() => {
    clearTimeout(timer);
    signal.removeEventListener('abort', onAbort);
    killGroup(child);
  });
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // The group is already empty.
  }
}

export function notStarted(error: unknown): never {
  const isTooLong = codeOf(error) === 'E2BIG';
  const reason = isTooLong ? 'it is too long. Write it to a script and run that' : messageOf(error);
  throw new ToolError(`The command was not started: ${reason}.`, { cause: error });
}
