import type { Run, Runtime } from 'detent';

/** The latest run of each session, newest first. A child's session takes no messages, so it is left out. */
export async function latestOfSessions(
  runtime: Runtime,
  { agent, limit }: { agent?: string; limit: number },
): Promise<Run[]> {
  const latest = new Map<string, Run>();
  let cursor: string | undefined;
  do {
    const page = await runtime.list({ agent, cursor });
    for (const run of page.items)
      if (!run.parent && !latest.has(run.sessionId)) latest.set(run.sessionId, run);
    cursor = page.cursor;
  } while (cursor !== undefined && latest.size < limit);
  return [...latest.values()].slice(0, limit);
}
