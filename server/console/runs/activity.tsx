import type { JSX } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useAbortable, useResource } from '../api/hooks.ts';
import { RequestCard } from '../inbox/request-card.tsx';
import { linkToRun } from '../route.ts';
import { EntryView, Said } from './entries.tsx';
import { ChildOrigin, FamilyTree } from './family.tsx';
import { entriesOf, type Journal } from './journal.ts';
import { Blocked, Goals, Receipt, WorkflowOutput } from './standing.tsx';

const NEAR_END_PX = 40;

/** What has happened, then where the run stands, then what it needs from a person. */
export function Activity({ run, journal: { events, drafts } }: { run: Run; journal: Journal }): JSX.Element {
  // The same elements again cost nothing to draw, which matters when text streams in.
  const history = useMemo(
    () => entriesOf(events).map((entry) => <EntryView key={entry.id} entry={entry} run={run} />),
    [events, run],
  );
  const scroller = useRef<HTMLDivElement>(null);
  useAbortable((signal) => stayAtEnd(scroller.current, signal), []);

  return (
    <div class="scroller" ref={scroller}>
      <div class="timeline">
        <EarlierMessages run={run} />
        {history}
        {run.status === 'running' && <Drafts drafts={drafts} />}
        <FamilyTree run={run} />
        <Blocked run={run} />
        {run.error && (
          <p class="notice bad">
            <strong>The run failed</strong> (<code>{run.error.code}</code>). {run.error.message}
          </p>
        )}
        <WorkflowOutput run={run} />
        <Goals run={run} />
        <Receipt run={run} />
        {run.requests.map((request) => (
          <RequestCard
            key={request.id}
            request={request}
            origin={request.runId !== run.id && <ChildOrigin request={request} />}
          />
        ))}
      </div>
    </div>
  );
}

/** Follows new content, until the reader scrolls up or opens an entry. Scrolling to the end resumes it. */
function stayAtEnd(scroller: HTMLElement | null, signal: AbortSignal): void {
  if (!scroller?.firstElementChild) return;
  let isFollowing = true;
  let lastTop = 0;
  const onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) isFollowing = true;
    else if (scrollTop < lastTop) isFollowing = false;
    lastTop = scrollTop;
  };
  const onClick = ({ target }: Event): void => {
    if (target instanceof Element && target.closest('summary')) isFollowing = false;
  };
  scroller.addEventListener('scroll', onScroll, { signal });
  scroller.addEventListener('click', onClick, { signal });
  const growth = new ResizeObserver(() => {
    if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
  });
  growth.observe(scroller.firstElementChild);
  growth.observe(scroller);
  signal.addEventListener('abort', () => growth.disconnect());
}

function Drafts({ drafts }: Pick<Journal, 'drafts'>): JSX.Element {
  const { 'reasoning.delta': reasoning, 'text.delta': reply } = drafts;
  return (
    <div class="said draft" aria-busy>
      <span class="speaker">{reply ? 'Writing · not yet an answer' : 'Working'}</span>
      {reasoning && !reply && (
        <p class="quiet" dir="auto">
          {reasoning.text}
        </p>
      )}
      {reply && <p dir="auto">{reply.text}</p>}
    </div>
  );
}

/** The session's conversation before this run. */
function EarlierMessages({ run }: { run: Run }): JSX.Element | null {
  const { value: messages = [] } = useResource(() => api.messages(run.sessionId), [run.id], { fixed: true });
  const first = messages.findIndex(({ runId }) => runId === run.id);
  const earlier = first < 0 ? messages : messages.slice(0, first);
  const previous = earlier.at(-1);
  if (!previous) return null;
  return (
    <>
      {earlier.map((message) => (
        <Said message={message} agent={run.agent} />
      ))}
      <p class="divider">
        <a href={linkToRun(previous.runId)}>Open the previous run</a>
      </p>
    </>
  );
}
