import { DetentError } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { textOf } from '../../harness/tools/evidence.ts';
import { shortenError } from '../../harness/tools/invocation.ts';
import { storable } from '../../harness/tools/storable.ts';
import { callResult, checked, type FinishedCall, name } from '../api/inputs.ts';
import { checkSize } from '../api/limits.ts';
import { digestOf } from '../environment.ts';
import { readJournal } from '../journal/entries.ts';
import { deliver } from '../kernel/deliver.ts';
import { findRow, type RunRow } from '../runs/rows.ts';
import type { Services, Worker } from '../runs/services.ts';
import { resultFilterFor } from './hooks.ts';

export async function finishCall(
  worker: Worker,
  runId: string,
  callId: string,
  given: FinishedCall,
): Promise<void> {
  const { services } = worker;
  checked(name, callId, 'call id');
  const result = checked(callResult, given, 'result');
  if ('error' in result) {
    result.error = shortenError(result.error);
  } else {
    result.output = storable(result.output, Infinity);
    checkSize(textOf(result.output as Json | undefined), 'The output', services.limits, 'resultBytes');
  }
  const row = await findRow(services, runId);
  // Taken before the hook, so that a repeat is recognised whatever the hook returns.
  const digest = digestOf(result as Json);
  const filter = await resultFilterFor(services, row.run, callId);
  if (filter && 'error' in result) result.error = await filter.text(result.error, 'error');
  if (filter && 'output' in result) result.output = await filter.output(result.output as Json | undefined);
  try {
    await deliver(worker, row.run.sessionId, { type: 'finish', runId, callId, result, digest });
  } catch (error) {
    // A session keeps nothing at hand of a call that has ended for good. Only the journal tells it from none.
    const outcome =
      error instanceof DetentError && error.code === 'not_found' && (await outcomeOf(services, row, callId));
    if (!outcome) throw error;
    throw new DetentError(
      'conflict',
      `Call "${callId}" has already ended as ${outcome}. This result changed nothing.`,
    );
  }
}

async function outcomeOf(
  { store }: Services,
  { run, firstId, endedId = Infinity }: RunRow,
  callId: string,
): Promise<string | undefined> {
  for await (const records of readJournal(store, run.sessionId, firstId - 1)) {
    for (const { id, runId, entry } of records) {
      if (entry.type === 'call.ended' && entry.callId === callId && runId === run.id) return entry.outcome;
      if (id >= endedId) return undefined;
    }
  }
  return undefined;
}
