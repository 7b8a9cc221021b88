import type { ElkPoint } from 'elkjs/lib/elk-api.js';
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { activeStates } from '../../charts.ts';
import { words } from '../parts/format.ts';
import { BOX_HEIGHT, type Layout, nameOf, PART_HEIGHT, partName } from './layout.ts';
import { ANY_STATE, arrowId, nameOfTaken, standsFor, topOf, withCount } from './outline.ts';
import type { Actor } from './replay.ts';

const CORNER_RADIUS = 6;

export function Diagram({ layout, actor }: { layout: Layout; actor: Actor }): JSX.Element {
  const { width, height, boxes, arrows } = layout;
  const taken = takenArrows(layout, actor);
  const active = activeStates(actor.state);
  const drawn = (box: Layout['boxes'][number]): JSX.Element => (
    <BoxView key={box.id} box={box} actor={actor} isActive={active.has(box.id)} />
  );
  const isTaken = ({ source, target }: Layout['arrows'][number]): boolean =>
    taken.has(arrowId(source, target));
  const frame = useRef<HTMLDivElement>(null);
  const isLarge = height > innerHeight || width > innerWidth / 2;
  const [isZoomed, setZoomed] = useState(false);
  useEffect(() => keepActiveInView(frame.current), [layout, actor.state, isZoomed]);

  return (
    <div class={isZoomed ? 'diagram zoomed' : 'diagram'} ref={frame}>
      {isLarge && (
        <button class="zoom" onClick={() => setZoomed(!isZoomed)}>
          {isZoomed ? 'Fit' : 'Zoom in'}
        </button>
      )}
      <svg
        width={width}
        height={height}
        viewBox={`0 0 ${width} ${height}`}
        role="img"
        aria-label={`The ${actor.source?.actor ?? actor.source?.workflow ?? words(actor.machine)} statechart, in the state ${actor.state}`}
      >
        {['head', 'head-taken'].map((id) => (
          <marker
            id={id}
            markerUnits="userSpaceOnUse"
            markerWidth={7}
            markerHeight={7}
            refX={6.5}
            refY={3.5}
            orient="auto"
          >
            <path d="M0 0.5 7 3.5 0 6.5z" />
          </marker>
        ))}
        {boxes.filter(({ group }) => group).map(drawn)}
        {arrows
          .toSorted((a, b) => Number(isTaken(a)) - Number(isTaken(b)))
          .map((arrow) => (
            <ArrowView
              key={arrowId(arrow.source, arrow.target)}
              arrow={arrow}
              isTaken={isTaken(arrow)}
              label={taken.get(arrowId(arrow.source, arrow.target))}
            />
          ))}
        {boxes.filter(({ group }) => !group).map(drawn)}
      </svg>
    </div>
  );
}

/** The labels of the arrows that were taken, by id. An arrow can stand for several transitions, so it is renamed. */
function takenArrows({ arrows }: Layout, { machine, hops, edges }: Actor): Map<string, string | undefined> {
  if (machine === 'user')
    return new Map(edges.map(({ source, target = '' }) => [arrowId(source, target), undefined]));
  const names = new Map<string, Set<string>>();
  for (const { from, to, transitions } of hops.filter((hop) => topOf(hop.from) !== topOf(hop.to))) {
    const leading = arrows.filter(({ target }) => target === topOf(to));
    const arrow =
      leading.find(
        (each) => each.source === topOf(from) && transitions.some((taken) => standsFor(each, taken)),
      ) ?? leading.find(({ source }) => source === ANY_STATE);
    if (!arrow || transitions.length === 0) continue;
    const id = arrowId(arrow.source, arrow.target);
    names.set(id, (names.get(id) ?? new Set<string>()).add(nameOfTaken(transitions)));
  }
  return new Map([...names].map(([id, all]) => [id, withCount([...all].at(-1) ?? '', all.size)]));
}

/** On a small screen the chart scrolls. It may be hidden at first, so this waits for it to have a size. */
function keepActiveInView(frame: HTMLElement | null): () => void {
  const sizes = new ResizeObserver(() => {
    frame?.querySelector('.state.active')?.scrollIntoView({ block: 'center', inline: 'center' });
  });
  if (frame) sizes.observe(frame);
  return () => sizes.disconnect();
}

interface ArrowProps {
  arrow: Layout['arrows'][number];
  isTaken: boolean;
  label?: string;
}

function ArrowView({ arrow, isTaken, label = arrow.label }: ArrowProps): JSX.Element {
  const { x, y, width, height } = arrow.labelFrame;
  return (
    <g class={isTaken ? 'arrow taken' : 'arrow'} data-arrow={arrowId(arrow.source, arrow.target)}>
      <title>{arrow.details}</title>
      <path d={roundedPath(arrow.points)} marker-end={isTaken ? 'url(#head-taken)' : 'url(#head)'} />
      <rect x={x} y={y} width={width} height={height} />
      <text x={x + width / 2} y={y + height / 2}>
        {label}
      </text>
    </g>
  );
}

interface BoxProps {
  box: Layout['boxes'][number];
  actor: Actor;
  isActive: boolean;
}

function BoxView({ box, actor, isActive }: BoxProps): JSX.Element {
  const { id, x, y, width, height, final, parts, group, isInitial, notes = [] } = box;
  // A group's name stands at its left, clear of the arrows that come in at the middle.
  const textX = group ? (isInitial ? 22 : 12) : width / 2;
  const classes = [
    group ? `group ${group}` : 'state',
    isActive && 'active',
    actor.visited.has(id) && 'visited',
    id === ANY_STATE && 'any',
  ];
  return (
    <g class={classes.filter(Boolean).join(' ')} data-state={id} transform={`translate(${x} ${y})`}>
      <rect width={width} height={height} rx={final ? BOX_HEIGHT / 2 : 7} />
      {isInitial && <circle cx={12} cy={BOX_HEIGHT / 2} r={3} />}
      <text x={textX} y={BOX_HEIGHT / 2}>
        {nameOf(box)}
      </text>
      {notes.map((note, index) => (
        <text class="part" x={textX} y={BOX_HEIGHT + (index + 0.5) * PART_HEIGHT}>
          {note}
        </text>
      ))}
      {parts.map((part, index) => (
        <text
          class={part === actor.state ? 'part current' : 'part'}
          x={width / 2}
          y={BOX_HEIGHT + (index + 0.5) * PART_HEIGHT}
        >
          {partName(part)}
        </text>
      ))}
    </g>
  );
}

function roundedPath(points: ElkPoint[]): string {
  const commands = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? 'L' : 'M'}${point.x} ${point.y}`;
    return `L${towards(point, before)} Q${point.x} ${point.y} ${towards(point, after)}`;
  });
  return commands.join(' ');
}

/** Where a corner's curve meets the line to its neighbour. */
function towards(corner: ElkPoint, neighbour: ElkPoint): string {
  const [dx, dy] = [neighbour.x - corner.x, neighbour.y - corner.y];
  const share = Math.min(CORNER_RADIUS / Math.hypot(dx, dy), 0.5);
  return `${corner.x + dx * share} ${corner.y + dy * share}`;
}
