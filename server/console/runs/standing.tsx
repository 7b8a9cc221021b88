// Where a run stands. Detent wrote all of this, and the model none of the verdicts.
import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { hasEnded } from '../api/client.ts';
import { Status, TierTag } from '../parts/badges.tsx';
import { clockTime } from '../parts/format.ts';
import { Exact } from '../parts/values.tsx';

const WAITS: Record<string, string> = {
  retry: 'the next attempt',
  reconcile: 'the tool to say whether its call was applied',
  plugin: 'a plugin',
  worker: 'a worker that knows this agent',
  session: "the session's earlier runs",
};

export function Blocked({ run: { blockedOn } }: { run: Run }): JSX.Element | null {
  if (!blockedOn) return null;
  const { reason, detail, until } = blockedOn;
  return (
    <p class="notice">
      Waiting for {WAITS[reason] ?? reason}
      {detail && ` (${detail})`}
      {until && `, until ${clockTime(until)}`}.
    </p>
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
        {run.receipt.map(({ callId, tool, tier, outcome, mayHaveApplied, evidenceId }) => (
          <li key={callId}>
            <span class="row grow">
              <code>
                <Exact text={tool} />
              </code>
              <TierTag tier={tier} />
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
