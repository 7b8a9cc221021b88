import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Chart, TraceStep } from '../../../actors/api/diagnostics.ts';
import type { Run } from '../../../actors/api/shapes.ts';
import { announceChange } from '../api/changes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useAbortable, useResource } from '../api/hooks.ts';
import { followRun } from '../api/streams.ts';
import { Empty, Loaded, Problem } from '../parts/notices.tsx';
import { Diagram } from './diagram.tsx';
import { InspectorButton } from './inspector-button.tsx';
import { layoutOf } from './layout.ts';
import { type Actor, actorsAfter, depthOf } from './replay.ts';
import { Scrubber } from './scrubber.tsx';

export function ChartPanel({ run }: { run: Run }): JSX.Element {
  const { value: charts = [], failure } = useResource(api.machines, [], { fixed: true });
  const steps = useTrace(run.id);
  // With no position it follows the run.
  const [position, setPosition] = useState<number>();
  const [chosenPath, setChosenPath] = useState<string>();

  const actors = useMemo(
    () => actorsAfter(steps.slice(0, position), (actor) => isFinal(charts, actor)),
    [steps, position, charts.length],
  );
  const shown =
    actors.find(({ path }) => path === chosenPath) ??
    actors.find(({ machine }) => machine === 'agentLoop') ??
    actors[0];
  const chart = charts.find(({ name }) => name === shown?.machine);

  return (
    <section class="chart" aria-label="Statechart">
      <header>
        <ActorTree actors={actors} shown={shown} onChoose={setChosenPath} />
        <InspectorButton runId={run.id} />
      </header>
      <div class="stage">
        <Problem failure={failure} />
        {chart && shown && <PlacedChart chart={chart} actor={shown} />}
        {!shown && run.status === 'queued' && (
          <Empty title="Not started">The chart lights up when the run begins.</Empty>
        )}
      </div>
      <Scrubber steps={steps} position={position} isLive={!hasEnded(run)} onMove={setPosition} />
    </section>
  );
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

function isFinal(charts: Chart[], { machine, state }: Actor): boolean {
  const root = charts.find(({ name }) => name === machine)?.root;
  return root?.states.some(({ id, final }) => final && id === state) ?? false;
}

function PlacedChart({ chart, actor }: { chart: Chart; actor: Actor }): JSX.Element {
  const layout = useResource(() => layoutOf(chart), [chart.name], { fixed: true });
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
              <small>{actor.path.replace(/^loop\//, '')}</small> {actor.state.replaceAll('.', ' › ')}
            </button>
          ))}
        </li>
      ))}
    </ol>
  );
}
