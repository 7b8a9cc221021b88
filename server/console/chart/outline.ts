// What is drawn of a machine: boxes, and one arrow for each pair. A user's machine is drawn whole. Detent's own
// are reduced to their top-level states, which is what a person can take in.
import type { Chart, ChartState, ChartTransition } from '../../../actors/api/diagnostics.ts';
import { delayText } from '../../wording.ts';
import { words } from '../parts/format.ts';

export interface Box {
  id: string;
  final: boolean;
  /** The ids of the innermost states, in a chart that has room to list them. */
  parts: string[];
  /** The rest is of a user's machine. This is the box that it lies in. */
  parent?: string;
  /** It is drawn around other boxes. A region is one of the children of a parallel state. */
  group?: 'compound' | 'parallel' | 'region';
  isInitial?: boolean;
  /** What it invokes, or its kind of history. */
  notes?: string[];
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

export function outlineOf(chart: Chart): Outline {
  return chart.name === 'user' ? wholeOutline(chart) : reducedOutline(chart);
}

function wholeOutline({ root, transitions }: Chart): Outline {
  const boxes = boxesIn(root);
  const moves = transitions.flatMap(({ target, event, ...rest }) =>
    target ? [{ ...rest, target, event: delayText(event) }] : [],
  );
  if (moves.some(({ source }) => source === ANY_STATE))
    boxes.push({ id: ANY_STATE, final: false, parts: [] });
  const pairs = Map.groupBy(moves, ({ source, target }) => arrowId(source, target));
  return { boxes, arrows: [...pairs.values()].flatMap((pair) => merge(pair, describe)) };
}

function boxesIn(parent: ChartState): Box[] {
  return parent.states.flatMap((state): Box[] => {
    const { id, key, final, parallel, history, invokes, states } = state;
    const group = parent.parallel ? 'region' : parallel ? 'parallel' : 'compound';
    const box: Box = {
      id,
      final,
      parts: [],
      parent: parent.id || undefined,
      group: states.length > 0 ? group : undefined,
      isInitial: parent.initial === key,
      notes: history ? [`${history} history`] : invokes.map((name) => `▸ ${name}`),
    };
    return [box, ...boxesIn(state)];
  });
}

function reducedOutline({ root, transitions }: Chart): Outline {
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
  return {
    boxes,
    arrows: [...pairs.values()].flatMap((pair) => merge(pair, (first) => shortName(first, pair))),
  };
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

/** A guard says more than an event does, but it would mislead on an arrow that can be taken without one. */
function shortName({ event, guard }: Move, moves: Move[]): string {
  const isConditional = guard !== undefined && moves.every((move) => move.guard !== undefined);
  return isConditional ? guardText(guard) : event || 'otherwise';
}

/** What a move is called once it is known to have been one of these transitions. */
export function nameOfTaken([first, ...others]: ChartTransition[]): string {
  if (!first) return '';
  return first.guard && others.length === 0 ? guardText(first.guard) : first.event || 'otherwise';
}

export function standsFor({ details }: Arrow, transition: ChartTransition): boolean {
  return details.split('\n').includes(describe(transition));
}

/** Such as `judged +2`, for three transitions. */
export function withCount(name: string, count: number): string {
  return count > 1 ? `${name} +${count - 1}` : name;
}

function guardText(guard: string): string {
  return words(guard).replace(/^is /, '');
}

function merge(moves: Move[], nameOf: (first: Move) => string): Arrow[] {
  const [first] = moves;
  if (!first) return [];
  const details = new Set(moves.map(describe));
  const label = withCount(nameOf(first), details.size);
  return [{ source: first.source, target: first.target, label, details: [...details].join('\n') }];
}

function describe({ event, guard }: ChartTransition): string {
  return `${event || 'always'}${guard ? ` [${guard}]` : ''}`;
}
