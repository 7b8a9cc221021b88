import Elk, { type ElkExtendedEdge, type ElkNode, type ElkPoint } from 'elkjs/lib/elk-api.js';
import workerUrl from 'elkjs/lib/elk-worker.min.js?url';
import type { Chart, MachineName } from '../../../actors/api/diagnostics.ts';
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
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  // A state grows as wide as its arrows need, so that they run straight.
  'elk.layered.nodePlacement.networkSimplex.nodeFlexibility.default': 'NODE_SIZE',
  'elk.layered.edgeLabels.centerLabelPlacementStrategy': 'SPACE_EFFICIENT_LAYER',
  'elk.layered.thoroughness': '60',
  'elk.spacing.portPort': '14',

  'elk.padding': '[top=6,left=14,bottom=6,right=14]',
  'elk.spacing.nodeNode': '30',
  'elk.spacing.edgeEdge': '7',
  'elk.spacing.edgeNode': '16',
  'elk.layered.spacing.nodeNodeBetweenLayers': '12',
  'elk.layered.spacing.edgeNodeBetweenLayers': '8',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '5',
};

const layouts = new Map<MachineName, Layout>();
const ruler = document.createElement('canvas').getContext('2d');
let elk: InstanceType<typeof Elk> | undefined;

export async function layoutOf(chart: Chart): Promise<Layout> {
  const layout = layouts.get(chart.name) ?? (await place(outlineOf(chart)));
  layouts.set(chart.name, layout);
  return layout;
}

export function nameOf({ id }: Box): string {
  return id === ANY_STATE ? 'any state' : id;
}

export function partName(part: string): string {
  return part.split('.').slice(1).join(' › ');
}

async function place({ boxes, arrows }: Outline): Promise<Layout> {
  elk ??= new Elk({ workerUrl, algorithms: ['layered'] });
  const ordered = boxes.toSorted((a, b) => Number(a.final) - Number(b.final));
  const graph: ElkNode = await elk.layout({
    id: 'chart',
    layoutOptions: OPTIONS,
    children: ordered.map(nodeOf),
    edges: [...arrows.map(edgeOf), ...tether(boxes)],
  });
  return {
    ...frameOf(graph),
    boxes: boxes.map((box) => {
      const frame = frameOf(graph.children?.find(({ id }) => id === nodeId(box.id)));
      return { ...box, ...frame, x: frame.x - OVERHANG, width: frame.width + 2 * OVERHANG };
    }),
    arrows: arrows.map((arrow) => {
      const edge = graph.edges?.find(({ id }) => id === arrowId(arrow.source, arrow.target));
      const points = edge?.sections?.flatMap((part) => [
        part.startPoint,
        ...(part.bendPoints ?? []),
        part.endPoint,
      ]);
      return { ...arrow, points: points ?? [], labelFrame: frameOf(edge?.labels?.[0]) };
    }),
  };
}

function nodeId(state: string): string {
  return `state:${state}`;
}

function nodeOf(box: Box): ElkNode {
  const widest = Math.max(
    ...[nameOf(box), ...box.parts.map(partName)].map((text) => widthOf(text, NAME_FONT_PX)),
  );
  const partsHeight = box.parts.length > 0 ? box.parts.length * PART_HEIGHT + 8 : 0;
  return { id: nodeId(box.id), width: Math.max(widest + 10, 76), height: BOX_HEIGHT + partsHeight };
}

function edgeOf({ source, target, label }: Arrow): ElkExtendedEdge {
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
  const last = boxes.findLast(({ id, final }) => !final && id !== ANY_STATE);
  if (!last || !boxes.some(({ id }) => id === ANY_STATE)) return [];
  return [edgeOf({ source: last.id, target: ANY_STATE, label: ' ', details: '' })];
}

function widthOf(text: string, fontPx: number): number {
  if (!ruler) return text.length * fontPx * 0.6;
  ruler.font = `${fontPx}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

function frameOf({ x = 0, y = 0, width = 0, height = 0 }: Partial<Frame> = {}): Frame {
  return { x, y, width, height };
}
