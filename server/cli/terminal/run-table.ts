import type { Run } from 'detent';
import { brief, cyan, dim, green, type Paint, red, width, yellow } from './text.ts';

const HEADINGS = ['RUN', 'STATUS', 'AGENT', 'AGE'];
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
  const rows = runs.map((run) => ({
    cells: [
      brief(run.id),
      run.outputKind === 'guarded' ? 'guarded' : run.status,
      brief(run.agent),
      ageOf(run),
    ],
    title: run.title,
  }));
  const widths = HEADINGS.map((heading, column) =>
    Math.max(heading.length, ...rows.map(({ cells }) => cells[column]?.length ?? 0)),
  );
  const pad = (cell: string, column: number): string => cell.padEnd((widths[column] ?? 0) + 2);
  const heading = HEADINGS.map(pad).join('');
  const room = Math.max(16, width() - heading.length);
  const lines = rows.map(({ cells, title }) => {
    const [id, status = '', ...others] = cells.map(pad);
    return [id, (COLOURS[status.trim()] ?? dim)(status), ...others, brief(title, room)].join('');
  });
  return [dim(`${heading}TASK`), ...lines];
}

function ageOf({ createdAt }: Run): string {
  const ms = Math.max(0, Date.now() - Date.parse(createdAt));
  const [unit, unitMs] = AGE_UNITS.find(([, size]) => ms >= size) ?? ['s', 1000];
  return `${Math.floor(ms / unitMs)}${unit}`;
}
