import { DetentError } from '../../guardrails/errors.ts';
import { checked, type Erasure, erasure } from '../api/inputs.ts';
import { tag } from '../runs/family.ts';
import { decodeRow } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';
import { deleteSession } from './sessions.ts';

const PAGE = 200;

/** Counts root sessions. Each takes its children along. */
export async function erase(services: Services, given: Erasure): Promise<{ deleted: number; busy: number }> {
  const { tenant, label } = checked(erasure, given, 'filter');
  const counts = { deleted: 0, busy: 0 };
  const seen = new Set<string>();
  for (let cursor: number | undefined, isEnd = false; !isEnd;) {
    const page = await services.store.runs({
      tenant,
      tag: label && tag.labelled(label),
      cursor,
      limit: PAGE,
    });
    for (const { item } of page) {
      const { sessionId, parent } = decodeRow(item).run;
      if (parent || seen.has(sessionId)) continue;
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
    isEnd = page.length < PAGE;
    cursor = page.at(-1)?.position;
  }
  return counts;
}
