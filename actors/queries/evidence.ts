import { DetentError } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { Evidence } from '../api/shapes.ts';
import { readJournal } from '../journal/entries.ts';
import type { Index } from '../journal/lookup.ts';
import { Projection } from '../journal/projection.ts';
import { findEvidence, readRecord, toEvidence } from '../runs/evidence.ts';
import { findRow } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';
import { sessionFold } from '../runs/view.ts';

/** It needs no snapshot, so the evidence of an incompatible session can be read too. */
async function loadIndex({ store }: Services, sessionId: string): Promise<Index> {
  const projection = new Projection(store, sessionId, sessionFold);
  await projection.load((await store.session(sessionId))?.version ?? 0);
  return projection.index;
}

/** A run's evidence, one piece in memory at a time. With an `id`, only that piece. */
export async function* evidenceOf(
  services: Services,
  runId: string,
  { id }: { id?: string } = {},
): AsyncGenerator<Evidence> {
  const { store } = services;
  const { run, firstId, endedId = Infinity } = await findRow(services, runId);
  const { sessionId } = run;
  if (id !== undefined) {
    const found = await findEvidence(await loadIndex(services, sessionId), id);
    if (found?.runId !== runId) {
      throw new DetentError(
        'not_found',
        `Run "${runId}" has no evidence ${quoted(id)}. List it to see the ids.`,
      );
    }
    const record = await readRecord(store, sessionId, found.entryId);
    return yield toEvidence(store, sessionId, record, found.correctionId);
  }

  let index: Index | undefined;
  for await (const records of readJournal(store, sessionId, firstId - 1)) {
    for (const record of records) {
      const { entry } = record;
      if (record.runId !== runId || entry.type !== 'call.ended') continue;
      // A correction can come at any time after the run has ended, so it is looked up and not searched for.
      const latest =
        entry.own?.awaitsLateResult &&
        (await findEvidence((index ??= await loadIndex(services, sessionId)), entry.evidenceId));
      yield toEvidence(store, sessionId, record, latest?.correctionId);
    }
    if (records.some((record) => record.id >= endedId)) return;
  }
}
