import { DetentError } from '../../guardrails/errors.ts';
import { prepareStart } from '../commands/start.ts';
import { iso } from '../environment.ts';
import { decodeRow } from '../runs/rows.ts';
import type { Services, Worker } from '../runs/services.ts';
import { encode } from '../stores/format.ts';
import { decodeProgress, keyOf, type Progress, runIdOf } from './progress.ts';
import type { Timetable } from './timetable.ts';

const TIMINGS_KEPT = 8;

/** Throws what `start` would refuse the schedule's runs with. */
export async function prepareTick(
  services: Services,
  timetable: Timetable,
  tick: number,
): ReturnType<typeof prepareStart> {
  const { name, agent, input, tenant, context } = timetable;
  try {
    return await prepareStart(services, agent, input, { id: runIdOf(timetable, tick), tenant, context });
  } catch (error) {
    if (!(error instanceof DetentError)) throw error;
    throw new DetentError('invalid_input', `Schedule "${name}" cannot start its runs. ${error.message}`);
  }
}

/**
 * Starts or skips the latest tick up to `now`, unless a worker has. Each write is a compare-and-set on the
 * schedule's record, so after winning or losing one it reads the record again.
 */
export async function catchUp(worker: Worker, timetable: Timetable, now: number): Promise<void> {
  const { store, logger } = worker.services;
  const { name, cron, timeZone } = timetable;
  const key = keyOf(timetable);
  const tick = timetable.latest(now);
  for (;;) {
    const stored = await store.settings(key);
    const progress = decodeProgress(stored, timetable);
    const save = (patch: Partial<Progress>): Promise<boolean> =>
      store.setSettings(key, stored, encode('schedule', { ...progress, ...patch }));

    const timing = progress.timings.find((one) => one.cron === cron && one.timeZone === timeZone);
    if (!timing) {
      await save({ timings: [...progress.timings, { cron, timeZone, since: now }].slice(-TIMINGS_KEPT) });
      continue;
    }
    if (tick === undefined || tick <= Math.max(timing.since, progress.lastTick ?? 0)) return;

    const runId = runIdOf(timetable, tick);
    const obstacle = await obstacleTo(worker.services, runId, progress);
    if (obstacle === undefined) {
      const next = encode('schedule', { ...progress, lastTick: tick, lastRunId: runId });
      await startTick(worker, timetable, tick, { stored, next });
    } else if (await save({ lastTick: tick })) {
      logger.warn({ schedule: name, tick: iso(tick) }, `A tick was skipped, since ${obstacle}.`);
    }
  }
}

async function obstacleTo(
  { store }: Services,
  runId: string,
  { lastRunId }: Progress,
): Promise<string | undefined> {
  if (await store.run(runId)) return `another run has the id "${runId}"`;
  const last = lastRunId === undefined ? undefined : await store.run(lastRunId);
  return last && decodeRow(last).endedId === undefined ? `run "${lastRunId}" is unfinished` : undefined;
}

/** One commit holds the run and the schedule's new record, so no crash can store either without the other. */
async function startTick(
  worker: Worker,
  timetable: Timetable,
  tick: number,
  { stored, next }: { stored: string; next: string },
): Promise<void> {
  const { session, message } = await prepareTick(worker.services, timetable, tick);
  const key = keyOf(timetable);
  await worker.command(
    session.id,
    async (tx) => {
      // The kernel applies this again after a stale commit, and then another worker has the tick.
      if ((await tx.services.store.settings(key)) !== stored) return;
      await tx.state.program.receive(tx, message);
      tx.staged.settings = { ...tx.staged.settings, [key]: stored };
      tx.staged.nextSettings = { [key]: next };
      tx.staged.sync = true;
    },
    session,
  );
}
