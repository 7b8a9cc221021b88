// A schedule's definition, checked, with the times of its ticks. Only this file knows croner.
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import { checked } from '../api/inputs.ts';
import { type Schedule, schedule } from '../api/schedules.ts';

export interface Timetable extends Schedule {
  timeZone: string;
  /** The first tick after that time. */
  next(afterMs: number): number | undefined;
  /** The last tick at or before that time. */
  latest(atMs: number): number | undefined;
}

export async function timetablesOf(given: readonly Schedule[], now: number): Promise<Timetable[]> {
  const timetables = new Map<string, Timetable>();
  for (const [index, one] of given.entries()) {
    const which = typeof one?.name === 'string' ? quoted(one.name) : `at index ${index}`;
    const definition = checked(schedule, one, `schedule ${which}`);
    if (timetables.has(definition.name)) {
      throw new DetentError('invalid_input', `Two schedules are named ${which}. Rename one.`);
    }
    timetables.set(definition.name, await timetableOf(definition, now));
  }
  return [...timetables.values()];
}

async function timetableOf(definition: Schedule, now: number): Promise<Timetable> {
  const { Cron } = await import('croner');
  const { name, cron, timeZone = 'UTC' } = definition;
  try {
    // With no callback, croner sets no timer.
    const ticks = new Cron(cron, { timezone: timeZone, mode: '5-or-6-parts' });
    if (ticks.getOnce()) throw new Error('it is a date');
    const next = (afterMs: number): number | undefined => ticks.nextRun(new Date(afterMs))?.getTime();
    if (next(now) === undefined) throw new Error('no date matches it');
    // croner looks at whole seconds, and only at those before the one that it is given.
    const latest = (atMs: number): number | undefined =>
      ticks.previousRuns(1, new Date(atMs - (atMs % 1000) + 1000))[0]?.getTime();
    return { ...definition, timeZone, next, latest };
  } catch (error) {
    const cause = messageOf(error).replaceAll(/^Cron\w*: |\.$/g, '');
    throw new DetentError(
      'invalid_input',
      `Schedule "${name}" has a bad cron expression, ${quoted(cron)}: ${cause}. An example is "0 2 * * *".`,
    );
  }
}
