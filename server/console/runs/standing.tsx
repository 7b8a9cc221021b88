// Where a run stands. Detent wrote all of this, and the model none of the verdicts.
import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { blockerText } from '../../wording.ts';
import { hasEnded } from '../api/client.ts';
import { Status, TierTag } from '../parts/badges.tsx';
import { deadlineTime } from '../parts/format.ts';
import { Exact, Output } from '../parts/values.tsx';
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

export function Receipt({ run }: { run: Run }): JSX.Element | null {
  if (!hasEnded(run) && run.receipt.every(({ outcome }) => outcome === 'pending')) return null;
  return (
    <section class="standing" aria-label="Receipt">
      <h2 class="label">Receipt · written by Detent, not the model</h2>
      <ul>
        {run.receipt.length === 0 && <li class="quiet">No call that could change anything was made.</li>}
        {run.receipt.map(({ callId, tool, tier, outcome, mayHaveApplied, evidenceId, runId }) => (
          <li key={callId}>
            <span class="row grow">
              <code>
                <Exact text={tool} />
              </code>
              <TierTag tier={tier} />
              {runId && <a href={linkToRun(runId)}>in a child run</a>}
            </span>
            {evidenceId && <code class="evidence-id">{evidenceId}</code>}
            <Status of={outcome} />
            {mayHaveApplied && outcome !== 'unknown' && <Status of="may_have_applied" />}
          </li>
        ))}
      </ul>
    </section>
  );
}
