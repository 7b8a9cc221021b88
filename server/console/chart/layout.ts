import Elk, { type ElkExtendedEdge, type ElkNode, type ElkPoint } from 'elkjs/lib/elk-api.js';
import workerUrl from 'elkjs/lib/elk-worker.min.js?url';
import type { Chart } from '../../../actors/api/diagnostics.ts';
import { ANY_STATE, type Arrow, arrowId, type Box, type Outline, outlineOf } from './outline.ts';

interface Frame extends ElkPoint {
  width: number;
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  boxes: (Box & Frame)[];
  arrows: (Arrow & { points: ElkPoint[]; labelFrame: Frame })[];
}

export const BOX_HEIGHT = 32;
export const PART_HEIGHT = 19;
/** ELK puts arrows on the very corners of a node, so a box is drawn this much wider on each side. */
const OVERHANG = 9;
const LABEL_HEIGHT = 13;
const LABEL_FONT_PX = 11;
const NAME_FONT_PX = 13;

const OPTIONS = {
  'elk.algorithm': 'layered',
  'elk.direction': 'DOWN',
  // States are written in the order in which a run meets them, so what points up is a way back.
  'elk.layered.cycleBreaking.strategy': 'MODEL_ORDER',
  // Of ELK's placements, this makes the agent loop narrowest, and so its labels largest.
  'elk.layered.nodePlacement.strategy': 'LINEAR_SEGMENTS',
  'elk.layered.edgeLabels.centerLabelPlacementStrategy': 'SPACE_EFFICIENT_LAYER',
  'elk.layered.thoroughness': '10',
  'elk.spacing.portPort': '14',

  'elk.padding': '[top=6,left=14,bottom=6,right=14]',
  'elk.spacing.nodeNode': '30',
  'elk.spacing.edgeEdge': '7',
  'elk.spacing.edgeNode': '16',
  'elk.layered.spacing.nodeNodeBetweenLayers': '12',
  'elk.layered.spacing.edgeNodeBetweenLayers': '8',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '5',
};

/** One layout takes in all depths, so that an arrow can cross a box's border. */
const NESTED_OPTIONS = {
  ...OPTIONS,
  'elk.layered.cycleBreaking.strategy': 'DEPTH_FIRST',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  'elk.spacing.nodeNode': '34',
  'elk.spacing.edgeEdge': '12',
  'elk.spacing.nodeSelfLoop': '24',
  'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
  'elk.json.shapeCoords': 'ROOT',
  'elk.json.edgeCoords': 'ROOT',
};

const layouts = new WeakMap<Chart, Layout>();
const ruler = document.createElement('canvas').getContext('2d');
let engine: { elk: InstanceType<typeof Elk>; broken: Promise<never> } | undefined;

export async function layoutOf(chart: Chart): Promise<Layout> {
  const layout = layouts.get(chart) ?? (await place(outlineOf(chart)));
  layouts.set(chart, layout);
  return layout;
}

export function nameOf({ id, parent }: Box): string {
  return id === ANY_STATE ? 'any state' : id.slice(parent === undefined ? 0 : parent.length + 1);
}

export function partName(part: string): string {
  return part.split('.').slice(1).join(' › ');
}

/** ELK waits for ever on a worker that did not load, so the worker's error ends the wait, and the next try starts anew. */
function laidOut(graph: ElkNode): Promise<ElkNode> {
  if (!engine) {
    const worker = new Worker(workerUrl);
    const broken = new Promise<never>((_, reject) => {
      worker.addEventListener('error', (event) => {
        event.preventDefault();
        worker.terminate();
        engine = undefined;
        reject(new Error('The chart cannot be drawn, since its layout engine did not load.'));
      });
    });
    engine = { elk: new Elk({ workerFactory: () => worker, algorithms: ['layered'] }), broken };
  }
  return Promise.race([engine.elk.layout(graph), engine.broken]);
}

async function place({ boxes, arrows }: Outline): Promise<Layout> {
  const isNested = boxes.some(({ group }) => group);
  const graph = await laidOut({
    id: 'chart',
    layoutOptions: isNested ? NESTED_OPTIONS : OPTIONS,
    children: nodesIn(boxes, undefined),
    edges: [...arrows.map(edgeOf), ...tether(boxes)],
  });
  const nodes = new Map(descendantsOf(graph).map((node) => [node.id, node]));
  return {
    ...frameOf(graph),
    boxes: boxes.map((box) => {
      const frame = frameOf(nodes.get(nodeId(box.id)));
      return { ...box, ...frame, x: frame.x - OVERHANG, width: frame.width + 2 * OVERHANG };
    }),
    arrows: arrows.map((arrow) => {
      const edge = graph.edges?.find(({ id }) => id === arrowId(arrow.source, arrow.target));
      const points = edge?.sections?.flatMap((part) => [
        part.startPoint,
        ...(part.bendPoints ?? []),
        part.endPoint,
      ]);
      return {
        ...arrow,
        points: arrow.source === arrow.target ? clearOfBox(points) : (points ?? []),
        labelFrame: frameOf(edge?.labels?.[0]),
      };
    }),
  };
}

/** A loop leaves and enters at a box's side, where the overhang would cover its head. */
function clearOfBox(points: ElkPoint[] = []): ElkPoint[] {
  const [start, bend] = points;
  const shift = start && bend ? Math.sign(bend.x - start.x) * OVERHANG : 0;
  return points.map((point, index) =>
    index === 0 || index === points.length - 1 ? { ...point, x: point.x + shift } : point,
  );
}

function nodeId(state: string): string {
  return `state:${state}`;
}

function descendantsOf({ children = [] }: ElkNode): ElkNode[] {
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

function nodesIn(boxes: Box[], parent: string | undefined): ElkNode[] {
  const own = boxes.filter((box) => box.parent === parent);
  const rank = ({ isInitial, final }: Box): number => (isInitial ? -1 : Number(final));
  return own
    .toSorted((a, b) => rank(a) - rank(b))
    .map((box) => {
      const lines = [...box.parts.map(partName), ...(box.notes ?? [])];
      const widest = Math.max(...[nameOf(box), ...lines].map((text) => widthOf(text, NAME_FONT_PX)));
      const width = Math.max(widest + (box.isInitial ? 28 : 10), 76);
      const height = BOX_HEIGHT + (lines.length > 0 ? lines.length * PART_HEIGHT + 8 : 0);
      if (!box.group) return { id: nodeId(box.id), width, height };
      const layoutOptions = {
        ...NESTED_OPTIONS,
        'elk.padding': `[top=${height + 4},left=14,bottom=12,right=14]`,
        'elk.nodeSize.constraints': 'MINIMUM_SIZE',
        // ELK lays a downward graph out on its side, and does not turn this size back.
        'elk.nodeSize.minimum': `(${height},${width + 20})`,
      };
      return { id: nodeId(box.id), layoutOptions, children: nodesIn(boxes, box.id) };
    });
}

function edgeOf({ source, target, label }: Pick<Arrow, 'source' | 'target' | 'label'>): ElkExtendedEdge {
  const size = { width: widthOf(label, LABEL_FONT_PX) + 4, height: LABEL_HEIGHT };
  return {
    id: arrowId(source, target),
    sources: [nodeId(source)],
    targets: [nodeId(target)],
    labels: [{ text: label, ...size, layoutOptions: { 'elk.edgeLabels.inline': 'true' } }],
  };
}

/** An edge that is never drawn. It hangs "any state" below the last state, where the chart has room. */
function tether(boxes: Box[]): ElkExtendedEdge[] {
  const last = boxes.findLast(({ id, final, parent }) => !final && id !== ANY_STATE && !parent);
  if (!last || !boxes.some(({ id }) => id === ANY_STATE)) return [];
  return [edgeOf({ source: last.id, target: ANY_STATE, label: ' ' })];
}

function widthOf(text: string, fontPx: number): number {
  if (!ruler) return text.length * fontPx * 0.6;
  ruler.font = `${fontPx}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

function frameOf({ x = 0, y = 0, width = 0, height = 0 }: Partial<Frame> = {}): Frame {
  return { x, y, width, height };
}
