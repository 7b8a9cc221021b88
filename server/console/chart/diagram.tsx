import type { ElkPoint } from 'elkjs/lib/elk-api.js';
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { words } from '../parts/format.ts';
import { BOX_HEIGHT, type Layout, nameOf, PART_HEIGHT, partName } from './layout.ts';
import { ANY_STATE, arrowId, topOf } from './outline.ts';
import type { Actor } from './replay.ts';

const CORNER_RADIUS = 6;

export function Diagram({ layout, actor }: { layout: Layout; actor: Actor }): JSX.Element {
  const { width, height, boxes, arrows } = layout;
  const taken = takenArrows(layout, actor.trail);
  const isTaken = ({ source, target }: Layout['arrows'][number]): boolean =>
    taken.has(arrowId(source, target));
  const frame = useRef<HTMLDivElement>(null);
  const [isZoomed, setZoomed] = useState(false);
  useEffect(() => keepActiveInView(frame.current), [layout, actor.state, isZoomed]);

  return (
    <div class={isZoomed ? 'diagram zoomed' : 'diagram'} ref={frame}>
      {width > innerWidth && (
        <button class="zoom" onClick={() => setZoomed(!isZoomed)}>
          {isZoomed ? 'Fit' : 'Zoom in'}
        </button>
      )}
      <svg
        width={width}
        height={height}
        viewBox={`0 0 ${width} ${height}`}
        role="img"
        aria-label={`The ${words(actor.machine)} statechart, in the state ${actor.state}`}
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
        {arrows
          .toSorted((a, b) => Number(isTaken(a)) - Number(isTaken(b)))
          .map((arrow) => (
            <ArrowView key={arrowId(arrow.source, arrow.target)} arrow={arrow} isTaken={isTaken(arrow)} />
          ))}
        {boxes.map((box) => (
          <BoxView key={box.id} box={box} actor={actor} />
        ))}
      </svg>
    </div>
  );
}

/** A move that has no arrow of its own was one of the root's. */
function takenArrows({ arrows }: Layout, trail: string[]): Set<string> {
  const drawn = new Set(arrows.map(({ source, target }) => arrowId(source, target)));
  const moves = trail.slice(1).map((target, index) => {
    const own = arrowId(trail[index] ?? ANY_STATE, target);
    return drawn.has(own) ? own : arrowId(ANY_STATE, target);
  });
  return new Set(moves);
}

/** On a small screen the chart scrolls. It may be hidden at first, so this waits for it to have a size. */
function keepActiveInView(frame: HTMLElement | null): () => void {
  const sizes = new ResizeObserver(() => {
    frame?.querySelector('.state.active')?.scrollIntoView({ block: 'center', inline: 'center' });
  });
  if (frame) sizes.observe(frame);
  return () => sizes.disconnect();
}

function ArrowView({ arrow, isTaken }: { arrow: Layout['arrows'][number]; isTaken: boolean }): JSX.Element {
  const { x, y, width, height } = arrow.labelFrame;
  return (
    <g class={isTaken ? 'arrow taken' : 'arrow'} data-arrow={arrowId(arrow.source, arrow.target)}>
      <title>{arrow.details}</title>
      <path d={roundedPath(arrow.points)} marker-end={isTaken ? 'url(#head-taken)' : 'url(#head)'} />
      <rect x={x} y={y} width={width} height={height} />
      <text x={x + width / 2} y={y + height / 2}>
        {arrow.label}
      </text>
    </g>
  );
}

function BoxView({ box, actor }: { box: Layout['boxes'][number]; actor: Actor }): JSX.Element {
  const { id, x, y, width, height, final, parts } = box;
  const isActive = topOf(actor.state) === id;
  const classes = [
    'state',
    isActive && 'active',
    actor.trail.includes(id) && 'visited',
    id === ANY_STATE && 'any',
  ];
  return (
    <g class={classes.filter(Boolean).join(' ')} data-state={id} transform={`translate(${x} ${y})`}>
      <rect width={width} height={height} rx={final ? BOX_HEIGHT / 2 : 7} />
      <text x={width / 2} y={BOX_HEIGHT / 2}>
        {nameOf(box)}
      </text>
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
