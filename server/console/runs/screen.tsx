import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { RunEvent } from '../../../actors/api/events.ts';
import type { Run } from '../../../actors/api/shapes.ts';
import { announceChange } from '../api/changes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useAbortable, useResource } from '../api/hooks.ts';
import { followRun } from '../api/streams.ts';
import { ChartPanel } from '../chart/panel.tsx';
import { AgentName, RunStatus } from '../parts/badges.tsx';
import { counted, figure, sentenceCase } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { Time } from '../parts/time.tsx';
import { linkTo, linkToRun } from '../route.ts';
import { useIsWorkflow } from '../viewer.ts';
import { Activity } from './activity.tsx';
import { Composer } from './composer.tsx';
import { Controls } from './controls.tsx';
import { EventForm } from './event-form.tsx';
import { EMPTY_JOURNAL, type Journal, withEvents } from './journal.ts';

const PANES = ['activity', 'statechart'] as const;

export function RunScreen({ id }: { id: string }): JSX.Element {
  const resource = useResource(() => api.run(id), [id]);
  const journal = useJournal(id);
  // A wide screen shows both.
  const [pane, setPane] = useState<(typeof PANES)[number]>('activity');
  return (
    <main class="run" data-pane={pane}>
      <Loaded from={resource}>
        {(run) => (
          <>
            <RunHeader run={run} />
            <div class="segments panes">
              {PANES.map((name) => (
                <button aria-pressed={name === pane} onClick={() => setPane(name)}>
                  {sentenceCase(name)}
                </button>
              ))}
            </div>
            <section class="activity" aria-label="Activity">
              <Activity run={run} journal={journal} />
              <NextInput run={run} />
            </section>
            <ChartPanel run={run} events={journal.events} />
          </>
        )}
      </Loaded>
    </main>
  );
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

function NextInput({ run }: { run: Run }): JSX.Element | null {
  const isWorkflow = useIsWorkflow(run);
  // A workflow has no conversation to continue, and a child's session takes no run but its first.
  if (hasEnded(run) && (isWorkflow || run.parent)) return null;
  return isWorkflow ? <EventForm run={run} /> : <Composer run={run} />;
}

function RunHeader({ run }: { run: Run }): JSX.Element {
  const { inputTokens, outputTokens, modelCalls, toolCalls, estimated } = run.usage;
  const hasModel = !useIsWorkflow(run) || modelCalls > 0;
  return (
    <header class="run-header">
      <div class="run-title">
        <h1 class="one-line" dir="auto" title={run.title}>
          {run.title || run.id}
        </h1>
        <span role="status">
          <RunStatus run={run} />
        </span>
      </div>
      <p class="facts">
        <AgentName name={run.agent} />
        {run.tenant && <span>{run.tenant}</span>}
        <Time at={run.createdAt} />
        {hasModel && <span>{counted(modelCalls, 'model call')}</span>}
        <span>{counted(toolCalls, 'tool call')}</span>
        {hasModel && (
          <span>
            {estimated && 'about '}
            {figure(inputTokens)} tokens in, {figure(outputTokens)} out
          </span>
        )}
        {run.parent && <a href={linkToRun(run.parent.runId)}>Parent run</a>}
        <a href={linkTo('runs', { sessionId: run.sessionId })}>Session</a>
        <code class="optional">{run.id}</code>
      </p>
      <Controls run={run} />
    </header>
  );
}
