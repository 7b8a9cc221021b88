import type { Name } from './contenders/index.ts';
import type { Sample } from './rounds.ts';
import type { Waiting } from './waiting.ts';

export interface Results {
  steps: Record<Name, Sample>;
  waiting: Record<StoreName, Waiting>;
  importMs: { detent: number; langgraph: number };
}

export type StoreName = 'SQLite' | 'Redis';

export interface Target {
  what: string;
  on: (store: StoreName) => number | undefined;
  most?: number;
  least?: number;
}

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function figure(value: number | undefined): string {
  return value === undefined
    ? ''
    : value.toLocaleString('en', { maximumSignificantDigits: value < 1 ? 2 : 3 });
}

function targetsOf({ steps, waiting, importMs }: Results): Target[] {
  const peer = steps['LangGraph, delta messages'];
  const own = (store: StoreName): Sample => steps[`Detent, ${store}`];
  const compacting = (store: StoreName): Sample['msPerStep'] =>
    steps[`Detent, ${store}, compacting`].msPerStep;
  return [
    {
      what: 'Time a step at 100 steps, to LangGraph delta',
      most: 1 / 2,
      on: (store) => own(store).msPerStep[100] / peer.msPerStep[100],
    },
    {
      what: 'Time a step at 400 steps, to LangGraph delta',
      most: 1 / 3,
      on: (store) => own(store).msPerStep[400] / peer.msPerStep[400],
    },
    {
      what: 'Steps a second with 100 runs at once, to LangGraph delta',
      least: 3,
      on: (store) => (store === 'Redis' ? own(store).stepsPerSecond! / peer.stepsPerSecond! : undefined),
    },
    {
      what: 'Time a step at 4,000 steps, to that at 400, compacting',
      most: 1.5,
      on: (store) => compacting(store)[4000] / compacting(store)[400],
    },
    { what: 'MB stored by a run of 400 steps', most: 1.2, on: (store) => own(store).stored!.bytes / 1e6 },
    { what: 'KB of its largest snapshot', most: 4, on: (store) => own(store).stored!.snapshotBytes! / 1e3 },
    { what: 'MB of heap added by 10,000 waiting runs', most: 20, on: (store) => waiting[store].heapGrowthMb },
    { what: 'Idle CPU with those, in percent', most: 2, on: (store) => waiting[store].idleCpuPercent },
    {
      what: 'Listing requests, 10,000 waiting to 100',
      most: 2,
      on: (store) => waiting[store].many.listMs / waiting[store].few.listMs,
    },
    {
      what: 'Answering one, 10,000 waiting to 100',
      most: 2,
      on: (store) => waiting[store].many.answerMs / waiting[store].few.answerMs,
    },
    {
      what: `Import time, to LangGraph's (${figure(importMs.langgraph)} ms)`,
      most: 1 / 2,
      on: (store) => (store === 'SQLite' ? importMs.detent / importMs.langgraph : undefined),
    },
  ];
}

function judged(value: number | undefined, { most = Infinity, least = -Infinity }: Target): string {
  return value !== undefined && (value > most || value < least)
    ? `${figure(value)}, **missed**`
    : figure(value);
}

export function targetTable(targets: Target[]): string {
  const rows = targets.map((target) => [
    target.what,
    target.least === undefined ? `≤ ${figure(target.most)}` : `≥ ${figure(target.least)}`,
    judged(target.on('SQLite'), target),
    judged(target.on('Redis'), target),
  ]);
  return table(['Measure', 'Target', 'SQLite', 'Redis'], rows);
}

/** As Markdown, for the docs. */
export function report(results: Results): string {
  const times = Object.entries(results.steps)
    .filter(([name]) => !name.endsWith('compacting'))
    .map(([name, { msPerStep, stepsPerSecond, stored }]) => [
      name,
      ...[10, 100, 400].map((steps) => figure(msPerStep[steps])),
      figure(stepsPerSecond),
      figure(stored && stored.bytes / 1e6),
    ]);
  return [
    table(
      ['ms a step, in a run of', '10', '100', '400', 'Steps/s, 100 runs at once', 'MB stored at 400'],
      times,
    ),
    targetTable(targetsOf(results)),
  ].join('\n\n');
}
