import { text as readAll } from 'node:stream/consumers';
import { DetentError } from 'detent';
import { type ExitStatus, exitStatusOf } from '../exit.ts';
import type { TaskFlags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { attend } from '../terminal/attend.ts';
import { commandLine, sessionCommand } from '../terminal/command-line.ts';
import { Screen } from '../terminal/screen.ts';
import { brief, cyan, dim } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { withAgent } from './task.ts';

export async function runTask(words: string[], flags: TaskFlags): Promise<ExitStatus> {
  const isPiped = words.join(' ') === '-' || (words.length === 0 && !process.stdin.isTTY);
  const task = isPiped ? await readAll(process.stdin) : words.join(' ');
  if (task.trim() === '')
    throw misuse('There is no task. Give one, as in: detent run "Fix the failing test"');

  return withAgent(flags, async ({ runtime, agent, active }) => {
    if (active) {
      const problem = `Session ${active.sessionId} has a run that is ${active.status}.`;
      const remedy = `Finish or cancel it first. See: ${commandLine(flags, 'show', active.id)}`;
      throw new DetentError('conflict', `${problem} ${remedy}`);
    }
    const { id } = await runtime.start(agent, task, { sessionId: flags.session, onBusy: 'reject' });
    const screen = new Screen();
    const run = await attend(runtime, id, new Transcript(screen), flags);
    if (run.outputKind === 'question' && !flags.json) {
      const command = sessionCommand(flags, run.sessionId, 'run', 'your answer');
      screen.block([`${dim(`${brief(agent)} has a question:`)} ${cyan(command)}`]);
    }
    return exitStatusOf(run);
  });
}
