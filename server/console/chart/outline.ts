// A machine, reduced to what a person can take in: its top-level states, and one arrow for each pair.
import type { Chart, ChartState, ChartTransition } from '../../../actors/api/diagnostics.ts';
import { words } from '../parts/format.ts';

export interface Box {
  id: string;
  final: boolean;
  /** The ids of the innermost states, in a chart that has room to list them. */
  parts: string[];
}

export interface Arrow {
  source: string;
  target: string;
  label: string;
  /** Every transition that it stands for, one a line. */
  details: string;
}

export interface Outline {
  boxes: Box[];
  arrows: Arrow[];
}

type Move = ChartTransition & { target: string };

/** The root. Its transitions apply from every state. */
export const ANY_STATE = '';
const MOST_STATES_WITH_PARTS = 8;

export function topOf(state: string): string {
  return state.split('.')[0] ?? state;
}

export function arrowId(source: string, target: string): string {
  return `${source}>${target}`;
}

export function outlineOf({ root, transitions }: Chart): Outline {
  const hasRoom = root.states.length <= MOST_STATES_WITH_PARTS;
  const boxes = root.states.map(({ id, final, states }) => ({
    id,
    final,
    parts: hasRoom ? states.flatMap(innermost) : [],
  }));
  const moves = transitions
    .flatMap(({ source, target, ...rest }) =>
      target === undefined ? [] : [{ ...rest, source: topOf(source), target: topOf(target) }],
    )
    .filter(({ source, target }) => source !== target);
  const drawn = withRootMoves(boxes, moves);
  const pairs = Map.groupBy(drawn, ({ source, target }) => arrowId(source, target));
  if (drawn.some(({ source }) => source === ANY_STATE))
    boxes.push({ id: ANY_STATE, final: false, parts: [] });
  return { boxes, arrows: [...pairs.values()].flatMap(merge) };
}

function innermost({ id, states }: ChartState): string[] {
  return states.length === 0 ? [id] : states.flatMap(innermost);
}

/**
 * An ending that any state can reach gets one arrow, from "any state". The root's other moves are drawn from
 * the states that have no sure way out of their own, since those would look like dead ends.
 */
function withRootMoves(boxes: Box[], moves: Move[]): Move[] {
  const isFinal = (state: string): boolean => boxes.some(({ id, final }) => final && id === state);
  const fromRoot = moves.filter(({ source }) => source === ANY_STATE);
  const endings = fromRoot.filter(({ target }) => isFinal(target));
  const own = moves.filter(
    ({ source, target }) => source !== ANY_STATE && !endings.some((ending) => ending.target === target),
  );
  const deadEnds = boxes.filter(
    ({ id, final }) => !final && !moves.some(({ source, guard }) => source === id && !guard),
  );
  const waysOut = deadEnds.flatMap(({ id }) =>
    fromRoot.filter(({ target }) => !isFinal(target)).map((move) => ({ ...move, source: id })),
  );
  return [...own, ...waysOut, ...endings];
}

function merge(moves: Move[]): Arrow[] {
  const [first] = moves;
  if (!first) return [];
  const { source, target, event, guard } = first;
  // A guard says more than an event does, but it would mislead on an arrow that can be taken without one.
  const isConditional = guard !== undefined && moves.every((move) => move.guard !== undefined);
  const name = isConditional ? words(guard).replace(/^is /, '') : event || 'otherwise';
  const details = new Set(moves.map(describe));
  const label = details.size > 1 ? `${name} +${details.size - 1}` : name;
  return [{ source, target, label, details: [...details].join('\n') }];
}

function describe({ event, guard }: Move): string {
  return `${event || 'always'}${guard ? ` [${guard}]` : ''}`;
}
