import { DetentError, type Run } from 'detent';
import type { FinishedCall } from '../../../actors/api/inputs.ts';
import type { ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { asClient, loadProject } from '../project/project.ts';
import { type SuspendedCall, suspendedCalls, unfinishedMembers } from '../suspended-calls.ts';
import { commandLine } from '../terminal/command-line.ts';
import { finishCommand } from '../terminal/report.ts';
import { brief } from '../terminal/text.ts';
import { carryOn } from './carry-on.ts';
import { findRun } from './stored.ts';

interface AddressedResult {
  runId: string;
  callId: string | undefined;
  result: FinishedCall;
}

/** The call may be a descendant's. One that is named need not be waiting: a result can come early or late. */
export async function giveResult(
  { runId, callId: given, result }: AddressedResult,
  flags: Flags,
): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  const run = await asClient(project, (client) => findRun(client, runId, project));
  const waiting = await asClient(project, async (client) =>
    suspendedCalls(client, await unfinishedMembers(client, run)),
  );
  const callId = given ?? onlyCall(run, waiting, flags);
  const ownerId = [...waiting, ...run.receipt].find((call) => call.callId === callId)?.runId ?? runId;
  return carryOn(project, run, {
    noun: 'result',
    give: (runtime) => runtime.finishCall(ownerId, callId, result),
  });
}

function onlyCall({ id, status }: Run, waiting: SuspendedCall[], flags: Flags): string {
  const [first, second] = waiting;
  if (first && !second) return first.callId;
  if (!first) {
    const remedy = `For a late result, name the call. See where it stands: ${commandLine(flags, 'show', id)}`;
    throw new DetentError(
      'conflict',
      `Run ${id} is ${status}, and no call of it waits for a result. ${remedy}`,
    );
  }
  const choices = waiting.flatMap((call) => [
    brief(`${call.tool} ${call.note ?? ''}`),
    `  ${finishCommand(call, flags)}`,
  ]);
  throw misuse([`Run ${id} has ${waiting.length} calls that wait. Name one:`, ...choices].join('\n'));
}
