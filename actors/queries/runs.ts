import { DetentError } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import { checked, type RequestFilter, type RunFilter, requestFilter, runFilter } from '../api/inputs.ts';
import type { Evidence, Page, Request, Run } from '../api/shapes.ts';
import { decodeRequest, decodeRow, type RunRow, toRun } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';
import { readJournal } from '../journal/chunks.ts';
import type { StoredRun } from '../stores/store.ts';
import { readPage } from './pages.ts';

async function findRun({ store }: Services, runId: string): Promise<StoredRun> {
  const stored = typeof runId === 'string' ? await store.run(runId) : undefined;
  if (stored) return stored;
  throw new DetentError('not_found', `There is no run ${quoted(runId)}.`);
}

export async function findRow(services: Services, runId: string): Promise<RunRow> {
  return decodeRow(await findRun(services, runId));
}

export async function getRun(services: Services, runId: string): Promise<Run> {
  return toRun(await findRun(services, runId));
}

export async function listRuns(services: Services, filter: RunFilter = {}): Promise<Page<Run>> {
  const wanted = checked(runFilter, filter, 'filter');
  return readPage(services, wanted, (query) => services.store.runs(query), toRun);
}

export async function listRequests(services: Services, filter: RequestFilter = {}): Promise<Page<Request>> {
  const wanted = checked(requestFilter, filter, 'filter');
  return readPage(services, wanted, (query) => services.store.requests(query), decodeRequest);
}

export async function evidenceOf(services: Services, runId: string): Promise<Evidence[]> {
  const { run, firstId } = await findRow(services, runId);
  const byCall = new Map<string, Evidence>();
  // To the journal's end, since a correction can come at any time after the run's.
  for await (const commit of readJournal(services.store, run.sessionId, firstId - 1)) {
    for (const { entry } of commit.filter((record) => record.runId === runId)) {
      if (entry.type === 'call.ended') {
        const { type: _type, own: _own, evidenceId: id, ...evidence } = entry;
        byCall.set(entry.callId, { id, ...evidence });
      } else if (entry.type === 'run.corrected') {
        const { type: _type, ...correction } = entry;
        const { mayHaveApplied: _doubt, output: _output, ...evidence } = byCall.get(entry.callId) as Evidence;
        byCall.set(entry.callId, {
          ...evidence,
          ...correction,
          answerReadiness: entry.outcome === 'succeeded',
        });
      }
    }
  }
  return [...byCall.values()];
}
