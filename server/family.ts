// A run with its descendants. The command line and the console both draw it, each through its own client.
import type { Page, Run } from '../actors/api/shapes.ts';

export interface Family {
  run: Run;
  /** Oldest first. */
  children: Family[];
}

interface Runs {
  get(runId: string): Promise<Run>;
  list(filter: { parentId: string; cursor?: string }): Promise<Page<Run>>;
}

export async function rootOf(runs: Runs, run: Run): Promise<Run> {
  return run.parent ? rootOf(runs, await runs.get(run.parent.runId)) : run;
}

export async function familyOf(runs: Runs, run: Run): Promise<Family> {
  const children: Run[] = [];
  let cursor: string | undefined;
  do {
    const page = await runs.list({ parentId: run.id, cursor });
    children.push(...page.items);
    cursor = page.cursor;
  } while (cursor !== undefined);
  return { run, children: await Promise.all(children.reverse().map((child) => familyOf(runs, child))) };
}

export function membersOf({ run, children }: Family): Run[] {
  return [run, ...children.flatMap(membersOf)];
}
