// Where a run stands. Detent wrote all of this, and the model none of the verdicts.
import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { blockerText } from '../../wording.ts';
import { Status } from '../parts/badges.tsx';
import { deadlineTime } from '../parts/format.ts';
import { Output } from '../parts/values.tsx';
import { linkToRun } from '../route.ts';

export function Blocked({ run: { blockedOn } }: { run: Run }): JSX.Element | null {
  if (!blockedOn) return null;
  const { reason, detail } = blockedOn;
  return (
    <p class="notice blocked">
      Waiting for{' '}
      {reason === 'child' && detail ? (
        <a href={linkToRun(detail)}>a child run</a>
      ) : (
        blockerText(blockedOn, deadlineTime)
      )}
      .
    </p>
  );
}

export function Failed({ run: { error } }: { run: Run }): JSX.Element | null {
  if (!error) return null;
  return (
    <p class="notice bad">
      <strong>The run failed</strong> (<code>{error.code}</code>). {error.message}
    </p>
  );
}

export function WorkflowOutput({ run: { state, object } }: { run: Run }): JSX.Element | null {
  if (state === undefined || object === undefined) return null;
  return (
    <section aria-label="Output">
      <h2 class="label">Output</h2>
      <Output value={object} />
    </section>
  );
}

export function Goals({ run: { goals } }: { run: Run }): JSX.Element | null {
  if (goals.length === 0) return null;
  return (
    <section class="standing" aria-label="Goals">
      <h2 class="label">Goals</h2>
      <ul>
        {goals.map(({ id, text, status, evidence, reason }) => (
          <li key={id}>
            <span class="grow" dir="auto">
              {text} {reason && <small>{reason}</small>}
            </span>
            {evidence.map((evidenceId) => (
              <code class="evidence-id">{evidenceId}</code>
            ))}
            <Status of={status} />
          </li>
        ))}
      </ul>
    </section>
  );
}
