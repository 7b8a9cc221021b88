import type { Name } from './contenders/index.ts';
import type { Load, Stored } from './measure.ts';
import type { Sample } from './rounds.ts';

export interface Results {
  loads: Record<'alone' | 'crowd', Load>;
  /** The ms a step in the first run of a process. */
  first: Record<Name, number>;
  warm: Record<Name, Sample<'alone' | 'crowd'>>;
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

function targetsOf({ loads, warm, importMs }: Results): Target[] {
  const { alone, crowd } = loads;
  const speedUp = (own: Name, peer: Name, load: keyof Results['loads'] = 'alone'): number =>
    warm[peer].msPerStep[load] / warm[own].msPerStep[load];
  const only =
    (wanted: StoreName, value: number): Target['on'] =>
    (store) =>
      store === wanted ? value : undefined;
  const crowded = (store: StoreName, least: number): Target => ({
    what: `Steps a second with ${crowd.runs} runs at once, to LangGraph's`,
    least,
    on: only(store, speedUp(`Detent, ${store}`, 'LangGraph, SQLite', 'crowd')),
  });
  const stored = (store: StoreName): Stored => warm[`Detent, ${store}`].stored!;
  return [
    {
      what: 'Times as fast as LangGraph',
      least: 3,
      on: only('SQLite', speedUp('Detent, SQLite', 'LangGraph, SQLite')),
    },
    {
      what: 'Times as fast as pi-durable',
      least: 6,
      on: only('SQLite', speedUp('Detent, SQLite', 'pi-durable, SQLite')),
    },
    {
      what: 'A synced write, times as fast as DBOS',
      least: 3,
      on: only('SQLite', speedUp('Detent, SQLite, synced write', 'DBOS, PostgreSQL, synced')),
    },
    {
      what: "Time a step, to the floor's",
      most: 2.5,
      on: only('Redis', speedUp('Floor, Redis', 'Detent, Redis')),
    },
    crowded('SQLite', 2),
    crowded('Redis', 3),
    {
      what: `MB stored by a run of ${alone.steps} steps`,
      most: 1.2,
      on: (store) => stored(store).bytes / 1e6,
    },
    { what: 'KB of its largest snapshot', most: 4, on: (store) => stored(store).snapshotBytes! / 1e3 },
    {
      what: `Import time, to LangGraph's (${figure(importMs.langgraph)} ms)`,
      most: 1 / 2,
      on: only('SQLite', importMs.detent / importMs.langgraph),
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
  const { loads, first, warm } = results;
  const head = [
    'Contender',
    `ms a step, first ${loads.alone.steps} of a process`,
    'ms a step, warm',
    `Steps/s, ${loads.crowd.runs} runs at once`,
    'MB stored',
  ];
  const rows = Object.entries(warm).map(([name, { msPerStep, stored }]) => [
    name,
    ...[first[name], msPerStep.alone, 1000 / msPerStep.crowd, stored && stored.bytes / 1e6].map(figure),
  ]);
  return `${table(head, rows)}\n\n${targetTable(targetsOf(results))}`;
}
