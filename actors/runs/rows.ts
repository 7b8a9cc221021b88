import { clip } from '../../guardrails/wording.ts';
import type { Request, Run, RunStatus } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import { publicGoals } from '../journal/entries.ts';
import type { RunView } from './view.ts';
import { decode } from '../stores/format.ts';
import type { StoredRun } from '../stores/store.ts';
import { statusOf } from '../kernel/pending-work.ts';
import type { SessionState } from '../kernel/state.ts';

/** The part of a run that is rewritten at each step. Its receipt and requests grow, so they are stored apart. */
export interface RunRow {
  run: Omit<Run, 'receipt' | 'requests'>;
  /** Of what `start` was given, to tell a repeat from a clash. */
  digest: string;
  /** Where the run lies in its session's journal. */
  firstId: number;
  endedId?: number;
}

const TITLE_CHARS = 120;

export function rowOf(
  { key, tree }: SessionState,
  view: RunView,
  at: number,
  blockedOn: Run['blockedOn'],
): RunRow {
  const { id, submitted, firstId, ended, usage } = view;
  const { type: _type, ...ending } = ended?.entry ?? { type: '', status: statusOf(tree, id) };
  const run = {
    id,
    agent: key.agent,
    sessionId: key.id,
    tenant: key.tenant,
    title: clip(submitted.input, TITLE_CHARS),
    createdAt: iso(view.createdAt),
    updatedAt: iso(at),
    ...ending,
    blockedOn: blockerOf(ending.status, blockedOn),
    goals: publicGoals(view.goals),
    usage,
  };
  return { run, digest: submitted.digest, firstId, endedId: ended?.id };
}

/** What holds the session up holds up only the run that is trying to advance. */
function blockerOf(status: RunStatus, ofSession: Run['blockedOn']): Run['blockedOn'] {
  if (status === 'queued') return { reason: 'session' };
  return status === 'running' ? ofSession : undefined;
}

export function decodeRow({ row }: StoredRun): RunRow {
  return decode<RunRow>('run', row, 'A stored run');
}

export function decodeRequest(text: string): Request {
  return decode<Request>('request', text, 'A stored request');
}

export function toRun(stored: StoredRun): Run {
  return {
    ...decodeRow(stored).run,
    requests: stored.requests.map(decodeRequest),
    receipt: stored.lines.map((line) => decode<Run['receipt'][number]>('receipt', line, 'A stored receipt')),
  };
}
