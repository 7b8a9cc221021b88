import { DetentError, type Reply, type Run } from 'detent';
import type { ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { asClient, loadProject } from '../project/project.ts';
import { userName } from '../terminal/ask.ts';
import { commandLine } from '../terminal/command-line.ts';
import { replyCommands } from '../terminal/report.ts';
import { brief } from '../terminal/text.ts';
import { carryOn } from './carry-on.ts';
import { findRun } from './stored.ts';

interface AddressedReply {
  runId: string;
  requestId: string | undefined;
  reply: Reply;
}

export async function answer(
  { runId, requestId: given, reply }: AddressedReply,
  flags: Flags,
): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  const run = await asClient(project, (client) => findRun(client, runId, project));
  const requestId = given ?? onlyRequest(run, reply, flags);
  return carryOn(project, run, {
    noun: 'reply',
    give: (runtime) => runtime.respond(runId, requestId, { ...reply, by: reply.by ?? userName() }),
    needsDefinitions: reply.type === 'approve' && reply.input !== undefined,
    isEcho: (event) => event.type === 'request.closed' && event.requestId === requestId,
  });
}

function onlyRequest(run: Run, reply: Reply, flags: Flags): string {
  const [first, second] = run.requests;
  if (!first) {
    const remedy =
      run.status === 'running'
        ? `If its process has died, a worker recovers it: ${commandLine(flags, 'worker')}`
        : `See where it stands: ${commandLine(flags, 'show', run.id)}`;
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
