// Each command's code is imported when it is chosen, so that none pays for what another needs.
import { Argument, Command, Option } from 'commander';
import type { Reply } from 'detent';
import { callResult, checked, erasure, reply, runFilter, workflowEvent } from '../../actors/api/inputs.ts';
import { ownPackage } from '../package.ts';
import { EXIT, type ExitStatus } from './exit.ts';
import {
  commaList,
  duration,
  eventOrType,
  filled,
  type Flags,
  json,
  tokenCount,
  wholeNumber,
} from './flags.ts';
import { misuse } from './misuse.ts';

type Finish = (status: ExitStatus) => void;

const OUTCOMES = ['applied', 'not_applied'];
const LOG_LEVELS = ['info', 'warn', 'error', 'silent'];
const EPILOGUE = `
With no command, detent serves. New here? Try: detent demo

Exit status: 0 answered, 1 failed or cancelled, 2 misuse, 3 waiting, 4 guarded.`;

export async function execute(args: string[]): Promise<ExitStatus> {
  let status: ExitStatus = EXIT.done;
  const program = createProgram((result) => (status = result));
  await program.parseAsync(namesCommand(program, args) ? args : ['serve', ...args], { from: 'user' });
  return status;
}

export function createProgram(finish: Finish): Command {
  const program = new Command('detent')
    .description('A durable runtime for AI agents whose tools change real things.')
    .version(ownPackage().version)
    .option('--config <file>', 'the config (default: detent.config.ts, .mts, .js or .mjs)', filled)
    .option('--store <place>', 'a SQLite file or a redis:// URL (default: .detent/detent.db)', filled)
    .option(
      '--model <provider:model>',
      'such as deepseek:deepseek-flash; fallbacks follow, after commas',
      filled,
    )
    .option('--context-tokens <count>', "the model's context window (default: 128000)", tokenCount)
    .option('--workspace <folder>', 'where the work is done (default: the current folder)', filled)
    .option('--mcp <file>', 'MCP servers for the workspace agent, as an mcpServers file', filled)
    .option('--json', 'print only JSON on stdout')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  addTasks(program.commandsGroup('Give an agent work:'), finish);
  addServices(program.commandsGroup('Keep agents running:'), finish);
  addReplies(program.commandsGroup('Answer a waiting run:'), finish);
  addSignals(program, finish);
  addLookups(program.commandsGroup('Stored runs:'), finish);
  program.commandsGroup('Help:').helpCommand(true);
  return program;
}

/** Commander's own default command would take a misspelt command for an argument of `serve`. */
function namesCommand(program: Command, [first, ...rest]: string[]): boolean {
  if (first === undefined) return false;
  if (!first.startsWith('-') || ['-h', '--help', '-V', '--version'].includes(first)) return true;
  const [name, value] = first.split('=');
  const option = program.options.find(({ long }) => long === name);
  if (!option) return false;
  return namesCommand(program, option.required && value === undefined ? rest.slice(1) : rest);
}

function addTasks(program: Command, finish: Finish): void {
  const run = program
    .command('run')
    .description('do one task, and ask for approvals at the terminal')
    .argument('[task...]', "what to do, or a workflow's input as JSON (default: standard input)")
    .addOption(
      new Option('--until <point>', 'with ended, stay through every wait, even with no terminal').choices([
        'stopped',
        'ended',
      ]),
    )
    .action(async (words: string[]) => {
      const { runTask } = await import('./commands/run.ts');
      finish(await runTask(words, run.optsWithGlobals()));
    });
  const chat = program
    .command('chat')
    .description('talk with an agent, one task after another')
    .action(async () => {
      const { converse } = await import('./commands/chat.ts');
      finish(await converse(chat.optsWithGlobals()));
    });
  for (const command of [run, chat]) {
    command
      .option('--agent <name>', 'which agent or workflow, when there are several', filled)
      .option('--session <id>', 'go on with this session, or open it', filled)
      .addOption(
        new Option('-c, --continue', 'go on with your latest session with the agent').conflicts('session'),
      )
      .option(
        '--attach <file>',
        'send an image or a PDF with the first message; can be repeated',
        (path, earlier?: string[]) => [...(earlier ?? []), filled(path)],
      );
  }
  program
    .command('demo')
    .description('watch a refund survive kill -9 (scripted model, no key needed)')
    .action(async () => {
      const { showDemo } = await import('./demo/story.ts');
      finish(await showDemo(program.opts()));
    });
}

function addServices(program: Command, finish: Finish): void {
  const server = program
    .command('serve')
    .description('the HTTP API, the console and a worker')
    .option('--port <number>', '0 takes any free port', wholeNumber(0, 65_535), 4747)
    .option('--host <address>', 'the address to listen on', filled, '127.0.0.1')
    .action(async () => {
      const { serve } = await import('./commands/serve.ts');
      finish(await serve(server.optsWithGlobals()));
    });
  const worker = program
    .command('worker')
    .description('a worker alone')
    .option('--port <number>', 'serve /healthz and /metrics on this port', wholeNumber(0, 65_535))
    .option('--host <address>', 'the address for that port (default: 127.0.0.1)', filled)
    .action(async () => {
      const { work } = await import('./commands/worker.ts');
      finish(await work(worker.optsWithGlobals()));
    });
  const verifier = program
    .command('verify')
    .description("before a deploy: check the config's workflows, and the stored runs against it")
    .option('--shared', 'other configs use this store too, so pass over their runs')
    .action(async () => {
      const { verify } = await import('./commands/verify.ts');
      finish(await verify(verifier.optsWithGlobals()));
    });
  for (const command of [server, worker]) {
    const least = command === worker ? 1 : 0;
    command
      .option(
        '--concurrency <count>',
        'sessions worked on at once (default: 256)',
        wholeNumber(least, 100_000),
      )
      .option(
        '--lease-ms <ms>',
        "how soon a dead worker's runs move on (default: 10000)",
        wholeNumber(100, 3_600_000),
      )
      .option(
        '--retention <age>',
        'delete sessions idle for this long, such as 30d (default: never)',
        duration,
      )
      .addOption(
        new Option('--log-level <level>', 'default: info, or warn at a terminal').choices(LOG_LEVELS),
      );
  }
}

function addReplies(program: Command, finish: Finish): void {
  const add = (name: Reply['type'], description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('<run>', "the run's id")
      .argument('[request]', "the request's id, when the run has several")
      .option('--by <name>', 'who answers, for the record (default: your user name)', filled)
      .option('--roles <roles>', 'the roles that they hold, with commas between', commaList)
      .action(async (runId: string, requestId: string | undefined, fields: object, command: Command) => {
        const { answer } = await import('./commands/reply.ts');
        const given = checked(reply, { type: name, ...fields }, 'reply');
        finish(await answer({ runId, requestId, reply: given }, command.optsWithGlobals<Flags>()));
      });
  add('approve', 'let a call run')
    .option('--input <json>', 'run it with these arguments instead', json)
    .option('--remember', 'allow this tool for the rest of the session (not for tier high)');
  add('reject', 'refuse a call').option('--reason <text>', 'what the model is told');
  add('resolve', 'say what became of a call whose outcome is unknown')
    .addOption(new Option('--outcome <outcome>', 'what you found').choices(OUTCOMES).makeOptionMandatory())
    .option('--output <json>', 'what the call would have returned', json);
}

function addSignals(program: Command, finish: Finish): void {
  program
    .command('finish')
    .description('give a suspended call its result')
    .argument('<run>', "the run's id")
    .argument('[call]', "the call's id, unless it is the only one that waits")
    .addOption(
      new Option('--output <json>', 'what the call returns')
        .argParser(json)
        .conflicts(['error', 'notApplied']),
    )
    .option('--error <text>', 'why it failed', filled)
    .option('--not-applied', 'with --error: nothing was changed')
    .action(
      async (
        runId: string,
        callId: string | undefined,
        { notApplied, ...fields }: Record<string, unknown>,
      ) => {
        if (notApplied && !fields.error)
          throw misuse('--not-applied needs an --error that says what went wrong.');
        const result = checked(callResult, notApplied ? { ...fields, applied: false } : fields, 'result');
        const { giveResult } = await import('./commands/finish.ts');
        finish(await giveResult({ runId, callId, result }, program.opts()));
      },
    );
  program
    .command('send')
    .description('send a workflow an event')
    .argument('<run>', "the run's id")
    .argument('<event>', `its type, or all of it as JSON, such as '{"type": "paid", "usd": 20}'`, eventOrType)
    .option('--id <id>', 'makes it safe to send again', filled)
    .option('--defer', 'if the state cannot take it now, keep it until one can')
    .action(async (runId: string, event: unknown, options: object) => {
      const { sendEvent } = await import('./commands/send.ts');
      finish(await sendEvent(runId, checked(workflowEvent, event, 'event'), options, program.opts()));
    });
}

function addLookups(program: Command, finish: Finish): void {
  const commands = (): Promise<typeof import('./commands/stored.ts')> => import('./commands/stored.ts');
  const runId = new Argument('<run>', "the run's id");
  program
    .command('runs')
    .description('list runs, newest first')
    .addOption(new Option('--status <status>', 'only these').choices(runFilter.shape.status.unwrap().options))
    .option('--agent <name>', "only this agent's")
    .option('--session <id>', "only this session's")
    .option('--parent <run>', "only this run's children")
    .option('--tenant <name>', "only this tenant's")
    .option('--label <key:value>', 'only those with this label')
    .option('--limit <count>', 'how many', wholeNumber(1, 1000), 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async ({ session, parent, ...fields }: Record<string, unknown>) => {
      const filter = checked(runFilter, { ...fields, sessionId: session, parentId: parent }, 'filter');
      finish(await (await commands()).listRuns(filter, program.opts()));
    });
  program
    .command('sessions')
    .description('list sessions, the one with the latest run first')
    .option('--agent <name>', "only this agent's", filled)
    .option('--limit <count>', 'how many', wholeNumber(1, 1000), 20)
    .action(async (filter: { agent?: string; limit: number }) =>
      finish(await (await commands()).listSessions(filter, program.opts())),
    );
  program
    .command('show')
    .description('what a run did, and what it waits for')
    .addArgument(runId)
    .action(async (id: string) => finish(await (await commands()).showRun(id, program.opts())));
  program
    .command('cancel')
    .description('stop a run, wherever it is running')
    .addArgument(runId)
    .action(async (id: string) => finish(await (await commands()).cancelRun(id, program.opts())));
  const copies = (): Promise<typeof import('./commands/copies.ts')> => import('./commands/copies.ts');
  const sessionId = new Argument('<session>', "the session's id");
  program
    .command('fork')
    .description("open a session with a copy of another's conversation")
    .addArgument(sessionId)
    .option('--after <run>', 'the last run to copy (default: the latest)', filled)
    .option('--id <id>', "the new session's id", filled)
    .action(async (source: string, { after, id }: { after?: string; id?: string }) =>
      finish(await (await copies()).forkSession(source, { afterRunId: after, id }, program.opts())),
    );
  program
    .command('export')
    .description('print a session as JSON, with its runs, evidence and files')
    .addArgument(sessionId)
    .action(async (id: string) => finish(await (await copies()).exportSession(id, program.opts())));
  program
    .command('erase')
    .description('delete the sessions of a tenant, or those with a label, for good')
    .option('--tenant <name>', "this tenant's")
    .option('--label <key:value>', 'those in which a run has this label')
    .action(async (fields: object) =>
      finish(await (await commands()).erase(checked(erasure, fields, 'filter'), program.opts())),
    );
  program
    .command('schedules')
    .description("list the config's schedules, with their last and next ticks")
    .action(async () => {
      const { listSchedules } = await import('./commands/schedules.ts');
      finish(await listSchedules(program.opts()));
    });
}
