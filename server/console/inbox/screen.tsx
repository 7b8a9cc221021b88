import type { JSX } from 'preact';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { counted } from '../parts/format.ts';
import { Empty, Loaded, Problem } from '../parts/notices.tsx';
import { Page, Pager } from '../parts/page.tsx';
import { placeId } from '../parts/place.ts';
import { linkTo, type Query } from '../route.ts';
import { Filters } from './filters.tsx';
import { Origin } from './origin.tsx';
import { RequestCard } from './request-card.tsx';
import { useSlots } from './steady.ts';

const PAGE_SIZE = '20';
/** Closed cards stay and new ones join them, so a tab that is left open needs a limit. */
const MOST_CARDS = 200;

export function InboxScreen({ query }: { query: URLSearchParams }): JSX.Element {
  const { search, agent, tool, tenant, cursor } = Object.fromEntries(query);
  const filter = { search, agent, tool, tenant };
  return (
    <Page title="Inbox" about="Everything that waits for a person, oldest first.">
      <Filters filter={filter} />
      <Queue key={placeId()} filter={filter} cursor={cursor} />
    </Page>
  );
}

function Queue({ filter, cursor }: { filter: Query; cursor?: string }): JSX.Element {
  const page = useResource(() => api.requests({ ...filter, cursor, limit: PAGE_SIZE }), []);
  const { value: paused } = useResource(() => api.runs({ status: 'paused', limit: '1000' }), []);
  const [slots, clear] = useSlots('requests', page.value?.items, MOST_CARDS);
  const isFiltered = Object.values(filter).some(Boolean);
  const total = page.value?.total;
  const closedCount = slots.filter(({ isListed }) => !isListed).length;
  if (slots.length === 0) {
    return <Loaded from={page}>{({ total }) => <Nothing filter={filter} total={total} />}</Loaded>;
  }

  return (
    <>
      <div class="queue-head">
        <p class="total one-line" aria-live="polite">
          {total !== undefined && `${counted(total, 'request')} ${isFiltered ? 'found' : 'waiting'}`}
        </p>
        <button class="plain" disabled={closedCount === 0} onClick={clear}>
          Clear closed
        </button>
      </div>
      {slots.map((slot) => (
        <RequestCard
          key={slot.request.id}
          {...slot}
          origin={<Origin request={slot.request} />}
          isPaused={paused?.items.some(({ id }) => id === slot.request.runId) ?? false}
        />
      ))}
      {!page.failure?.isTransient && <Problem failure={page.failure} />}
      {slots.length < MOST_CARDS ? (
        <Pager screen="inbox" query={{ ...filter, cursor }} next={page.value?.cursor} />
      ) : (
        <button onClick={clear}>Clear closed, and show more</button>
      )}
    </>
  );
}

function Nothing({ filter, total }: { filter: Query; total: number }): JSX.Element {
  if (total > 0) {
    return (
      <Empty title="This page has been dealt with">
        <a href={linkTo('inbox', filter)}>Go to the {counted(total, 'request')} before it</a>
      </Empty>
    );
  }
  return Object.values(filter).some(Boolean) ? (
    <Empty title="No request matches">
      <a href={linkTo('inbox')}>Show all requests</a>
    </Empty>
  ) : (
    <Empty title="Nothing waits for you">
      A call that needs approval, or whose outcome is unknown, appears here at once.
    </Empty>
  );
}
