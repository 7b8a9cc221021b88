import { Console } from 'node:console';
import { CommanderError } from 'commander';
import { DetentError } from 'detent';
import { EXIT, type ExitStatus } from './exit.ts';
import { codeOf, reasonOf } from './misuse.ts';
import { execute } from './program.ts';
import { complain, printJson } from './terminal/output.ts';

export async function main(args: string[]): Promise<never> {
  const wantsJson = args.includes('--json');
  // What a config or a tool logs must not end up in the JSON.
  if (wantsJson) globalThis.console = new Console(process.stderr);
  // A reader that has gone, as in `detent runs | head`, is no reason to abandon a running tool.
  let writeError: Error | undefined;
  process.stdout.on('error', (error) => (writeError ??= error));
  process.stderr.on('error', () => {});

  const status = await execute(args).catch((error: unknown) => report(error, wantsJson));

  await flush(process.stdout);
  const isLost = writeError !== undefined && codeOf(writeError) !== 'EPIPE';
  if (isLost) complain(`The output could not be written: ${reasonOf(writeError)}. Check where it goes.`);
  await flush(process.stderr);
  // A config may have opened connections that would keep the process alive.
  process.exit(isLost && status === EXIT.done ? EXIT.failed : status);
}

function flush(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.write('', resolve));
}

function report(error: unknown, wantsJson: boolean): ExitStatus {
  if (error instanceof CommanderError && error.exitCode === 0) return EXIT.done;
  const { code, message } = explain(error);
  complain(message);
  if (process.env.DETENT_DEBUG) console.error(error);
  if (wantsJson) printJson({ error: { code, message } });
  return code === 'unexpected' ? EXIT.failed : EXIT.misuse;
}

function explain(error: unknown): { code: string; message: string } {
  if (error instanceof DetentError) return error;
  if (error instanceof CommanderError) {
    // Commander answers `help` for an unknown command with the general help, and no message.
    const problem =
      error.code === 'commander.help' ? 'unknown command' : error.message.replace(/^error: /, '');
    return { code: 'invalid_input', message: `${problem}\nSee detent --help, or detent <command> --help.` };
  }
  return {
    code: 'unexpected',
    message: `${reasonOf(error)}. Set DETENT_DEBUG=1 to see where this came from.`,
  };
}
