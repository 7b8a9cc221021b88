import type { Run } from '../actors/api/shapes.ts';

const SUBJECTS: Record<string, string> = {
  call: "a call's result",
  child: 'a child run',
  event: 'an event',
  timer: 'a timer',
  model: 'its turn at the model',
  retry: 'the next attempt',
  reconcile: 'the tool to say whether its call was applied',
  plugin: 'a plugin',
  worker: 'a worker that knows this agent',
  session: "the session's earlier runs",
  incompatible: 'code that fits its stored state',
};

/** What a run waits for, as the words that follow "waits for". `time` writes an instant for the reader. */
export function blockerText(
  { reason, detail, until }: NonNullable<Run['blockedOn']>,
  time: (instant: string) => string = String,
): string {
  return `${SUBJECTS[reason] ?? reason}${detail ? ` (${detail})` : ''}${until ? `, until ${time(until)}` : ''}`;
}
