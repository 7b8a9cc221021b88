import type { JSX } from 'preact';
import type { Request } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { labelsOf } from '../parts/format.ts';
import { Time } from '../parts/time.tsx';
import { linkToRun } from '../route.ts';

/** The run that asks. Its lines are cut and never wrap, since their text comes after the card is shown. */
export function Origin({ request: { runId, agent, tenant, createdAt } }: { request: Request }): JSX.Element {
  const { value: run } = useResource(() => api.run(runId), [runId], { fixed: true });
  const facts = [agent, tenant, run?.startedBy && `started by ${run.startedBy}`, ...labelsOf(run)]
    .filter(Boolean)
    .join(' · ');
  return (
    <div class="origin">
      <a class="one-line" href={linkToRun(runId)} dir="auto">
        {run?.title || runId}
      </a>
      <small class="one-line" title={facts}>
        <Time at={createdAt} /> · {facts}
      </small>
    </div>
  );
}
