// What the store remembers of a schedule. It belongs to no session, so retention cannot make a tick run again.
import type { ScheduleInfo } from '../api/schedules.ts';
import { iso } from '../environment.ts';
import type { Services } from '../runs/services.ts';
import { CorruptError, decode } from '../stores/format.ts';
import type { Timetable } from './timetable.ts';

export interface Progress {
  /**
   * When a worker first had each cron expression and time zone, oldest first. No tick from before then is run.
   * There are several because old and new workers overlap during a deploy.
   */
  timings: { cron: string; timeZone: string; since: number }[];
  lastTick?: number;
  lastRunId?: string;
}

/** No agent's name has a colon, so this is never the key of an agent's guardrails. */
export function keyOf({ name }: Timetable): string {
  return `schedule:${name}`;
}

/** Such as `nightly-20300101T020000Z`. */
export function runIdOf({ name }: Timetable, tick: number): string {
  return `${name}-${iso(tick).replaceAll(/[-:]|\.\d+/g, '')}`;
}

export function decodeProgress(stored: string, { name }: Timetable): Progress {
  const what = `The record of schedule "${name}"`;
  try {
    return stored === '' ? { timings: [] } : decode<Progress>('schedule', stored, what);
  } catch (error) {
    if (!(error instanceof CorruptError)) throw error;
    throw new CorruptError(what, error, 'Rename the schedule to start it afresh.');
  }
}

export async function describeSchedule(
  { store, env }: Services,
  timetable: Timetable,
): Promise<ScheduleInfo> {
  const { name, cron, timeZone, agent, tenant } = timetable;
  const { lastTick, lastRunId } = decodeProgress(await store.settings(keyOf(timetable)), timetable);
  const nextTick = timetable.next(Math.max(env.now(), lastTick ?? 0));
  return {
    name,
    cron,
    timeZone,
    agent,
    tenant,
    lastTick: lastTick === undefined ? undefined : iso(lastTick),
    skipped: lastTick === undefined || lastRunId === runIdOf(timetable, lastTick) ? undefined : true,
    lastRunId,
    nextTick: nextTick === undefined ? undefined : iso(nextTick),
  };
}
