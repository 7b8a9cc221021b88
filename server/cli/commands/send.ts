import type { SendOptions, WorkflowEvent } from '../../../actors/api/inputs.ts';
import type { ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { asClient, loadProject } from '../project/project.ts';
import { carryOn } from './carry-on.ts';
import { findRun } from './stored.ts';

export async function sendEvent(
  runId: string,
  event: WorkflowEvent,
  options: SendOptions,
  flags: Flags,
): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  const run = await asClient(project, (client) => findRun(client, runId, project));
  return carryOn(project, run, {
    noun: 'event',
    give: (runtime) => runtime.send(runId, event, options),
    needsDefinitions: true,
  });
}
