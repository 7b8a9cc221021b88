import { DetentError } from '../../guardrails/errors.ts';
import { checked, type RunFilter, runFilter } from '../api/inputs.ts';
import type { Page, Run } from '../api/shapes.ts';
import { IncompatibleError } from '../kernel/snapshot.ts';
import { readFitting } from '../kernel/state.ts';
import { tag } from '../runs/family.ts';
import { findRun, toRun } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';
import { readPage } from './pages.ts';

/** Whether a session fits its charts depends on the reader's code, so that is checked here and not stored. */
async function withCompatibility(services: Services, run: Run): Promise<Run> {
  const stored = run.finishReason ? undefined : await services.store.session(run.sessionId);
  try {
    if (stored) readFitting(services, stored);
  } catch (error) {
    // The row of a corrupt or newer session can still be shown. Commands on it say what is wrong.
    if (error instanceof IncompatibleError) {
      return { ...run, blockedOn: { reason: 'incompatible', detail: error.detail } };
    }
  }
  return run;
}

export async function getRun(services: Services, runId: string): Promise<Run> {
  return withCompatibility(services, toRun(await findRun(services, runId)));
}

export async function listRuns(services: Services, filter: RunFilter = {}): Promise<Page<Run>> {
  const { parentId, label, ...rest } = checked(runFilter, filter, 'filter');
  if (parentId && label)
    throw new DetentError(
      'invalid_input',
      'Filter by parentId or by label. A child has the labels of its root.',
    );
  const wanted = { ...rest, tag: parentId ? tag.childOf(parentId) : label && tag.labelled(label) };
  const page = await readPage(services, wanted, (query) => services.store.runs(query), toRun);
  return { ...page, items: await Promise.all(page.items.map((run) => withCompatibility(services, run))) };
}
