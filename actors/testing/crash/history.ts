import type { Entry } from '../../journal/entries.ts';

/** What happened in one trial. */
export type Moment =
  | { type: 'commit'; entries: Entry[] }
  /** `lost` is what the process was about to commit. Without it, the process died right after a commit. */
  | { type: 'crash'; lost?: Entry[] }
  | { type: 'time'; ms: number }
  | { type: 'refused' | 'error'; message: string };

export function entriesOf(history: Moment[]): Entry[] {
  return history.flatMap((moment) => (moment.type === 'commit' ? moment.entries : []));
}
