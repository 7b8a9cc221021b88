import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { getDefaultEnvironment, StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { messageOf } from '../../guardrails/errors.ts';
import { within } from '../tools/within.ts';
import { withExactIntegers } from './exact.ts';
import type { StdioServer } from './settings.ts';
import { SessionGone } from './undelivered.ts';

const GRACE_MS = 1000;
const LONGEST_MESSAGE_BYTES = 64 * 2 ** 20;
const KEPT_STDERR_CHARS = 2000;
/** Waits for its input to close, which happens however Detent ends, and then ends a process group. */
const WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';
/** How to get through a company's proxy and trust its certificates, for Node, Python, npm, uv, curl and git. */
const NETWORK_SETTING = new RegExp(
  '^((HTTPS?|ALL|NO)_PROXY|NODE_(EXTRA_CA_CERTS|USE_ENV_PROXY|USE_SYSTEM_CA)|SSL_CERT_(FILE|DIR)|' +
    '(REQUESTS|CURL|AWS)_CA_BUNDLE|PIP_CERT|UV_NATIVE_TLS|GIT_SSL_CAINFO|NPM_CONFIG_(PROXY|HTTPS_PROXY|NOPROXY|CAFILE))$',
  'i',
);

export function stdioTransport({ command, args = [], env = {}, cwd }: StdioServer): Transport {
  const given = Object.entries(env).flatMap(([name, value]) =>
    value === undefined || name.startsWith('DETENT_') ? [] : [[name, value] as const],
  );
  // Programs differ on which letter case wins, so a name in `env` replaces both.
  const overridden = new Set(Object.keys(env).map((name) => name.toUpperCase()));
  const network = Object.entries(process.env).flatMap(([name, value = '']) =>
    NETWORK_SETTING.test(name) && !overridden.has(name.toUpperCase()) ? [[name, value] as const] : [],
  );
  const program = {
    command,
    args: [...args],
    env: { ...getDefaultEnvironment(), ...Object.fromEntries([...network, ...given]) },
    cwd,
  };
  // Windows has no process groups, and there Node itself ties a child's life to its parent's.
  return process.platform === 'win32' ? new StdioClientTransport(program) : new GroupTransport(program);
}

/**
 * Runs the server in a process group of its own. The client's stdio transport ends only the process
 * that it started, which is often just `npx`, and ends nothing when Detent is killed.
 */
export class GroupTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #program: StdioServer;
  #partLine = '';
  #partBytes = 0;
  #child: ChildProcessWithoutNullStreams | undefined;
  #ended: Promise<void> = Promise.resolve();
  #ending: string | undefined;
  #stderr = '';

  constructor(program: StdioServer) {
    this.#program = program;
  }

  /** How the server ended and what it last wrote to stderr, once it has ended. */
  get lastWords(): string | undefined {
    return this.#ending && [this.#ending, this.#stderr.trim()].filter(Boolean).join(': ');
  }

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.#program;
    const child = spawn(command, args, { env, cwd, detached: true });
    if (child.pid === undefined) {
      const [error] = await once(child, 'error');
      throw new Error(`${messageOf(error)}. Check its command${cwd === undefined ? '' : ' and cwd'}.`);
    }
    this.#child = child;
    this.#ended = this.#supervise(child);
    // A failed write is reported to its sender.
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8').on('data', (text: string) => this.#receive(text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-KEPT_STDERR_CHARS);
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const stdin = this.#child?.stdin;
    if (!stdin?.writable) throw new SessionGone('the server has ended');
    const error = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) => {
      stdin.write(serializeMessage(message), resolve);
    });
    if (error) throw error.code === 'EPIPE' ? new SessionGone('the server has closed its input') : error;
  }

  /** Closes its input, as the protocol asks, and gets firmer if that is not enough. */
  async close(): Promise<void> {
    this.#child?.stdin.end();
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      await within(GRACE_MS, () => this.#ended).catch(() => signalGroup(this.#child, signal));
    }
    await this.#ended;
  }

  async #supervise(child: ChildProcessWithoutNullStreams): Promise<void> {
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'detent-watchdog', String(child.pid)], {
      detached: true,
      env: { PATH: '/usr/bin:/bin' },
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // Without a shell there is no watchdog, and a server still sees its own input close.
    watchdog.on('error', () => {});
    const drained = new Promise((resolve) => child.once('close', resolve));
    await new Promise((resolve) => child.once('exit', resolve));
    this.#ending ??= child.signalCode
      ? `it got ${child.signalCode}`
      : `it exited with status ${child.exitCode}`;
    signalGroup(child, 'SIGKILL');
    signalGroup(watchdog, 'SIGKILL');
    // A last reply may still be in the pipe, which a process that left the group could hold open for ever.
    await within(GRACE_MS, () => drained).catch(() => {});
    child.stdout.destroy();
    child.stderr.destroy();
    this.onclose?.();
  }

  #receive(text: string): void {
    const lines = text.split('\n');
    const rest = lines.pop() ?? '';
    for (const line of lines) {
      const message = readMessage(this.#partLine + line);
      [this.#partLine, this.#partBytes] = ['', 0];
      if (message) this.onmessage?.(message);
    }
    this.#partBytes += Buffer.byteLength(rest);
    if (this.#partBytes <= LONGEST_MESSAGE_BYTES) {
      this.#partLine += rest;
    } else {
      this.#ending ??= `it sent a message of over ${LONGEST_MESSAGE_BYTES} bytes`;
      signalGroup(this.#child, 'SIGKILL');
    }
  }
}

function readMessage(line: string): JSONRPCMessage | undefined {
  try {
    return deserializeMessage(withExactIntegers(line));
  } catch {
    // Servers log to stdout by mistake.
    return undefined;
  }
}

function signalGroup(leader: ChildProcess | undefined, signal: NodeJS.Signals): void {
  try {
    if (leader?.pid !== undefined) process.kill(-leader.pid, signal);
  } catch {
    // The group is already gone.
  }
}
