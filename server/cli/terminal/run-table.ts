import type { Run } from 'detent';
import type { Family } from '../../family.ts';
import { bold, brief, cyan, dim, green, type Paint, red, width, yellow } from './text.ts';

const AGE_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
] as const;
const COLOURS: Record<string, Paint> = {
  completed: green,
  failed: red,
  running: cyan,
  waiting: yellow,
  paused: yellow,
  guarded: yellow,
};

export function runTable(runs: Run[]): string[] {
  return table(runs, 'id', ['RUN', 'STATUS', 'AGENT', 'AGE']);
}

/** Takes the latest run of each session. */
export function sessionTable(runs: Run[]): string[] {
  return runs.length > 0
    ? table(runs, 'sessionId', ['SESSION', 'STATUS', 'AGENT', 'AGE'])
    : ['No sessions yet.'];
}

function table(runs: Run[], key: 'id' | 'sessionId', headings: string[]): string[] {
  const rows = runs.map((run) => ({
    cells: [brief(run[key]), statusOf(run), brief(run.agent), ageOf(run)],
    title: run.parent ? `↳ ${run.title}` : run.title,
  }));
  const widths = headings.map((heading, column) =>
    Math.max(heading.length, ...rows.map(({ cells }) => cells[column]?.length ?? 0)),
  );
  const pad = (cell: string, column: number): string => cell.padEnd((widths[column] ?? 0) + 2);
  const heading = headings.map(pad).join('');
  const room = Math.max(16, width() - heading.length);
  const lines = rows.map(({ cells, title }) => {
    const [id, status = '', ...others] = cells.map(pad);
    return [id, (COLOURS[status.trim()] ?? dim)(status), ...others, brief(title, room)].join('');
  });
  return [dim(`${heading}TASK`), ...lines];
}

/** The runs of a family as a tree, with the one that is shown in bold. */
export function familyTree({ run, children }: Family, shownId: string): string[] {
  const status = statusOf(run);
  const agent = run.id === shownId ? bold(brief(run.agent)) : brief(run.agent);
  const cause =
    run.requests.find(({ runId }) => runId === run.id)?.type.replace('_', ' ') ?? run.blockedOn?.reason;
  const line = `${agent} ${(COLOURS[status] ?? dim)(status)}${cause ? ` (${brief(cause)})` : ''} ${dim(`· ${brief(run.id)}`)}`;
  const branches = children.flatMap((child, index) => {
    const [first, rest] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return familyTree(child, shownId).map((each, row) => dim(row === 0 ? first : rest) + each);
  });
  return [line, ...branches];
}

function statusOf({ status, outputKind }: Run): string {
  return outputKind === 'guarded' ? 'guarded' : status;
}

function ageOf({ createdAt }: Run): string {
  const ms = Math.max(0, Date.now() - Date.parse(createdAt));
  const [unit, unitMs] = AGE_UNITS.find(([, size]) => ms >= size) ?? ['s', 1000];
  return `${Math.floor(ms / unitMs)}${unit}`;
}
