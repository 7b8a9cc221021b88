import type { Entry } from '../../journal/entries.ts';

/** What happened in one trial. */
export type Moment =
  /** `child` is the agent or workflow whose commit it is, unless that is the one under test. */
  | { type: 'commit'; entries: Entry[]; child?: string }
  /** `lost` is what the process was about to commit. Without it, the process died right after a commit. */
  | { type: 'crash'; lost?: Entry[]; child?: string }
  | { type: 'time'; ms: number }
  | { type: 'refused' | 'error'; message: string };

export function entriesOf(history: Moment[]): Entry[] {
  return history.flatMap((moment) => (moment.type === 'commit' ? moment.entries : []));
}
