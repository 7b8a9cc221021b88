import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { defineTool, type Finding, type Tool } from '../tools/tool.ts';
import type { Boundary } from './boundary.ts';
import { gitViewOf } from './git-view.ts';
import { REFUSED_SUFFIX, setAsideNewcomers, survey } from './guarded.ts';
import { type Launch, notStarted, runGroup } from './process-group.ts';
import { type Access, type Sandbox, SANDBOX_HOME } from './sandbox.ts';

const DEFAULT_SECONDS = 120;
const MAX_SECONDS = 600;
/** Detent's own limit comes later than the command's, so that a slow command is a result and not a doubt. */
const TOOL_TIMEOUT_MS = (MAX_SECONDS + 60) * 1000;
const CLEAN_UP_AFTER_CANCEL_MS = 1000;
const INHERITED = /^(HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL))$/;
const USE_SHELL =
  'The workspace is read-only in shell_read. If you meant to change it, run the command with shell.';

const shellInput = z.strictObject({
  command: z.string().min(1).describe('Runs in a new shell, in the workspace folder, with no input'),
  timeout_seconds: z
    .number()
    .positive()
    .max(MAX_SECONDS)
    .optional()
    .describe(`${DEFAULT_SECONDS} by default`),
});
type ShellInput = z.output<typeof shellInput>;

const shellResult = z.object({
  ended: z.enum(['exited', 'timed_out', 'cancelled']),
  exitCode: z.number().nullable(),
  omittedBytes: z.number(),
  note: z.string().optional(),
  output: z.string(),
});
type ShellResult = z.output<typeof shellResult>;

interface Shell {
  boundary: Boundary;
  env: Record<string, string>;
}

const common = {
  input: shellInput,
  timeoutMs: TOOL_TIMEOUT_MS,
  preview: ({ command }: ShellInput): string => `$ ${command}`,
  summarize,
};

export function sandboxedShells(shell: Shell, sandbox: Sandbox): Tool[] {
  return [
    defineTool({
      ...common,
      name: 'shell_read',
      description:
        'Run a shell command that changes nothing, such as git log. Read-only workspace, no network.',
      tier: 'low',
      effects: ['process'],
      readOnly: true,
      workspaceBound: true,
      async execute(input, { signal }) {
        const result = await runSandboxed(shell, sandbox, 'read', input, signal);
        const failedSilently = result.exitCode !== 0 && result.ended === 'exited' && result.output === '';
        const wasRefused = /read-only file system|EROFS/i.test(result.output);
        return wasRefused || failedSilently ? { note: USE_SHELL, ...result } : result;
      },
    }),
    defineTool({
      ...common,
      name: 'shell',
      description:
        'Run a shell command that may change the workspace. No network. Background jobs end with it.',
      tier: 'mid',
      effects: ['write', 'process'],
      workspaceBound: true,
      // An approval given for the sandbox must not serve on a worker that has none.
      version: 'sandboxed',
      execute: (input, { signal }) => runSandboxed(shell, sandbox, 'write', input, signal),
    }),
  ];
}

export function unconfinedShell(shell: Shell): Tool {
  return defineTool({
    ...common,
    name: 'shell',
    description: "Run a shell command on the user's machine, with no sandbox. Background jobs end with it.",
    tier: 'high',
    effects: ['write', 'process', 'network'],
    version: 'unconfined',
    execute: (input, { signal }) => runGroup(launchOf(shell, input, signal)),
  });
}

async function runSandboxed(
  shell: Shell,
  sandbox: Sandbox,
  access: Access,
  input: ShellInput,
  signal: AbortSignal,
): Promise<ShellResult> {
  const { boundary } = shell;
  // Another Detent process may start to use this folder at any time, so it is covered from the start.
  if (access === 'write') await mkdir(join(boundary.root, '.detent'), { mode: 0o700 }).catch(() => {});
  const before = await survey(boundary, signal).catch(notStarted);
  const git = await gitViewOf(boundary.root, before.guarded).catch(notStarted);
  const { prefix, inputs } = sandbox.confine(access, before.guarded, git);
  const launch = launchOf(shell, input, signal);
  const result = await runGroup({
    ...launch,
    argv: [...prefix, ...launch.argv],
    inputs,
    env: { ...launch.env, HOME: SANDBOX_HOME, TMPDIR: '/tmp', LC_ALL: 'C.UTF-8', ...shell.env },
    mustNotAppear: access === 'write' ? before.absent : [],
  });
  if (access === 'read') return result;
  const cleanUp = setAsideNewcomers(boundary, before);
  // A cancelled call has two seconds to return. In a huge workspace the clean-up goes on behind it.
  const hurry = result.ended === 'cancelled' ? [setTimeout<string[]>(CLEAN_UP_AFTER_CANCEL_MS, [])] : [];
  const refused = await Promise.race([cleanUp, ...hurry]);
  if (refused.length === 0) return result;
  const names = refused.slice(0, 10).map((path) => boundary.nameOf(path));
  return {
    note: `A command may not create ${names.join(', ')}. Renamed to end in ${REFUSED_SUFFIX}.`,
    ...result,
  };
}

function launchOf({ boundary, env }: Shell, input: ShellInput, signal: AbortSignal): Launch {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  return {
    argv: [existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh', '-c', input.command],
    inputs: [],
    cwd: boundary.root,
    env: {
      ...Object.fromEntries(inherited.map(([name, value = '']) => [name, value])),
      PATH: [dirname(process.execPath), process.env.PATH ?? '/usr/bin:/bin'].join(delimiter),
      TERM: 'dumb',
      NO_COLOR: '1',
      ...env,
    },
    timeoutMs: (input.timeout_seconds ?? DEFAULT_SECONDS) * 1000,
    signal,
    mustNotAppear: [],
  };
}

function summarize(output: unknown): Finding {
  const { ended, exitCode, omittedBytes, note } = shellResult.parse(output);
  const facts = [ended === 'exited' ? `Exit code ${exitCode}.` : `Cut short: ${ended.replace('_', ' ')}.`];
  if (omittedBytes > 0) facts.push(`${omittedBytes} bytes of output were omitted.`);
  if (note) facts.push(note);
  return { summary: facts.join(' '), failed: exitCode !== 0, textField: 'output' };
}
