import { DetentError } from '../../guardrails/errors.ts';
import type { TokenUsage } from '../../harness/models/call.ts';
import { loadFiles, withoutFiles } from '../../harness/models/files.ts';
import { replay } from '../../harness/models/history.ts';
import type { StoredPrefix } from '../agent/prompt-record.ts';
import { Transcript } from '../agent/transcript.ts';
import type { Turn } from '../agent/turns.ts';
import type { Prompt } from '../api/diagnostics.ts';
import { iso } from '../environment.ts';
import { readBlob } from '../journal/blobs.ts';
import { type EntryOf, readJournal } from '../journal/entries.ts';
import { findRow } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';

/** How the journal stood when a step's latest attempt ended. */
interface Attempt {
  id: number;
  at: number;
  usage: TokenUsage;
  turns: Turn[];
  refusedFiles?: string[];
  prompted?: EntryOf<'prompted'>;
}

/** Folds the session's journal from its start, since a checkpoint holds only the present transcript. */
async function findStep(
  services: Services,
  runId: string,
  step: number,
): Promise<{ sessionId: string; steps: number; attempt?: Attempt }> {
  const { run, endedId = Infinity } = await findRow(services, runId);
  const transcript = new Transcript(services.limits.shownChars);
  let [replies, steps] = [0, 0];
  let prompted: Attempt['prompted'];
  let attempt: Attempt | undefined;
  for await (const records of readJournal(services.store, run.sessionId, 0)) {
    for (const record of records) {
      const { id, at } = record;
      const entry = record.runId === runId ? record.entry : undefined;
      if (entry?.type === 'prompted') prompted = entry;
      if (entry?.type === 'replied' || (entry?.type === 'spent' && entry.isStep)) {
        steps = replies + 1;
        const refusedFiles = entry.type === 'replied' ? entry.origin?.refusedFiles : undefined;
        if (steps === step)
          attempt = { id, at, usage: entry.usage, turns: [...transcript.turns], refusedFiles, prompted };
        if (entry.type === 'replied') replies++;
      }
      if (replies < step) transcript.apply(record);
    }
    if ((records.at(-1)?.id ?? 0) >= endedId) break;
  }
  return { sessionId: run.sessionId, steps, attempt };
}

export async function promptOf(services: Services, runId: string, step: number): Promise<Prompt> {
  if (!Number.isSafeInteger(step) || step < 1) {
    throw new DetentError('invalid_input', 'The step must be a whole number. The first is 1.');
  }
  const { sessionId, steps, attempt } = await findStep(services, runId, step);
  if (!attempt) {
    throw new DetentError('not_found', `Run "${runId}" has no step ${step}. It has ${steps} so far.`);
  }
  const { id, at, turns, refusedFiles = [], prompted } = attempt;
  const { model, ...usage } = attempt.usage;
  if (!prompted || !model) {
    const cause = 'was taken by an earlier release, which kept no prompts';
    throw new DetentError('not_found', `Step ${step} of run "${runId}" ${cause}.`);
  }
  const { blobKey, toolUse } = prompted;
  const { system, tools } = await readBlob<StoredPrefix>(services.store, sessionId, blobKey, 'A prompt');
  // A file is shown as a reference, whose id `sessions.file` takes.
  const files = await loadFiles(model, turns, {
    promptFileBytes: services.limits.promptFileBytes,
    read: async (file) => ({ type: 'reference', reference: { detent: file.id } }),
  });
  const contents = withoutFiles(
    files,
    [...files.keys()].filter((file) => refusedFiles.includes(file.id)),
  );
  const { prompt } = replay(model, { prompt: [{ role: 'system', content: system }], tools, toolUse }, turns, {
    contents,
  });
  return { step, steps, id, at: iso(at), model, system, messages: prompt.slice(1), tools, toolUse, usage };
}
