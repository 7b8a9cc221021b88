import { text as readAll } from 'node:stream/consumers';
import { DetentError, type Json } from 'detent';
import { readAttachments, withAttachments } from '../attachments.ts';
import { type ExitStatus, exitStatusOf } from '../exit.ts';
import type { TaskFlags } from '../flags.ts';
import { misuse, reasonOf } from '../misuse.ts';
import { chooseAgent, isWorkflow } from '../project/agents.ts';
import { loadProject } from '../project/project.ts';
import { userName } from '../terminal/ask.ts';
import { attend } from '../terminal/attend.ts';
import { commandLine, sessionCommand } from '../terminal/command-line.ts';
import { Screen } from '../terminal/screen.ts';
import { brief, cyan, dim } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { withAgent } from './task.ts';

export async function runTask(words: string[], flags: TaskFlags): Promise<ExitStatus> {
  const isPiped = words.join(' ') === '-' || (words.length === 0 && !process.stdin.isTTY);
  const task = isPiped ? await readAll(process.stdin) : words.join(' ');
  const project = await loadProject(flags, 'agents');
  // Where no workflow can be meant, a missing task is named before a missing model.
  if (!project.config?.workflows && flags.agent === undefined) agentInput(task);
  const chosen = await chooseAgent(project, flags.agent);
  if (isWorkflow(chosen) && flags.attach) throw misuse(`${chosen.name} is a workflow, which takes no files.`);
  const input = isWorkflow(chosen)
    ? workflowInput(task)
    : withAttachments(agentInput(task), await readAttachments(flags.attach));

  return withAgent(project, chosen, flags, async ({ runtime, agent, sessionId, active }) => {
    if (active) {
      const problem = `Session ${active.sessionId} has a run that is ${active.status}.`;
      const remedy = `Finish or cancel it first. See: ${commandLine(flags, 'show', active.id)}`;
      throw new DetentError('conflict', `${problem} ${remedy}`);
    }
    const { id } = await runtime.start(agent, input, {
      sessionId,
      onBusy: 'reject',
      by: userName(),
    });
    const screen = new Screen();
    const run = await attend(runtime, id, new Transcript(screen), flags);
    if (run.outputKind === 'question' && !flags.json) {
      const command = sessionCommand(flags, run.sessionId, 'run', 'your answer');
      screen.block([`${dim(`${brief(agent)} has a question:`)} ${cyan(command)}`]);
    }
    return exitStatusOf(run);
  });
}

function agentInput(task: string): string {
  if (task.trim() !== '') return task;
  throw misuse('There is no task. Give one, as in: detent run "Fix the failing test"');
}

function workflowInput(text: string): Json | undefined {
  try {
    // `trim` also drops a byte order mark.
    return text.trim() === '' ? undefined : JSON.parse(text.trim());
  } catch (error) {
    throw misuse(
      `A workflow's input is JSON, in single quotes, such as '{"orderId": "7"}'. ${reasonOf(error)}.`,
    );
  }
}
