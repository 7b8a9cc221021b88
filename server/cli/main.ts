import { Console } from 'node:console';
import { CommanderError } from 'commander';
import { DetentError } from 'detent';
import { EXIT, type ExitStatus } from './exit.ts';
import { reasonOf } from './misuse.ts';
import { execute } from './program.ts';
import { complain, printJson } from './terminal/output.ts';

export async function main(args: string[]): Promise<never> {
  const wantsJson = args.includes('--json');
  // What a config or a tool logs must not end up in the JSON.
  if (wantsJson) globalThis.console = new Console(process.stderr);
  // A reader that has gone, as in `detent runs | head`, is no reason to abandon a running tool.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const status = await execute(args).catch((error: unknown) => report(error, wantsJson));

  // A config may have opened connections that would keep the process alive.
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((resolve) => stream.write('', resolve));
  }
  process.exit(status);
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
    const problem = error.message.replace(/^error: /, '');
    return { code: 'invalid_input', message: `${problem}\nSee detent --help, or detent <command> --help.` };
  }
  return {
    code: 'unexpected',
    message: `${reasonOf(error)}. Set DETENT_DEBUG=1 to see where this came from.`,
  };
}
