import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { AgentName, RunStatus } from '../parts/badges.tsx';
import { labelsOf } from '../parts/format.ts';
import { Time } from '../parts/time.tsx';
import { linkTo, linkToRun } from '../route.ts';
import { Controls } from './controls.tsx';

export function RunHeader({ run }: { run: Run }): JSX.Element {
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
        {run.parent && <a href={linkToRun(run.parent.runId)}>Parent run</a>}
        {run.tenant && <span>{run.tenant}</span>}
        <Time at={run.createdAt} />
        {labelsOf(run).map((label) => (
          <a href={linkTo('runs', { label })} title="Runs with this label">
            {label}
          </a>
        ))}
        <code class="optional">{run.id}</code>
      </p>
      <Controls run={run} />
    </header>
  );
}
