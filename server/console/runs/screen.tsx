import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { TraceStep } from '../../../actors/api/diagnostics.ts';
import type { RunEvent } from '../../../actors/api/events.ts';
import type { Run } from '../../../actors/api/shapes.ts';
import { announceChange } from '../api/changes.ts';
import { hasEnded } from '../api/client.ts';
import { useAbortable } from '../api/hooks.ts';
import { followFeed, followRun } from '../api/streams.ts';
import { ChartPanel } from '../chart/panel.tsx';
import { sentenceCase } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { TimelinePanel } from '../timeline/panel.tsx';
import { useIsWorkflow } from '../viewer.ts';
import { Composer } from './composer.tsx';
import { Conversation } from './conversation.tsx';
import { EventForm } from './event-form.tsx';
import { RunHeader } from './header.tsx';
import { EMPTY_JOURNAL, type Journal, withEvents } from './journal.ts';
import { useSession } from './session.ts';

const PANES = ['conversation', 'timeline', 'statechart'] as const;
const PANE_KEY = 'detent.pane';
const wide = matchMedia('(width >= 1100px)');

type Pane = (typeof PANES)[number];

export function RunScreen({ id, callId }: { id: string; callId?: string }): JSX.Element {
  const [resource, showEarlier] = useSession(id);
  const journal = useJournal(id);
  const trace = useTrace(id);
  const [pane, choosePane] = usePane(callId);
  const isOver = resource.value !== undefined && hasEnded(resource.value.run);
  // The run's own two streams end with it, which leaves room to hear of later turns and corrections.
  useAbortable(
    (signal) => isOver && followFeed({ onItems: announceChange, onOpen: announceChange, signal }),
    [isOver],
  );

  return (
    <main class="run" data-pane={pane}>
      <Loaded from={resource}>
        {(session) => (
          <>
            <RunHeader run={session.run} />
            <div class="segments panes" role="group" aria-label="View">
              {PANES.map((name) => (
                <button aria-pressed={name === pane} onClick={() => choosePane(name)}>
                  {sentenceCase(name)}
                </button>
              ))}
            </div>
            <section class="activity" aria-label="Conversation">
              <Conversation session={session} journal={journal} callId={callId} onEarlier={showEarlier} />
              <NextInput run={hasEnded(session.run) ? (session.turns.at(-1) ?? session.run) : session.run} />
            </section>
            {pane === 'timeline' && <TimelinePanel run={session.run} events={journal.events} trace={trace} />}
            {pane === 'statechart' && <ChartPanel run={session.run} events={journal.events} trace={trace} />}
          </>
        )}
      </Loaded>
    </main>
  );
}

/** A wide screen shows the pane beside the conversation, and remembers it. A narrow one shows one at a time. */
function usePane(callId: string | undefined): [Pane, (pane: Pane) => void] {
  const preferred = PANES.find((name) => name === localStorage.getItem(PANE_KEY)) ?? 'statechart';
  const [pane, setPane] = useState<Pane>(wide.matches ? preferred : 'conversation');
  useAbortable(() => callId && !wide.matches && setPane('conversation'), [callId]);

  function choose(chosen: Pane): void {
    if (wide.matches) localStorage.setItem(PANE_KEY, chosen);
    setPane(chosen);
  }
  return [pane, choose];
}

function useJournal(runId: string): Journal {
  const [journal, setJournal] = useState(EMPTY_JOURNAL);

  function onItems(arrived: RunEvent[]): void {
    setJournal((known) => withEvents(known, arrived));
    if (arrived.some(({ id }) => id !== undefined)) announceChange();
  }

  useAbortable((signal) => followRun(runId, 'events', { onItems, onOpen: announceChange, signal }), [runId]);
  return journal;
}

function useTrace(runId: string): TraceStep[] {
  const [steps, setSteps] = useState<TraceStep[]>([]);

  function onItems(arrived: TraceStep[]): void {
    setSteps((known) => [...known, ...arrived]);
    announceChange();
  }

  useAbortable((signal) => followRun(runId, 'trace', { onItems, signal }), [runId]);
  return steps;
}

function NextInput({ run }: { run: Run }): JSX.Element | null {
  const isWorkflow = useIsWorkflow(run);
  // A workflow has no conversation to continue, and a child's session takes no run but its first.
  if (hasEnded(run) && (isWorkflow || run.parent)) return null;
  return isWorkflow ? <EventForm run={run} /> : <Composer run={run} />;
}
