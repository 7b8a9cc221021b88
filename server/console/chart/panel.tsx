import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Chart, TraceStep } from '../../../actors/api/diagnostics.ts';
import type { StoredEvent } from '../../../actors/api/events.ts';
import type { Run } from '../../../actors/api/shapes.ts';
import { valueOf } from '../../charts.ts';
import { stateText } from '../../wording.ts';
import { announceChange } from '../api/changes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useAbortable, useResource } from '../api/hooks.ts';
import { followRun } from '../api/streams.ts';
import { Empty, Loaded, Problem } from '../parts/notices.tsx';
import type { EventOf } from '../runs/journal.ts';
import { Diagram } from './diagram.tsx';
import { InspectorButton } from './inspector-button.tsx';
import { layoutOf } from './layout.ts';
import { type Actor, actorsAfter, depthOf } from './replay.ts';
import { Scrubber } from './scrubber.tsx';
import { Timers } from './timers.tsx';

export function ChartPanel({ run, events }: { run: Run; events: StoredEvent[] }): JSX.Element {
  const { value: charts, failure } = useResource(api.machines, [], { fixed: true });
  const trace = useTrace(run.id);
  // With no step it follows the run.
  const [step, setStep] = useState<TraceStep>();
  const [chosenPath, setChosenPath] = useState<string>();

  const reached = step ? trace.slice(0, trace.indexOf(step) + 1) : trace;
  const actors = useMemo(() => actorsAfter(reached, charts ?? []), [trace, step, charts]);
  const shown =
    actors.find(({ path }) => path === chosenPath) ??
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
        <ActorTree actors={actors} shown={shown} onChoose={setChosenPath} />
        <InspectorButton runId={run.id} />
      </header>
      <div class="stage">
        <Problem failure={failure} />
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

function useTrace(runId: string): TraceStep[] {
  const [steps, setSteps] = useState<TraceStep[]>([]);

  function onItems(arrived: TraceStep[]): void {
    setSteps((known) => [...known, ...arrived]);
    announceChange();
  }

  useAbortable((signal) => followRun(runId, 'trace', { onItems, signal }), [runId]);
  return steps;
}

function PlacedChart({ chart, actor }: { chart: Chart; actor: Actor }): JSX.Element {
  const layout = useResource(
    () => layoutOf(chart),
    [chart.name, chart.source?.workflow, chart.source?.actor],
    { fixed: true },
  );
  return <Loaded from={layout}>{(placed) => <Diagram layout={placed} actor={actor} />}</Loaded>;
}

interface ActorTreeProps {
  actors: Actor[];
  shown?: Actor;
  onChoose: (path: string) => void;
}

/** The tree lies on its side, a column for each generation, which leaves the height to the chart. */
function ActorTree({ actors, shown, onChoose }: ActorTreeProps): JSX.Element {
  const generations = [...Map.groupBy(actors, depthOf)].sort(([a], [b]) => a - b);
  return (
    <ol class="actors" aria-label="Actors">
      {generations.map(([depth, members]) => (
        <li key={depth}>
          {members.map((actor) => (
            <button
              key={actor.path}
              aria-pressed={actor === shown}
              title={actor.path}
              onClick={() => onChoose(actor.path)}
            >
              <small>
                {actor.source?.actor ?? actor.source?.workflow ?? actor.path.replace(/^loop\//, '')}
              </small>{' '}
              <span class="one-line">{stateText(valueOf(actor.state))}</span>
            </button>
          ))}
        </li>
      ))}
    </ol>
  );
}
