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

/** Expired leases come first. Deadlines and mail then alternate, so that a backlog of one cannot starve the other. */
export function mergeDue(expired: string[], overdue: string[], withMail: string[], limit: number): string[] {
  const alternating = overdue.flatMap((id, at) => [id, ...withMail.slice(at, at + 1)]);
  return [...new Set([...expired, ...alternating, ...withMail])].slice(0, limit);
}
