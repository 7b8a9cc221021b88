import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { TraceStep } from '../../../actors/api/diagnostics.ts';
import type { StoredEvent } from '../../../actors/api/events.ts';
import type { Run } from '../../../actors/api/shapes.ts';
import { hasEnded } from '../api/client.ts';
import { duration, gistOf } from '../parts/format.ts';
import { Empty } from '../parts/notices.tsx';
import { Exact } from '../parts/values.tsx';
import { linkToRun } from '../route.ts';
import { usageText } from '../runs/usage.ts';
import { PromptDialog } from './prompt.tsx';
import { type Span, spansOf } from './spans.ts';
import { Totals } from './totals.tsx';

const GIST_CHARS = 100;

interface TimelineProps {
  run: Run;
  events: StoredEvent[];
  trace: TraceStep[];
}

export function TimelinePanel({ run, events, trace }: TimelineProps): JSX.Element {
  const spans = useMemo(() => spansOf(events, trace), [events, trace]);
  const [promptStep, setPromptStep] = useState<number>();
  const start = Date.parse(run.createdAt);
  const latest = Date.parse(events.at(-1)?.at ?? run.updatedAt);
  const end = hasEnded(run) ? latest : Math.max(Date.now(), latest);
  return (
    <section class="path" aria-label="Timeline">
      <Totals run={run} elapsedMs={end - start} />
      {spans.length === 0 && <Empty title="Not started">Each step appears here as it begins.</Empty>}
      <ol class="spans">
        {spans.map((span) => (
          <SpanRow span={span} run={run} start={start} end={end} onPrompt={setPromptStep} />
        ))}
      </ol>
      {promptStep && (
        <PromptDialog runId={run.id} step={promptStep} onClose={() => setPromptStep(undefined)} />
      )}
    </section>
  );
}

interface SpanRowProps {
  span: Span;
  run: Run;
  /** Of the whole run. */
  start: number;
  end: number;
  onPrompt: (step: number) => void;
}

function SpanRow({ span, run, start, end, onPrompt }: SpanRowProps): JSX.Element {
  const { kind, name, callId, input, step, usage } = span;
  const ms = (span.end ?? end) - span.start;
  const share = (part: number): string => `${(100 * part) / Math.max(end - start, 1)}%`;
  return (
    <li data-kind={kind}>
      <span class="one-line" title={name}>
        {callId ? (
          <a href={linkToRun(run.id, callId)}>{name}</a>
        ) : step && usage ? (
          <button class="link" title="Show what the model was sent" onClick={() => onPrompt(step)}>
            {name}, step {step}
          </button>
        ) : (
          name
        )}
      </span>
      <small class="one-line">
        {usage ? usageText(...usage) : <Exact text={gistOf(input).slice(0, GIST_CHARS)} />}
      </small>
      <span class="span-time">
        {duration(ms)}
        {span.end === undefined && '…'}
      </span>
      <span class="track">
        <span style={{ '--from': share(span.start - start), '--length': share(ms) }} />
      </span>
    </li>
  );
}
