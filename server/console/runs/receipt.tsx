import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { Status } from '../parts/badges.tsx';
import { counted, figure, gistOf, listed, words } from '../parts/format.ts';
import { Exact } from '../parts/values.tsx';
import { linkToRun } from '../route.ts';
import { useRefusal } from '../viewer.ts';
import { SettleDialog } from './settle.tsx';

type Line = Run['receipt'][number];

const FOLDED_LINES = 5;

/** A long receipt is folded. The lines that may have applied are the first to be shown. */
export function Receipt({ run }: { run: Run }): JSX.Element | null {
  const [isWhole, setWhole] = useState(false);
  // The dialog is kept here, since a line that is settled can be folded away while it is open.
  const [settlingId, settle] = useState<string>();
  const { receipt } = run;
  const settling = receipt.find(({ callId }) => callId === settlingId);
  if (receipt.every(({ outcome }) => outcome === 'pending')) return null;
  const ranked = receipt.toSorted((a, b) => urgencyOf(b) - urgencyOf(a));
  const first = new Set(ranked.slice(0, FOLDED_LINES));
  const tallies = [...Map.groupBy(ranked, ({ outcome }) => outcome)].map(
    ([outcome, lines]) => `${figure(lines.length)} ${words(outcome)}`,
  );
  return (
    <>
      <section class="receipt" aria-label="Receipt">
        <h2 class="label">Receipt · written by Detent, not the model</h2>
        <ul>
          {receipt
            .filter((line) => isWhole || first.has(line))
            .map((line) => (
              <ReceiptLine key={line.callId} line={line} run={run} onSettle={() => settle(line.callId)} />
            ))}
        </ul>
        {receipt.length > FOLDED_LINES && (
          <footer>
            <small>{tallies.join(', ')}</small>
            <button class="plain" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
              {isWhole ? 'Show fewer' : `Show all ${counted(receipt.length, 'call')}`}
            </button>
          </footer>
        )}
      </section>
      {settling && (
        <SettleDialog runId={settling.runId ?? run.id} line={settling} onClose={() => settle(undefined)} />
      )}
    </>
  );
}

function urgencyOf({ outcome, mayHaveApplied }: Line): number {
  return mayHaveApplied ? 2 : Number(outcome !== 'succeeded');
}

function ReceiptLine({ line, run, onSettle }: { line: Line; run: Run; onSettle: () => void }): JSX.Element {
  const refusal = useRefusal('approve');
  const { callId, tool, tier, input, approvedBy, edited, outcome, mayHaveApplied, runId } = line;
  const approval =
    approvedBy?.length && `${edited ? 'edited and approved' : 'approved'} by ${listed(approvedBy)}`;
  const notes = [`${tier} tier`, approval || (edited && 'edited'), runId && 'in a child run'];
  const isAsked = run.requests.some((request) => request.callId === callId);
  return (
    <li>
      <a href={linkToRun(runId ?? run.id, callId)} title="Open this call">
        <span class="change">
          <code>
            <Exact text={tool} />
          </code>{' '}
          <Exact text={gistOf(input)} />
        </span>
        <small>{notes.filter(Boolean).join(' · ')}</small>
      </a>
      <span class="row">
        {outcome === 'unknown' && !isAsked && (
          <button disabled={refusal !== undefined} title={refusal} onClick={onSettle}>
            Settle…
          </button>
        )}
        <Status of={outcome} />
        {mayHaveApplied && outcome !== 'unknown' && <Status of="may_have_applied" />}
      </span>
    </li>
  );
}
