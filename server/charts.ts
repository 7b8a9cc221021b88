// Reading a trace against the charts, for the console and the Stately inspector.
import type { Chart, Move } from '../actors/api/diagnostics.ts';
import type { StateValue } from '../actors/api/workflow.ts';

/** Every workflow's machines have the name `user`, and differ in their source. */
export function chartOf(
  charts: Chart[],
  { machine, source }: Pick<Move, 'machine' | 'source'>,
): Chart | undefined {
  return charts.find(
    (chart) =>
      chart.name === machine &&
      chart.source?.workflow === source?.workflow &&
      chart.source?.actor === source?.actor,
  );
}

export function isFinal(chart: Chart | undefined, state: string | undefined): boolean {
  return chart?.root.states.some(({ id, final }) => final && id === state) ?? false;
}

/** The ids of all the states that are active: `a.b,a.c` gives `a`, `a.b` and `a.c`. */
export function activeStates(state: string): Set<string> {
  const paths = state.split(',').map((leaf) => leaf.split('.'));
  return new Set(paths.flatMap((keys) => keys.map((_, depth) => keys.slice(0, depth + 1).join('.'))));
}

/** `planner.asking` is `{ planner: 'asking' }`, and `a.b,c.d` is `{ a: 'b', c: 'd' }`. */
export function valueOf(state: string): StateValue {
  if (!/[.,]/.test(state)) return state;
  const regions = Map.groupBy(state.split(','), (leaf) => leaf.replace(/\..*/s, ''));
  const entries = [...regions].map(([key, leaves]): [string, StateValue] => {
    const below = leaves.map((leaf) => leaf.slice(key.length + 1)).join();
    return [key, below === '' ? {} : valueOf(below)];
  });
  return Object.fromEntries(entries);
}
