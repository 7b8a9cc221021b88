import type { PageQuery, Positioned, RunQuery } from '../store.ts';
import type { Namespace } from './namespace.ts';

/** While a format 1 process keeps writing, each rebuild is out of date at once. */
const REINDEX_PAUSE_MS = 60_000;

/**
 * Chooses the sorted set that serves a list, and pages it. A format 1 process does not keep the compound
 * ones, which combine the agent with other filters. After it has written, lists use the others until those
 * have been rebuilt in the background.
 */
export class Indexes {
  readonly #namespace: Namespace;
  #nextReindexAt = 0;

  constructor(namespace: Namespace) {
    this.#namespace = namespace;
  }

  ofSessions({ agent, tenant }: { agent?: string; tenant?: string }): Promise<string> {
    const compound = agent === undefined ? undefined : scoped(`sessions:agent:${agent}`, tenant);
    return this.#smallest(scoped('sessions', tenant), [], compound);
  }

  ofRuns({ sessionId, tag, status, tenant, agent }: RunQuery): Promise<string> {
    const others = Object.entries({ session: sessionId, tag, agent }).flatMap(([filter, value]) =>
      value === undefined ? [] : `runs:${filter}:${value}`,
    );
    const byStatus = status === undefined ? '' : `:status:${status}`;
    const isCompound = agent !== undefined && (status ?? tenant) !== undefined;
    const compound = isCompound ? scoped(`runs:agent:${agent}${byStatus}`, tenant) : undefined;
    return this.#smallest(scoped(`runs${byStatus}`, tenant), others, compound);
  }

  /** Walks an index until the page is full. `read` gives nothing for what the filter leaves out. */
  async page<Item>(
    index: string,
    first: 'oldest' | 'newest',
    { cursor, limit }: PageQuery,
    read: (member: string) => Promise<Item | undefined>,
  ): Promise<Positioned<Item>[]> {
    const key = this.#namespace.prefix + index;
    const page: Positioned<Item>[] = [];
    for (let count = limit; page.length < limit; count = Math.min(count * 2, 1000)) {
      const { client } = this.#namespace;
      const range = ['WITHSCORES', 'LIMIT', 0, count] as const;
      const flat = await this.#namespace.reply(
        first === 'oldest'
          ? client.zrangebyscore(key, `(${cursor ?? 0}`, '+inf', ...range)
          : client.zrevrangebyscore(key, `(${cursor ?? '+inf'}`, '-inf', ...range),
      );
      const items = await Promise.all(flat.filter((_, at) => at % 2 === 0).map(read));
      for (const [at, item] of items.entries()) {
        cursor = Number(flat[at * 2 + 1]);
        if (item !== undefined) page.push({ position: cursor, item });
      }
      if (items.length < count) break;
    }
    return page.slice(0, limit);
  }

  /** The smallest index. `compound` counts only while it is complete. */
  async #smallest(first: string, others: string[], compound: string | undefined): Promise<string> {
    const indexes = [first, ...others, ...(compound === undefined ? [] : [compound])];
    if (indexes.length === 1) return first;
    const [uncounted, settled, ...sizes] = await this.#namespace.run<[number, number, ...number[]]>(
      'detentSurvey',
      ...indexes,
    );
    if (compound !== undefined && uncounted !== settled) {
      sizes.pop();
      void this.#reindex(uncounted);
    }
    return indexes[sizes.indexOf(Math.min(...sizes))] ?? first;
  }

  async #reindex(uncounted: number): Promise<void> {
    if (performance.now() < this.#nextReindexAt) return;
    this.#nextReindexAt = Infinity;
    const namespace = this.#namespace;
    try {
      for (const kind of ['session', 'run']) {
        let after: string | null = '0';
        while (after !== null) after = await namespace.run<string | null>('detentReindex', kind, after);
      }
      await namespace.client.hset(`${namespace.prefix}indexing`, 'settled', uncounted);
    } catch {
      // Lists are right without it, and a later one tries again.
    }
    this.#nextReindexAt = performance.now() + REINDEX_PAUSE_MS;
  }
}

export function scoped(index: string, tenant: string | undefined): string {
  return tenant === undefined ? index : `${index}:tenant:${tenant}`;
}
