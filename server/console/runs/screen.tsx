import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { ChartPanel } from '../chart/panel.tsx';
import { AgentName, RunStatus } from '../parts/badges.tsx';
import { counted, figure, sentenceCase } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { Time } from '../parts/time.tsx';
import { linkTo, linkToRun } from '../route.ts';
import { Activity } from './activity.tsx';
import { Composer } from './composer.tsx';
import { Controls } from './controls.tsx';

const PANES = ['activity', 'statechart'] as const;

export function RunScreen({ id }: { id: string }): JSX.Element {
  const resource = useResource(() => api.run(id), [id]);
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
              <Activity run={run} />
              {/* A child's session takes no run but the one that its parent started. */}
              {!(run.parent && hasEnded(run)) && <Composer run={run} />}
            </section>
            <ChartPanel run={run} />
          </>
        )}
      </Loaded>
    </main>
  );
}

function RunHeader({ run }: { run: Run }): JSX.Element {
  const { inputTokens, outputTokens, modelCalls, toolCalls, estimated } = run.usage;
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
        <span>{counted(modelCalls, 'model call')}</span>
        <span>{counted(toolCalls, 'tool call')}</span>
        <span>
          {estimated && 'about '}
          {figure(inputTokens)} tokens in, {figure(outputTokens)} out
        </span>
        {run.parent && <a href={linkToRun(run.parent.runId)}>Parent run</a>}
        <a href={linkTo('runs', { sessionId: run.sessionId })}>Session</a>
        <code class="optional">{run.id}</code>
      </p>
      <Controls run={run} />
    </header>
  );
}
