import type { Run } from 'detent';
import { WRITES } from './clerk.ts';
import type { Line } from './ledger.ts';

/** What is wrong with these runs, going by the ledger. */
export function audit(acknowledged: string[], runs: Run[], ledger: Line[]) {
  const linesByRun = Map.groupBy(ledger, ({ runId }) => runId);
  const runsById = new Map(runs.map((run) => [run.id, run]));
  return acknowledged.flatMap((id) => {
    const run = runsById.get(id);
    if (!run) return `${id} is lost.`;
    if (run.output !== 'Done.') return `${id} is stuck, or ended badly: ${JSON.stringify(run)}`;
    const lines = linesByRun.get(id) ?? [];
    return [...auditWrites(run, lines), ...auditReceipt(run, lines)];
  });
}

function auditWrites({ id, receipt }: Run, lines: Line[]) {
  return WRITES.flatMap((tool, step) => {
    const times = lines.filter((line) => line.step === step).length;
    // A person has settled the doubts about every other tool.
    const isUnknown =
      tool === 'note' && receipt.some((line) => line.tool === tool && line.outcome === 'unknown');
    return times === 1 || (times === 0 && isUnknown)
      ? []
      : `Write ${step} of ${id} is in the ledger ${times} times.`;
  });
}

function auditReceipt({ id, receipt }: Run, lines: Line[]) {
  return receipt.flatMap(({ callId, outcome }) => {
    const isThere = lines.some((line) => line.callId === callId);
    if (outcome === 'unknown' || isThere === (outcome === 'succeeded')) return [];
    return `${callId} of ${id} is ${outcome}, and is ${isThere ? 'in' : 'not in'} the ledger.`;
  });
}
