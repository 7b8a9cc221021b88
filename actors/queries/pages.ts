import { DetentError } from '../../guardrails/errors.ts';
import type { Page } from '../api/shapes.ts';
import type { Services } from '../runs/services.ts';
import type { PageQuery, Positioned } from '../stores/store.ts';

const DEFAULT_LIMIT = 50;

/** One page of a list. A record that cannot be read is reported and left out, so that it hides no other. */
export async function readPage<Filter extends { cursor?: string; limit?: number }, Stored, Item>(
  { logger }: Services,
  { cursor, limit = DEFAULT_LIMIT, ...filter }: Filter,
  read: (
    query: Omit<Filter, 'cursor' | 'limit'> & { cursor?: number; limit: number },
  ) => Promise<Positioned<Stored>[]>,
  toItem: (stored: Stored) => Item,
): Promise<Page<Item>> {
  const found = await read({
    ...filter,
    cursor: cursor === undefined ? undefined : Number(cursor),
    limit: limit + 1,
  });
  const items = found.slice(0, limit).flatMap(({ item }) => {
    try {
      return [toItem(item)];
    } catch (error) {
      if (!(error instanceof DetentError)) throw error;
      logger.error({ error: error.message }, 'A record was left out of a list.');
      return [];
    }
  });
  return found.length > limit ? { items, cursor: String(found[limit - 1]?.position) } : { items };
}

const ITEMS_A_PAGE = 200;

/** All that a query of the store finds, a page in memory at a time. */
export async function* everyItem<Item>(
  read: (page: Pick<PageQuery, 'cursor' | 'limit'>) => Promise<Positioned<Item>[]>,
): AsyncGenerator<Item> {
  for (let cursor: number | undefined, isEnd = false; !isEnd;) {
    const page = await read({ cursor, limit: ITEMS_A_PAGE });
    for (const { item } of page) yield item;
    isEnd = page.length < ITEMS_A_PAGE;
    cursor = page.at(-1)?.position;
  }
}
