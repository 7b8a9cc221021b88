import { DetentError, type Run, type RunEvent, type Runtime } from 'detent';
import { rootOf } from '../../family.ts';
import { lastEventId } from '../../follow.ts';
import { EXIT, type ExitStatus, exitStatusOf, hasEnded } from '../exit.ts';
import { agentOfRun, definitionsOf } from '../project/agents.ts';
import { asClient, type Project } from '../project/project.ts';
import { attend } from '../terminal/attend.ts';
import { complain, printJson } from '../terminal/output.ts';
import { report } from '../terminal/report.ts';
import { Screen } from '../terminal/screen.ts';
import { safe } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { openWorker } from './task.ts';

/** Something that a run waits for. */
interface Delivery {
  noun: string;
  give(runtime: Runtime): Promise<unknown>;
  /** Whether it is checked against the agent's tools. */
  needsDefinitions?: boolean;
  /** Recognises its own event, so that giving it again shows what followed the first time. */
  isEcho?(event: RunEvent): boolean;
}

/** Records the delivery, and carries the run's whole family on to its next stop if this process can. */
export async function carryOn(project: Project, run: Run, delivery: Delivery): Promise<ExitStatus> {
  const root = run.parent ? await asClient(project, (client) => rootOf(client, run)) : run;
  const worker = await workerFor(root, project);
  if (worker instanceof DetentError) {
    const definitions = delivery.needsDefinitions ? await definitionsOf(project) : [];
    return asClient(
      project,
      (client) => handOver(client, root, delivery, { ...project, obstacle: worker.message }),
      definitions,
    );
  }
  try {
    const before = await lastEventId(worker, root.id);
    await delivery.give(worker);
    const from = (event: RunEvent): boolean => (event.id ?? 0) > before || delivery.isEcho?.(event) === true;
    return exitStatusOf(await attend(worker, root.id, new Transcript(new Screen(), { from }), project.flags));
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

async function handOver(
  client: Runtime,
  { id, agent }: Run,
  delivery: Delivery,
  { flags, obstacle }: Pick<Project, 'flags'> & { obstacle: string },
): Promise<ExitStatus> {
  await delivery.give(client);
  const run = await client.get(id);
  const notice = [
    `Your ${delivery.noun} is recorded. The run goes on in any detent serve or detent worker that has the agent ${agent}.`,
    `This command cannot take it further: ${obstacle}`,
  ].join('\n');
  if (flags.json) {
    complain(notice);
    printJson(run);
  } else {
    const transcript = new Transcript(new Screen());
    transcript.screen.block([safe(notice)]);
    if (run.requests.length > 0 || hasEnded(run)) await report(client, run, transcript, flags);
  }
  return run.requests.length > 0 ? EXIT.waiting : EXIT.done;
}
