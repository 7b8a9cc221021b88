// Asks before a deploy what the config would do to the stored runs. It writes nothing to the store.
import { existsSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createRuntime, type Runtime } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { type Exploration, explore } from 'detent/testing';
import type { Misfit } from '../../../actors/api/diagnostics.ts';
import { ifFound } from '../../if-found.ts';
import { EXIT, type ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { misuse, reasonOf } from '../misuse.ts';
import { asClient, loadProject, type Project } from '../project/project.ts';
import type { StorePlace } from '../project/store.ts';
import { complain, printJson } from '../terminal/output.ts';
import { Screen } from '../terminal/screen.ts';
import { counted, dim, green, red, safe } from '../terminal/text.ts';
import { checkAccess } from './access.ts';

const UNFINISHED = ['queued', 'running', 'waiting', 'paused'] as const;
const SHOWN_MISFITS = 20;

type Explored = Exploration & { name: string };

export async function verify(flags: Flags & { shared?: boolean }): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  const { config, store } = project;
  if (!config)
    throw misuse('There is no config to verify. Write detent.config.ts, or name one with --config.');
  if (store.file && !existsSync(store.file) && !isDefaultStore(project)) {
    throw misuse(`There is no store ${store.label}. To check only the workflows, pass --store :memory:`);
  }
  await warnOfRefusals(project);
  const screen = flags.json ? undefined : new Screen();

  const workflows: Explored[] = [];
  for (const workflow of config.workflows ?? []) {
    const explored = { name: workflow.name, ...(await explore(workflow, { outline: true })) };
    workflows.push(explored);
    screen?.lines(linesOfWorkflow(explored));
  }

  const check = (runtime: Runtime): ReturnType<typeof checkRuns> =>
    checkRuns(runtime, (count) => screen?.progress(`Checked ${counted(count, 'run')}`));
  const { runs, found } = await asClient(
    { ...project, store: unchanged(store) },
    check,
    config.agents,
    config.schedules,
  );
  const misfits = found.filter(({ kind }) => kind !== 'orphaned' || !flags.shared);
  screen?.lines(linesOfStore(store.label, runs, misfits));

  const ok = misfits.length === 0 && workflows.every((explored) => explored.ok);
  if (flags.json) printJson({ ok, workflows, runs, misfits });
  return ok ? EXIT.done : EXIT.failed;
}

/** Only a warning, since a pipeline that verifies may rightly lack the secrets. */
async function warnOfRefusals(project: Project): Promise<void> {
  const warn = (error: unknown): void =>
    complain(`With these variables, serve would not start. ${reasonOf(error)}`);
  try {
    checkAccess(project);
  } catch (error) {
    warn(error);
  }
  const webhooks = project.config?.webhooks;
  if (!webhooks) return;
  // Not on the real store, where each would be given a cursor. A client sends nothing.
  const options = { agents: [], webhooks, store: sqliteStore(':memory:'), concurrency: 0 };
  await createRuntime(options).then((runtime) => runtime.close(), warn);
}

function isDefaultStore({ store, stateFolder }: Project): boolean {
  return store.file?.startsWith(stateFolder) === true;
}

/** Opening a store of an older format would upgrade it, and so lock out the workers that are still on it. */
function unchanged(place: StorePlace): StorePlace {
  return {
    ...place,
    async open() {
      const store = await place.open();
      return { kind: store.kind, connect: (options) => store.connect({ ...options, keepsFormat: true }) };
    },
  };
}

async function checkRuns(
  runtime: Runtime,
  onProgress: (runs: number) => void,
): Promise<{ runs: number; found: Misfit[] }> {
  // By id, since a run that changes its status meanwhile may be listed twice.
  const checked = new Map<string, Misfit[]>();
  for (const status of UNFINISHED) {
    let cursor: string | undefined;
    do {
      const page = await runtime.list({ status, cursor, limit: 100 });
      for (const { id } of page.items)
        checked.set(id, (await ifFound(runtime.diagnostics.misfits(id))) ?? []);
      onProgress(checked.size);
      // SQLite is synchronous, and the spinner is drawn by a timer.
      await nextTurn();
      cursor = page.cursor;
    } while (cursor);
  }
  return { runs: checked.size, found: [...checked.values()].flat() };
}

function verdict(problems: number, subject: string): string {
  return problems === 0
    ? `${green('✓')} ${subject}`
    : `${red('✗')} ${subject}, ${counted(problems, 'problem')}`;
}

function linesOfWorkflow({ name, paths, problems }: Explored): string[] {
  const stories = problems.flatMap(({ story }) => [...story.trim().split('\n').filter(Boolean), '']);
  const heading = verdict(problems.length, `Workflow ${name}: ${counted(paths, 'path')}`);
  return [heading, ...stories.map((line) => line && `  ${safe(line)}`)];
}

function linesOfStore(label: string, runs: number, misfits: Misfit[]): string[] {
  const lines = misfits.slice(0, SHOWN_MISFITS).flatMap((misfit) => [fateOf(misfit), `  ${misfit.reason}`]);
  const more = misfits.length - SHOWN_MISFITS;
  return [
    verdict(misfits.length, `Store ${safe(label)}: ${counted(runs, 'unfinished run')}`),
    ...lines.map((line) => `  ${safe(line)}`),
    ...(more > 0 ? [dim(`  And ${more} more, which --json lists.`)] : []),
  ];
}

function fateOf({ kind, runId, agent, requestId, tool }: Misfit): string {
  const run = `Run ${runId} of ${agent}`;
  if (kind === 'superseded')
    return `${run}: the waiting approval ${requestId}, for ${tool}, would be superseded.`;
  if (kind === 'incompatible')
    return `${run} would be incompatible. Keep what it needs, or give a workflow migrate.`;
  return `${run} would have no worker. If another config serves it, pass --shared.`;
}
