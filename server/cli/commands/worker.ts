import { EXIT, type ExitStatus } from '../exit.ts';
import type { WorkerFlags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { agentsOf } from '../project/agents.ts';
import { loadProject } from '../project/project.ts';
import { fields } from '../terminal/cards.ts';
import { print, printJson } from '../terminal/output.ts';
import { bold } from '../terminal/text.ts';
import { startService, summaryOf } from './service.ts';

const HOUR_MS = 3_600_000;

export async function work(flags: WorkerFlags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  if ((flags.concurrency ?? project.config?.concurrency) === 0) {
    throw misuse('The config sets concurrency to 0, so this worker would do nothing. Pass --concurrency.');
  }
  const service = await startService(project, await agentsOf(project), flags);
  const { runtime, stopping } = service;
  if (flags.json)
    printJson({ agents: runtime.agents(), workflows: runtime.workflows(), store: project.store.label });
  else print(bold('Detent is working.'), '', ...fields(summaryOf(service, project)));

  // An idle runtime does not hold the process open, and a worker has no socket that would.
  const keepAlive = setInterval(() => {}, HOUR_MS);
  await stopping;
  await runtime.close();
  clearInterval(keepAlive);
  return EXIT.done;
}
