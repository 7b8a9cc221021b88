import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Chart, TraceStep } from '../../../actors/api/diagnostics.ts';
import type { StoredEvent } from '../../../actors/api/events.ts';
import type { Run } from '../../../actors/api/shapes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { Empty, Loaded, Problem } from '../parts/notices.tsx';
import type { EventOf } from '../runs/journal.ts';
import { ActorTree, PastCalls } from './actor-tree.tsx';
import { Diagram } from './diagram.tsx';
import { InspectorButton } from './inspector-button.tsx';
import { layoutOf } from './layout.ts';
import { type Actor, replay } from './replay.ts';
import { Scrubber } from './scrubber.tsx';
import { Timers } from './timers.tsx';

interface ChartPanelProps {
  run: Run;
  events: StoredEvent[];
  trace: TraceStep[];
}

export function ChartPanel({ run, events, trace }: ChartPanelProps): JSX.Element {
  const { value: charts, failure } = useResource(api.machines, [], { fixed: true });
  // With no step it follows the run.
  const [step, setStep] = useState<TraceStep>();
  const [chosen, setChosen] = useState<string>();

  const reached = step ? trace.slice(0, trace.indexOf(step) + 1) : trace;
  const { present: actors, past } = useMemo(() => replay(reached, charts ?? []), [trace, step, charts]);
  const shown =
    [...actors, ...past].find(({ key }) => key === chosen) ??
    actors.find(({ machine }) => machine === 'user') ??
    actors.find(({ machine }) => machine === 'agentLoop') ??
    actors[0];
  // Beside a user's chart, the slider passes over the steps of Detent's own.
  const isShown = ({ moves }: TraceStep): boolean =>
    shown?.machine !== 'user' || moves[0]?.machine === 'user';
  const steps = trace.filter(isShown);
  const timers = step || !hasEnded(run) ? timersAt(events, step) : [];

  return (
    <section class="chart" aria-label="Statechart">
      <header>
        <ActorTree actors={actors} shown={shown} onChoose={setChosen} />
        <PastCalls actors={past} shown={shown} onChoose={setChosen} />
      </header>
      <div class="stage">
        <Problem failure={failure} />
        <InspectorButton runId={run.id} />
        {shown?.chart && <PlacedChart chart={shown.chart} actor={shown} />}
        {charts && shown && !shown.chart && (
          <Empty title="No chart">This server does not have that workflow.</Empty>
        )}
        {!shown && run.status === 'queued' && (
          <Empty title="Not started">The chart lights up when the run begins.</Empty>
        )}
      </div>
      {timers.length > 0 && <Timers timers={timers} isCounting={!step && run.status !== 'paused'} />}
      <Scrubber
        steps={steps}
        position={step && reached.filter(isShown).length}
        isLive={!hasEnded(run)}
        onMove={(position) => setStep(position === undefined ? undefined : steps[position - 1])}
      />
    </section>
  );
}

function timersAt(events: StoredEvent[], step: TraceStep | undefined): EventOf<'state.changed'>['timers'] {
  const changes = events.filter((event) => event.type === 'state.changed');
  return changes.findLast(({ id }) => id <= (step?.id ?? Infinity))?.timers ?? [];
}

function PlacedChart({ chart, actor }: { chart: Chart; actor: Actor }): JSX.Element {
  const layout = useResource(
    () => layoutOf(chart),
    [chart.name, chart.source?.workflow, chart.source?.actor],
    { fixed: true },
  );
  return <Loaded from={layout}>{(placed) => <Diagram layout={placed} actor={actor} />}</Loaded>;
}
