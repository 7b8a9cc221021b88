import { DetentError, type Reply, type Run, type Runtime } from 'detent';
import { EXIT, type ExitStatus, exitStatusOf, hasEnded } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { agentOfRun, definitionsOf } from '../project/agents.ts';
import { asClient, loadProject, type Project } from '../project/project.ts';
import { userName } from '../terminal/ask.ts';
import { attend } from '../terminal/attend.ts';
import { commandLine } from '../terminal/command-line.ts';
import { complain, printJson } from '../terminal/output.ts';
import { replyCommands, report } from '../terminal/report.ts';
import { Screen } from '../terminal/screen.ts';
import { brief, safe } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { findRun } from './stored.ts';
import { openWorker } from './task.ts';

interface AddressedReply {
  runId: string;
  requestId: string | undefined;
  reply: Reply;
}

/** Records the reply, and carries the run on to its next stop if this process can. */
export async function answer(
  { runId, requestId: given, reply }: AddressedReply,
  flags: Flags,
): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  const run = await asClient(project, (client) => findRun(client, runId, project));
  const requestId = given ?? onlyRequest(run, reply, flags);
  const respond = (runtime: Runtime): Promise<Run> =>
    runtime.respond(runId, requestId, { ...reply, by: reply.by ?? userName() });

  const worker = await workerFor(run, project);
  if (worker instanceof DetentError) {
    const isEdit = reply.type === 'approve' && reply.input !== undefined;
    const replied = await asClient(project, respond, isEdit ? await definitionsOf(project) : []);
    return handOver(replied, worker.message, flags);
  }
  try {
    await respond(worker);
    const transcript = new Transcript(new Screen(), { fromRequest: requestId });
    return exitStatusOf(await attend(worker, runId, transcript, flags));
  } finally {
    await worker.close();
  }
}

/** A runtime that can do the run's work, or the reason why there is none. */
async function workerFor(run: Run, project: Project): Promise<Runtime | DetentError> {
  try {
    return await openWorker(project, await agentOfRun(project, run.agent));
  } catch (error) {
    if (error instanceof DetentError && error.code === 'invalid_input') return error;
    throw error;
  }
}

function onlyRequest(run: Run, reply: Reply, flags: Flags): string {
  const [first, second] = run.requests;
  if (!first) {
    const remedy =
      run.status === 'running'
        ? `If its process has died, a worker recovers it: ${commandLine(flags, 'worker')}`
        : `See what it did: ${commandLine(flags, 'show', run.id)}`;
    throw new DetentError('conflict', `Run ${run.id} is ${run.status}, and waits for no reply. ${remedy}`);
  }
  const fits = (first.type === 'unknown_outcome') === (reply.type === 'resolve');
  if (fits && !second) return first.id;
  const choices = run.requests.flatMap((request) => [
    brief(`${request.tool} ${JSON.stringify(request.effectiveInput ?? request.input)}`),
    ...replyCommands(run, request, flags).map((command) => `  ${command}`),
  ]);
  const problem = second
    ? `has ${run.requests.length} requests. Name one:`
    : 'waits for another kind of reply:';
  throw misuse([`Run ${run.id} ${problem}`, ...choices].join('\n'));
}

function handOver(run: Run, obstacle: string, flags: Flags): ExitStatus {
  const notice = [
    `Your reply is recorded. The run goes on in any detent serve or detent worker that has the agent ${run.agent}.`,
    `This command cannot take it further: ${obstacle}`,
  ].join('\n');
  if (flags.json) {
    complain(notice);
    printJson(run);
  } else {
    const transcript = new Transcript(new Screen());
    transcript.screen.block([safe(notice)]);
    if (run.requests.length > 0 || hasEnded(run)) report(run, transcript, flags);
  }
  return run.requests.length > 0 ? EXIT.waiting : EXIT.done;
}
