// The commands that need only the store: no model, no key.
import { DetentError, type Run, type Runtime } from 'detent';
import type { Erasure, RunFilter } from '../../../actors/api/inputs.ts';
import { familyOf, rootOf } from '../../family.ts';
import { ifFound } from '../../if-found.ts';
import { stateText } from '../../wording.ts';
import { EXIT, type ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { asClient, loadProject, type Project } from '../project/project.ts';
import { latestOfSessions } from '../recent-sessions.ts';
import { fields } from '../terminal/cards.ts';
import { commandLine } from '../terminal/command-line.ts';
import { print, printJson } from '../terminal/output.ts';
import { report } from '../terminal/report.ts';
import { familyTree, runTable, sessionTable } from '../terminal/run-table.ts';
import { Screen } from '../terminal/screen.ts';
import { dim, safe } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';

export async function listRuns(filter: RunFilter, flags: Flags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'store');
  const page = await asClient(project, (runtime) => runtime.list(filter));
  if (flags.json) printJson(page);
  else if (page.items.length === 0) print(`No runs found in ${safe(project.store.label)}.`);
  else print(...runTable(page.items), ...(page.cursor ? [dim(`For more, add --cursor ${page.cursor}`)] : []));
  return EXIT.done;
}

export async function listSessions(
  filter: { agent?: string; limit: number },
  flags: Flags,
): Promise<ExitStatus> {
  await asClient(await loadProject(flags, 'store'), async (runtime) => {
    const runs = await latestOfSessions(runtime, filter);
    if (!flags.json) return print(...sessionTable(runs));
    printJson({ items: await Promise.all(runs.map(({ sessionId }) => runtime.sessions.get(sessionId))) });
  });
  return EXIT.done;
}

export async function showRun(runId: string, flags: Flags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'store');
  await asClient(project, async (runtime) => {
    const run = await findRun(runtime, runId, project);
    if (flags.json) return printJson(run);
    const transcript = new Transcript(new Screen(), { withRequest: true });
    transcript.screen.block(heading(run));
    const family = await familyOf(runtime, await rootOf(runtime, run));
    if (family.children.length > 0) transcript.screen.block(familyTree(family, runId));
    for await (const event of runtime.events(runId, { follow: false })) transcript.show(event);
    await report(runtime, run, transcript, flags);
  });
  return EXIT.done;
}

export async function cancelRun(runId: string, flags: Flags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'store');
  await asClient(project, async (runtime) => {
    await findRun(runtime, runId, project);
    const run = await runtime.cancel(runId);
    if (flags.json) printJson(run);
    else await report(runtime, run, new Transcript(new Screen()), flags);
  });
  return EXIT.done;
}

export async function erase(filter: Erasure, flags: Flags): Promise<ExitStatus> {
  const counts = await asClient(await loadProject(flags, 'store'), (runtime) => runtime.erase(filter));
  const left = counts.busy > 0 ? ` Left, since a run is unfinished: ${counts.busy}.` : '';
  if (flags.json) printJson(counts);
  else print(`Sessions deleted: ${counts.deleted}.${left}`);
  return counts.busy > 0 ? EXIT.waiting : EXIT.done;
}

/** A run that is not found is most often in another store, so the error names the one that was searched. */
export async function findRun(runtime: Runtime, runId: string, { store, flags }: Project): Promise<Run> {
  const run = await ifFound(runtime.get(runId));
  if (run) return run;
  const remedy = `Name its --store or --workspace, or list what is here: ${commandLine(flags, 'runs')}`;
  throw new DetentError('not_found', `There is no run ${runId} in ${store.label}. ${remedy}`);
}

function heading(run: Run): string[] {
  const { id, status, agent, sessionId, tenant, createdAt, startedBy, title, state, labels } = run;
  return fields([
    ['run', id],
    ['task', title],
    ['status', status],
    ['state', stateText(state)],
    [state === undefined ? 'agent' : 'workflow', agent],
    ['session', sessionId],
    ['tenant', tenant],
    [
      'labels',
      labels &&
        Object.entries(labels)
          .map((label) => label.join(':'))
          .join(', '),
    ],
    ['started', startedBy ? `${createdAt} by ${startedBy}` : createdAt],
  ]);
}
