// How both stores cut and order what they return.
import { PAGE_BYTES } from './store.ts';

/** Reads items up to the one that takes their text to `PAGE_BYTES`, and none after it. */
export function takePage<Item>(items: Iterable<Item>, textOf: (item: Item) => string): Item[] {
  const page: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    page.push(item);
    bytes += Buffer.byteLength(textOf(item));
    if (bytes >= PAGE_BYTES) break;
  }
  return page;
}

/** Expired leases come first. Then each tenant's queue gives one session in turn. */
export function takeTurns(
  expired: string[],
  queues: string[][],
  limit: number,
  skipped: ReadonlySet<string>,
): string[] {
  const isWanted = (id: string): boolean => !skipped.has(id);
  const inRounds = queues
    .flatMap((queue) => queue.filter(isWanted).map((id, round) => ({ id, round })))
    .sort((a, b) => a.round - b.round);
  return [...expired.filter(isWanted), ...inRounds.map(({ id }) => id)].slice(0, limit);
}
