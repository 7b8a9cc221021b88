import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { hasEnded } from '../api/client.ts';
import { RequestCard } from '../inbox/request-card.tsx';
import { useSlots } from '../inbox/steady.ts';
import { counted } from '../parts/format.ts';
import { Markdown } from '../parts/markdown.tsx';
import { EntryView } from './entries.tsx';
import { ChildOrigin, FamilyTree } from './family.tsx';
import { folded } from './fold.ts';
import { entriesOf, type Journal } from './journal.ts';
import { Receipt } from './receipt.tsx';
import { Blocked, Failed, Goals, WorkflowOutput } from './standing.tsx';

interface ActivityProps {
  run: Run;
  journal: Journal;
  /** The call that a link led to. */
  callId?: string;
}

/** One run, step by step, and then where it stands. */
export function Activity({ run, journal: { events, drafts }, callId }: ActivityProps): JSX.Element {
  const [slots] = useSlots(`requests of ${run.id}`, run.requests);
  // Only what had ended before it was opened is folded, since folding would move what is being read.
  const [isFolded, setFolded] = useState(hasEnded(run));
  if (isFolded && callId) setFolded(false);
  // The same elements again cost nothing to draw, which matters when text streams in.
  const steps = useMemo(() => {
    const entries = entriesOf(events);
    return (isFolded ? folded(entries) : entries).map((entry) => ({
      at: entry.at,
      view:
        entry.type === 'fold' ? (
          <button key={`fold ${entry.id}`} class="plain fold" onClick={() => setFolded(false)}>
            Show {counted(entry.count, 'more call')}
          </button>
        ) : (
          <EntryView key={entry.id} entry={entry} run={run} callId={callId} />
        ),
    }));
  }, [events, run, callId, isFolded]);
  const cards = slots.map(({ request, isListed }) => ({
    at: request.createdAt,
    view: (
      <RequestCard
        key={request.id}
        request={request}
        isListed={isListed}
        isPaused={run.status === 'paused'}
        origin={request.runId !== run.id && <ChildOrigin request={request} />}
      />
    ),
  }));
  // A card stands where it was asked, so all that happens later comes below it and cannot push it.
  const inOrder = [...steps, ...cards].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));

  return (
    <>
      {inOrder.map(({ view }) => view)}
      {run.status === 'running' && <Drafts drafts={drafts} />}
      <Blocked run={run} />
      <Failed run={run} />
      <WorkflowOutput run={run} />
      <Goals run={run} />
      <Receipt run={run} />
      {hasEnded(run) && run.receipt.length === 0 && (
        <small class="no-receipt">No call that could change anything was made.</small>
      )}
      <FamilyTree run={run} />
    </>
  );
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
      {reply && <Markdown text={reply.text} />}
    </div>
  );
}
