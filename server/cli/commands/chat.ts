import type { Run } from 'detent';
import { ifFound } from '../../if-found.ts';
import { readAttachments, readTypedAttachment, withAttachments } from '../attachments.ts';
import { EXIT, type ExitStatus, exitStatusOf, hasEnded } from '../exit.ts';
import type { TaskFlags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { chooseAgent, isWorkflow } from '../project/agents.ts';
import { loadProject } from '../project/project.ts';
import { userName } from '../terminal/ask.ts';
import { attend, explainRefusal } from '../terminal/attend.ts';
import { replyToCommand } from '../terminal/chat-commands.ts';
import { sessionCommand } from '../terminal/command-line.ts';
import { userMessages } from '../terminal/messages.ts';
import { isAttended } from '../terminal/output.ts';
import { Screen } from '../terminal/screen.ts';
import { bold, brief, cyan, dim } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { type Desk, withAgent } from './task.ts';

const ATTACH = /^\/attach(?:\s+(["']?)(.*)\1)?$/;
const COMMAND = /^\/[a-z]+$/i;
const FAREWELL = /^\/(exit|quit)$/;

export async function converse(flags: TaskFlags): Promise<ExitStatus> {
  if (flags.json && isAttended())
    throw misuse('chat --json reads one message a line from a pipe. Pipe them in.');
  const project = await loadProject(flags, 'agents');
  const chosen = await chooseAgent(project, flags.agent);
  if (isWorkflow(chosen))
    throw misuse(`${chosen.name} is a workflow, which takes no messages. Start it with detent run.`);
  return withAgent(project, chosen, flags, async (desk) => {
    const screen = new Screen();
    if (isAttended()) screen.block(greeting(desk));
    if (isAttended()) await recap(desk, screen);
    const last = await untilStopped((stop) => takeTurns(desk, screen, flags, stop));
    if (!last) return EXIT.done;
    if (!flags.json) {
      const command = sessionCommand(flags, last.sessionId, 'chat');
      screen.block([`${dim('To go on later:')} ${cyan(command)}`]);
    }
    return exitStatusOf(last);
  });
}

/** Tells `use` when to take no more messages. At a terminal, Ctrl-C is only for the run. */
async function untilStopped<Result>(use: (stop: AbortSignal) => Promise<Result>): Promise<Result> {
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const signals = isAttended() ? ['SIGTERM'] : ['SIGTERM', 'SIGINT'];
  for (const signal of signals) process.once(signal, stop);
  process.stdout.once('error', stop);
  try {
    return await use(stopping.signal);
  } finally {
    for (const signal of signals) process.off(signal, stop);
  }
}

/** Gives the last run. One that is left unfinished ends the chat, as the next would only queue behind it. */
async function takeTurns(
  { runtime, agent, sessionId, active }: Desk,
  screen: Screen,
  flags: TaskFlags,
  stop: AbortSignal,
): Promise<Run | undefined> {
  const files = await readAttachments(flags.attach);
  let last =
    active && (await attend(runtime, active.id, new Transcript(screen, { withRequest: true }), flags));
  if (last && !hasEnded(last)) return last;
  for await (const message of userMessages(() => screen.handOver(), stop)) {
    if (stop.aborted || FAREWELL.test(message.trim())) break;
    if (message.trim() === '') continue;
    const reply = flags.json ? undefined : await replyToCommand(runtime, agent, message.trim());
    if (reply) {
      screen.block(reply);
      continue;
    }
    const attach = ATTACH.exec(message.trim());
    if (attach) {
      const reading = readTypedAttachment(attach[2] ?? '');
      const file = await (isAttended() ? reading.catch(explainRefusal) : reading);
      if (file) files.push(file);
      if (file && isAttended()) screen.block([dim('It goes with your next message.')]);
      continue;
    }
    if (isAttended() && COMMAND.test(message.trim())) {
      screen.block([
        dim(`There is no command ${brief(message.trim())}, and nothing was sent. /help lists them.`),
      ]);
      continue;
    }
    const starting = runtime.start(agent, withAttachments(message, files.splice(0)), {
      sessionId: last?.sessionId ?? sessionId,
      onBusy: 'reject',
      by: userName(),
    });
    const run = await (isAttended() ? starting.catch(explainRefusal) : starting);
    if (!run) continue;
    last = await attend(runtime, run.id, new Transcript(screen, { withRequest: !isAttended() }), flags);
    if (!hasEnded(last)) break;
  }
  return last;
}

/** Shows the last exchange of a session that goes on. An unfinished run is shown by itself. */
async function recap({ runtime, sessionId, active }: Desk, screen: Screen): Promise<void> {
  if (sessionId === undefined || active) return;
  const messages = (await ifFound(runtime.sessions.messages(sessionId))) ?? [];
  const last = ['user', 'assistant'].flatMap((role) => messages.findLast((each) => each.role === role) ?? []);
  const lines = last.map(({ role, text }) => `${role === 'user' ? '›' : ' '} ${brief(text)}`);
  if (lines.length > 0)
    screen.block([`Going on with ${brief(sessionId)}, after:`, ...lines].map((line) => dim(line)));
}

function greeting({ runtime, project, agent }: Desk): string[] {
  const model = runtime.agents()[0]?.model ?? '';
  return [
    `${bold(brief(agent))} ${dim(brief(`· ${model} · ${project.workspace}`))}`,
    dim('Ctrl-C cancels a run. Ctrl-D leaves, and the session is kept. /help has more.'),
  ];
}
