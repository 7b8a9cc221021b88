// A run whose state a deploy has removed may wait for something that will never come. So a worker that starts
// with a `migrate` looks for such runs, and does not leave them until their next event.
import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../../guardrails/errors.ts';
import { readSnapshot } from '../kernel/state.ts';
import { decodeRow } from '../runs/rows.ts';
import type { Services, Worker } from '../runs/services.ts';
import type { StoredRun } from '../stores/store.ts';
import { CompiledWorkflow } from './compiled.ts';
import { isGoingOn } from './progress.ts';
import { catchUp } from './step.ts';

const RUNS_A_PAGE = 100;

async function* waitingRuns({ store }: Services, agent: string): AsyncGenerator<StoredRun> {
  for (let cursor: number | undefined; ;) {
    const page = await store.runs({ agent, status: 'waiting', cursor, limit: RUNS_A_PAGE });
    yield* page.map(({ item }) => item);
    if (page.length < RUNS_A_PAGE) return;
    cursor = page.at(-1)?.position;
    // SQLite is synchronous, so the search would otherwise hold the event loop.
    await setImmediate();
  }
}

async function migrate(worker: Worker, { engine }: CompiledWorkflow, run: StoredRun): Promise<void> {
  const { sessionId } = decodeRow(run).run;
  const stored = await worker.services.store.session(sessionId);
  const machine = stored && readSnapshot(worker.services, stored).profile.workflow?.machine;
  if (!machine || engine.fit(machine).type !== 'migrated') return;
  await worker.command(sessionId, async (tx) => {
    if (isGoingOn(tx)) await catchUp(tx);
  });
}

/** Never rejects: a run that it misses is migrated at its next step. It stops once the runtime begins to close. */
export async function migrateWaitingRuns(worker: Worker): Promise<void> {
  const { definitions, closing, logger } = worker.services;
  for (const workflow of definitions.values()) {
    if (!(workflow instanceof CompiledWorkflow && workflow.definition.migrate)) continue;
    const warn = (error: unknown): void =>
      logger.warn(
        { workflow: workflow.name, error: messageOf(error) },
        'A waiting run could not be migrated.',
      );
    try {
      for await (const run of waitingRuns(worker.services, workflow.name)) {
        if (closing.aborted) return;
        await migrate(worker, workflow, run).catch(warn);
      }
    } catch (error) {
      warn(error);
    }
  }
}
