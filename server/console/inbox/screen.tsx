import type { JSX } from 'preact';
import type { Request } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { AgentName } from '../parts/badges.tsx';
import { Empty, Loaded } from '../parts/notices.tsx';
import { Page, Pager } from '../parts/page.tsx';
import { Time } from '../parts/time.tsx';
import { linkToRun } from '../route.ts';
import { RequestCard } from './request-card.tsx';

const PAGE_SIZE = '20';

export function InboxScreen({ query }: { query: URLSearchParams }): JSX.Element {
  const cursor = query.get('cursor') ?? undefined;
  const requests = useResource(() => api.requests({ cursor, limit: PAGE_SIZE }), [cursor]);
  return (
    <Page title="Inbox" about="Everything that waits for a person, oldest first.">
      <Loaded from={requests}>
        {({ items, cursor: next }) => (
          <>
            {items.map((request) => (
              <RequestCard key={request.id} request={request} origin={<Origin request={request} />} />
            ))}
            {items.length === 0 && (
              <Empty title="Nothing waits for you">
                A call that needs approval, or whose outcome is unknown, appears here at once.
              </Empty>
            )}
            <Pager screen="inbox" query={{ cursor }} next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Origin({ request: { runId, agent, tenant, createdAt } }: { request: Request }): JSX.Element {
  const { value: run } = useResource(() => api.run(runId), [runId], { fixed: true });
  return (
    <div class="origin">
      <a class="one-line" href={linkToRun(runId)} dir="auto">
        {run?.title || runId}
      </a>
      <span class="facts">
        <AgentName name={agent} />
        {tenant && <span>{tenant}</span>}
        <Time at={createdAt} />
      </span>
    </div>
  );
}
