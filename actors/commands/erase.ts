import { DetentError } from '../../guardrails/errors.ts';
import { checked, type Erasure, erasure } from '../api/inputs.ts';
import { everyItem } from '../queries/pages.ts';
import { tag } from '../runs/family.ts';
import { decodeRow } from '../runs/rows.ts';
import type { Profile, Services } from '../runs/services.ts';
import { decode, isCorrupt } from '../stores/format.ts';
import { deleteSession } from './sessions.ts';

/** Counts root sessions. Each takes its children along. */
export async function erase(services: Services, given: Erasure): Promise<{ deleted: number; busy: number }> {
  const counts = { deleted: 0, busy: 0 };
  const seen = new Set<string>();
  for await (const sessionId of sessionsOf(services, checked(erasure, given, 'filter'))) {
    if (seen.has(sessionId)) continue;
    seen.add(sessionId);
    try {
      await deleteSession(services, sessionId, { force: true });
      counts.deleted++;
    } catch (error) {
      if (!(error instanceof DetentError) || (error.code !== 'conflict' && error.code !== 'not_found'))
        throw error;
      if (error.code === 'conflict') counts.busy++;
    }
  }
  return counts;
}

async function* sessionsOf({ store }: Services, { tenant, label }: Erasure): AsyncGenerator<string> {
  if (label !== undefined) {
    for await (const run of everyItem((page) => store.runs({ ...page, tenant, tag: tag.labelled(label) })))
      yield decodeRow(run).run.sessionId;
  }
  for await (const { id, profile } of everyItem((page) => store.sessions({ ...page, tenant }))) {
    const { ancestors, fork }: Partial<Profile> = isCorrupt('profile', profile)
      ? {}
      : decode<Profile>('profile', profile, `Session "${id}"`);
    // A fork holds copies of runs that are not its own, so no index of runs finds it.
    if (label === undefined ? !ancestors : fork?.labels.includes(label)) yield id;
  }
}
