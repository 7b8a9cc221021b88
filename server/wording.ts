// Words for where a run stands, which the command line, the console and AG-UI share.
import type { Run } from '../actors/api/shapes.ts';
import type { StateValue } from '../actors/api/workflow.ts';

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

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** `after 1209600000` is `after 14 d`. A named delay keeps its name. */
export function delayText(label: string): string {
  return label.replace(/(?<=^after )\d+$/, (digits) => {
    const [unit, size] = UNITS.find(([, each]) => Number(digits) >= each && Number(digits) % each === 0) ?? [
      'ms',
      1,
    ];
    return `${Number(digits) / size} ${unit}`;
  });
}

/** An event's type for a person. XState names a timer `xstate.after.<delay>.<the state's id>`. */
export function eventText(type: string): string {
  const [, delay, stateId] = /^xstate\.after\.([^.]+)\.(.*)/s.exec(type) ?? [];
  return stateId ? `${delayText(`after ${delay}`)} in ${stateId.replace(/^[^.]*\./, '')}` : type;
}

/** Such as `returning › (parcel › awaited, photo › received)`. */
export function stateText(value: StateValue = ''): string {
  if (typeof value === 'string') return value;
  const regions = Object.entries(value).map(([key, below = '']) => {
    const inner = stateText(below);
    if (inner === '') return key;
    return `${key} › ${typeof below === 'object' && Object.keys(below).length > 1 ? `(${inner})` : inner}`;
  });
  return regions.join(', ');
}
