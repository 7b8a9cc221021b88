// Which transitions of one of Detent's charts a move stands for. A trace has the states and the event, and names
// the eventless transitions. The rest follows from the chart.
import type { Chart, ChartTransition, Move } from '../../../actors/api/diagnostics.ts';

/** One change of state, and the transitions that can have made it. Those differ in nothing but their guards. */
export interface Hop {
  from: string;
  to: string;
  transitions: ChartTransition[];
}

function isWithin(state: string, ancestor: string): boolean {
  return ancestor === '' || state === ancestor || state.startsWith(`${ancestor}.`);
}

/** `event` is what the tree was sent, which is not what this actor took if another actor passed it on. */
export function hopsOf(
  { transitions }: Chart,
  from: string,
  event: string,
  { state = '', passed = [] }: Move,
): Hop[] {
  const stops = [from, ...passed.map(({ source }) => source), state];
  return stops.slice(1).map((to, index) => {
    const [source = from, eventless] = [stops[index], passed[index - 1]];
    const leading = transitions.filter(
      (each) => each.target !== undefined && isWithin(source, each.source) && isWithin(to, each.target),
    );
    const fitting = eventless
      ? leading.filter((each) => each.event === '' && each.guard === eventless.guard)
      : byEvent(leading, event);
    // A state's own transition goes before its ancestors'.
    const depth = Math.max(...fitting.map((each) => each.source.length));
    return { from: source, to, transitions: fitting.filter((each) => each.source.length === depth) };
  });
}

function byEvent(transitions: ChartTransition[], event: string): ChartTransition[] {
  const same = transitions.filter((each) => each.event === event);
  if (same.length > 0) return same;
  const endings = transitions.filter((each) => each.event.endsWith(' done'));
  return endings.length > 0 ? endings : transitions.filter((each) => each.event !== '');
}
