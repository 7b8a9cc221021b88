import type { Run, Runtime } from 'detent';
import { WRITES } from './clerk.ts';
import type { Line } from './ledger.ts';

/** What is wrong with these runs, going by the ledger. */
export async function audit(client: Runtime, acknowledged: string[], runs: Run[], ledger: Line[]) {
  const runsById = new Map(runs.map((run) => [run.id, run]));
  const linesByRun = Map.groupBy(ledger, ({ runId }) => runsById.get(runId)?.parent?.runId ?? runId);
  const problems: string[] = [];
  for (const id of acknowledged) {
    const run = runsById.get(id);
    const lines = linesByRun.get(id) ?? [];
    if (!run) problems.push(`${id} is lost.`);
    else if (run.output !== 'Done.') problems.push(`${id} is stuck, or ended badly: ${JSON.stringify(run)}`);
    else
      problems.push(...auditWrites(run, lines, await unknownTools(client, id)), ...auditReceipt(run, lines));
  }
  for (const { id, parent, output } of runs)
    if (parent && output !== 'Done.') problems.push(`${id}, the child of ${parent.runId}, did not finish.`);
  return problems;
}

/** The noisy tenant's runs all end, only its fatal calls fail, and its flood does not go before everyone else. */
export async function auditNoisy(client: Runtime, acknowledged: string[], runs: Run[], places: number) {
  const runsById = new Map(runs.map((run) => [run.id, run]));
  const problems: string[] = [];
  for (const id of acknowledged) {
    if (runsById.get(id)?.output !== 'Done.') problems.push(`${id} is lost, stuck, or ended badly.`);
    else if (id.startsWith('crasher') && (await client.evidence(id))[0]?.outcome !== 'failed')
      problems.push(`The call of ${id} did not fail.`);
  }
  const flood = runs.filter(({ id }) => id.startsWith('flood'));
  const events = runsById.has('run-0')
    ? await Array.fromAsync(client.events('run-0', { follow: false }))
    : [];
  const servedAt = events.find(({ type }) => type === 'call.started')?.at ?? '';
  const floodAhead = flood.filter(({ updatedAt }) => updatedAt < servedAt).length;
  if (flood.length >= places * 10 && floodAhead >= flood.length - places)
    problems.push(`${floodAhead} runs of the flood ended before another tenant's first run was served.`);
  return { problems, floodAhead };
}

/** What the model was told, and not the receipt, which a worker that wakes up may have corrected since. */
async function unknownTools(client: Runtime, runId: string) {
  const events = await Array.fromAsync(client.events(runId));
  return events.flatMap((event) =>
    event.type === 'call.ended' && event.outcome === 'unknown' ? event.tool : [],
  );
}

function auditWrites({ id, receipt }: Run, lines: Line[], unknown: string[]) {
  return WRITES.flatMap((tool, step) => {
    const times = lines.filter((line) => line.step === step).length;
    if (times === 1 || (times === 0 && unknown.includes(tool))) return [];
    return `Write ${step} of ${id} is in the ledger ${times} times. Its receipt: ${JSON.stringify(receipt)}`;
  });
}

function auditReceipt({ id, receipt }: Run, lines: Line[]) {
  const unlisted = lines.filter(({ callId }) => !receipt.some((line) => line.callId === callId));
  if (unlisted.length > 0) return unlisted.map(({ callId }) => `The receipt of ${id} leaves out ${callId}.`);
  return receipt.flatMap(({ callId, tool, outcome }) => {
    const isThere = lines.some((line) => line.callId === callId);
    if ((outcome === 'unknown' && tool === 'note') || isThere === (outcome === 'succeeded')) return [];
    return `${callId} of ${id} is ${outcome}, and is ${isThere ? 'in' : 'not in'} the ledger.`;
  });
}
