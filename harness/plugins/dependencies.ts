import type { Plugin } from './plugin.ts';

/** A plugin, as far as others can wait for it. */
export interface Dependent {
  plugin: Plugin;
  /** What it provides is either declared or seen in an earlier life; until then it may be anything. */
  provides: readonly string[] | undefined;
  /** The services that it waits for. */
  missing: readonly string[];
}

/** Those of `waiting` that will get to load, as far as can be told: all that they miss is on its way. */
export function arriving<T extends Dependent>(waiting: readonly T[]): T[] {
  const arrivals = new Set<T>();
  const mayCome = (service: string): boolean =>
    [...arrivals].some(({ provides }) => provides?.includes(service) ?? true);
  for (let known = -1; known < arrivals.size;) {
    known = arrivals.size;
    for (const node of waiting) if (node.missing.every(mayCome)) arrivals.add(node);
  }
  return [...arrivals];
}

/** The names along the shortest chain of waiting that leads from `start` back to itself. */
export function cycleFrom(start: Dependent, waiting: readonly Dependent[]): string[] | undefined {
  // A map visits what is added while it is iterated, which makes it the queue too.
  const paths = new Map([[start, [start.plugin.name]]]);
  for (const [node, path] of paths) {
    for (const next of waiting.filter((other) => waitsFor(node, other))) {
      if (next === start) return [...path, start.plugin.name];
      if (!paths.has(next)) paths.set(next, [...path, next.plugin.name]);
    }
  }
  return undefined;
}

/** A plugin that has neither declared nor shown its services is taken to provide its own name. */
function waitsFor(node: Dependent, other: Dependent): boolean {
  return (other.provides ?? [other.plugin.name]).some((service) => node.missing.includes(service));
}
