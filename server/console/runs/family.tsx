import type { JSX } from 'preact';
import type { Request, Run } from '../../../actors/api/shapes.ts';
import { type Family, familyOf, rootOf } from '../../family.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { RunStatus } from '../parts/badges.tsx';
import { linkToRun } from '../route.ts';
import { usageText } from './usage.ts';

const runs = { get: api.run, list: api.runs };

/** All the runs that share this one's root. A run on its own shows nothing. */
export function FamilyTree({ run }: { run: Run }): JSX.Element | null {
  const { value: family } = useResource(
    async () => familyOf(runs, await rootOf(runs, await api.run(run.id))),
    [run.id],
  );
  if (!family?.children.length) return null;
  return (
    <section class="standing family" aria-label="Family">
      <h2 class="label">Family of runs</h2>
      <Branches families={[family]} shownId={run.id} />
    </section>
  );
}

function Branches({ families, shownId }: { families: Family[]; shownId: string }): JSX.Element {
  return (
    <ul>
      {families.map(({ run, children }) => (
        <li key={run.id}>
          <span class="member">
            {run.id === shownId ? <strong>{run.agent}</strong> : <a href={linkToRun(run.id)}>{run.agent}</a>}
            <span class="one-line quiet" dir="auto">
              {run.title}
            </span>
            <small class="optional">{usageText(run.usage)}</small>
            <RunStatus run={run} />
          </span>
          {children.length > 0 && <Branches families={children} shownId={shownId} />}
        </li>
      ))}
    </ul>
  );
}

export function ChildOrigin({ request: { agent, runId } }: { request: Request }): JSX.Element {
  return (
    <p class="origin">
      <span class="quiet">
        Asked by {agent}, in <a href={linkToRun(runId)}>a child run</a>.
      </span>
    </p>
  );
}
