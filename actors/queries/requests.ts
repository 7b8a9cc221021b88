import { DetentError } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { checked, type RequestFilter, requestFilter } from '../api/inputs.ts';
import type { Page, Request } from '../api/shapes.ts';
import { decodeRequest, decodeSearchable } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';
import type { PageQuery, Positioned } from '../stores/store.ts';
import { readPage } from './pages.ts';

const SCAN_PAGE = 1000;

const fold = (text: string): string => text.normalize('NFKC').toLowerCase();

/** Keys and values as they read, with none of JSON's escapes. */
function textIn(value: Json | undefined): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '');
  return (Array.isArray(value) ? value : Object.entries(value).flat()).map(textIn).join(' ');
}

function matcher({ agent, tool, search = '' }: RequestFilter): (stored: string) => boolean {
  const words = fold(search).split(/\s+/).filter(Boolean);
  return (stored) => {
    try {
      const { request, about } = decodeSearchable(stored);
      if ((agent ?? request.agent) !== request.agent || (tool ?? request.tool) !== request.tool) return false;
      const text = fold(
        [request.tool, textIn(request.input), textIn(request.effectiveInput), about].join(' '),
      );
      return words.every((word) => text.includes(word));
    } catch (error) {
      // An unfiltered list reports the records that cannot be read.
      if (error instanceof DetentError) return false;
      throw error;
    }
  };
}

/** Requests are few beside runs, since each waits for a person. So a filter reads them all, and needs no index. */
export async function listRequests(
  services: Services,
  filter: RequestFilter = {},
): Promise<Page<Request> & { total: number }> {
  const { store } = services;
  const { agent, tool, search, ...page } = checked(requestFilter, filter, 'filter');
  if (!agent && !tool && !search) {
    const found = readPage(services, page, (query) => store.requests(query), decodeRequest);
    const [listed, total] = await Promise.all([found, store.requestCount(page.tenant)]);
    return { ...listed, total };
  }

  const matches = matcher({ agent, tool, search });
  let total = 0;
  async function scan({ tenant, cursor: after = 0, limit }: PageQuery): Promise<Positioned<string>[]> {
    const found: Positioned<string>[] = [];
    for (let cursor: number | undefined = 0; cursor !== undefined;) {
      const batch = await store.requests({ tenant, cursor, limit: SCAN_PAGE });
      for (const each of batch.filter(({ item }) => matches(item))) {
        total++;
        if (each.position > after && found.length < limit) found.push(each);
      }
      cursor = batch.length < SCAN_PAGE ? undefined : batch.at(-1)?.position;
    }
    return found;
  }
  return { ...(await readPage(services, page, scan, decodeRequest)), total };
}
