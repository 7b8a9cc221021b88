import type { Entry } from './journal.ts';

const KEPT_AT_EACH_END = 3;
const LEAST_FOLDED = 4;

/** Stands for calls that are not shown. */
export interface Fold {
  type: 'fold';
  id: number;
  at: string;
  count: number;
}

/** Folds the middle of each long stretch of calls that succeeded. Any other entry stays in sight. */
export function folded(entries: Entry[]): (Entry | Fold)[] {
  const stretches: Entry[][] = [[]];
  for (const entry of entries) {
    if (entry.type === 'call' && entry.ended?.outcome === 'succeeded') stretches.at(-1)?.push(entry);
    else stretches.push([entry], []);
  }
  return stretches.flatMap((stretch): (Entry | Fold)[] => {
    const middle = stretch.slice(KEPT_AT_EACH_END, -KEPT_AT_EACH_END);
    const [first] = middle;
    if (!first || middle.length < LEAST_FOLDED) return stretch;
    const fold: Fold = { type: 'fold', id: first.id, at: first.at, count: middle.length };
    return [...stretch.slice(0, KEPT_AT_EACH_END), fold, ...stretch.slice(-KEPT_AT_EACH_END)];
  });
}
