import type { Runtime, RuntimeOptions } from '../api/runtime.ts';
import type { Worker } from '../runs/services.ts';
import { describeSchedule } from './progress.ts';
import { prepareTick } from './tick.ts';
import { Ticker } from './ticker.ts';
import { timetablesOf } from './timetable.ts';

export interface Schedules {
  list: Runtime['schedules']['list'];
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** Checks every schedule now, so that a bad one fails the deploy and not its first tick. */
export async function schedulesOf(
  worker: Worker,
  given: RuntimeOptions['schedules'] = [],
): Promise<Schedules> {
  const { services } = worker;
  const timetables = await timetablesOf(given, services.env.now());
  for (const timetable of timetables) await prepareTick(services, timetable, services.env.now());
  const tickers = worker.options.concurrency === 0 ? [] : timetables.map((one) => new Ticker(worker, one));
  return {
    list: () => Promise.all(timetables.map((timetable) => describeSchedule(services, timetable))),
    async start() {
      await Promise.all(tickers.map((ticker) => ticker.start()));
    },
    async stop() {
      await Promise.all(tickers.map((ticker) => ticker.stop()));
    },
  };
}
