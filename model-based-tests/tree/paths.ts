import { nameOf } from '../graph/definitions.ts';
import type { TreeEdge, TreeVertex } from './model.ts';

/** A move, how it ends calls and runs, and one transition that it takes. */
function casesOf({ from, event: { type, tools, inChild, after, endings }, taken }: TreeEdge): string[] {
  // The charts know nothing of untrusted content, so a call after it would otherwise be no new case.
  const { facts, child } = from.state;
  const taint = [facts.isTainted, facts.isTaintCompacted, child?.facts.isTainted].map(Boolean);
  const move = JSON.stringify([type, tools, inChild, after, endings, taint]);
  // A child runs the charts that its parent does, so only what its move does to the parent is a new case.
  const telling = [...taken].map(nameOf).filter((name) => !inChild || /delegated|callChanged/.test(name));
  return [move, ...telling.map((name) => `${move} ${name}`)];
}

/**
 * The shortest path to each case that `seen` lacks, shortest first. A path that another begins with
 * is left out, since the longer one plays it too.
 */
export function pathsThrough(vertices: TreeVertex[], seen: Set<string>): TreeEdge[][] {
  const paths: TreeEdge[][] = [];
  for (const edge of vertices.flatMap(({ edges }) => edges)) {
    const fresh = casesOf(edge).filter((each) => !seen.has(each));
    if (fresh.length > 0) paths.push([...edge.from.path, edge]);
    for (const each of fresh) seen.add(each);
  }
  const onTheWay = new Set(paths.flatMap((path) => path.slice(0, -1)));
  return paths.filter((path) => !path.slice(-1).some((last) => onTheWay.has(last)));
}
