// A run as queries read it: one row, with its receipt lines and open requests beside it.
import { DetentError } from '../../guardrails/errors.ts';
import { clip, quoted } from '../../guardrails/wording.ts';
import type { Blocker } from '../../machines/meta.ts';
import type { Request, Run, RunStatus } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import { publicGoals } from '../journal/entries.ts';
import { decode, encode } from '../stores/format.ts';
import type { StoredRun } from '../stores/store.ts';
import type { Services, SessionState } from './services.ts';
import { noUsage } from './usage.ts';
import type { RunView } from './view.ts';

/** The part of a run that is rewritten at each step. Its receipt and requests grow, so they are stored apart. */
export interface RunRow {
  run: Omit<Run, 'receipt' | 'requests'>;
  /** Of what `start` was given, to tell a repeat from a clash. */
  digest: string;
  /** Where the run lies in its session's journal. */
  firstId: number;
  endedId?: number;
  /** Copies, since the inbox lists each request once, under the run that made it. */
  childRequests?: Request[];
}

const TITLE_CHARS = 120;
const SEARCHED_CHARS = 2000;

export function rowOf(
  { key, tree, profile, control }: SessionState,
  view: RunView,
  at: number,
  blockedOn: Blocker | undefined,
): RunRow {
  const { id, submitted, firstId, ended, usage } = view;
  const status: RunStatus = id === tree.work.runId ? tree.work.status : 'queued';
  const { type: _type, ...ending } = ended?.entry ?? { type: '', status };
  const parent = profile.ancestors?.at(-1);
  const childRequests = id === tree.work.runId ? control.view.childRequests : [];
  const run = {
    id,
    agent: key.agent,
    sessionId: key.id,
    tenant: key.tenant,
    parent: parent && { runId: parent.runId, callId: parent.callId },
    startedBy: submitted.by,
    labels: submitted.labels,
    title: clip(submitted.input || (submitted.files ?? []).map(({ name }) => name).join(', '), TITLE_CHARS),
    createdAt: iso(view.createdAt),
    updatedAt: iso(at),
    ...ending,
    state: view.state,
    blockedOn: blockerOf(ending.status, blockedOn),
    goals: publicGoals(view.goals),
    usage,
  };
  return {
    run,
    digest: submitted.digest,
    firstId,
    endedId: ended?.id,
    childRequests: childRequests.length > 0 ? childRequests : undefined,
  };
}

/** What blocks the session is shown only on the run that is trying to advance. */
function blockerOf(status: RunStatus, ofSession: Blocker | undefined): Run['blockedOn'] {
  if (status === 'queued') return { reason: 'session' };
  if (!ofSession || (status !== 'running' && status !== 'waiting')) return undefined;
  return { ...ofSession, until: ofSession.until === undefined ? undefined : iso(ofSession.until) };
}

export async function findRun({ store }: Services, runId: string): Promise<StoredRun> {
  const stored = typeof runId === 'string' ? await store.run(runId) : undefined;
  if (stored) return stored;
  throw new DetentError('not_found', `There is no run ${quoted(runId)}.`);
}

export async function findRow(services: Services, runId: string): Promise<RunRow> {
  return decodeRow(await findRun(services, runId));
}

export function decodeRow({ row }: StoredRun): RunRow {
  return decode<RunRow>('run', row, 'A stored run');
}

/** With what a search needs of its run. Format 1 has no `about`. */
export function encodeRequest(request: Request, run: RunView | undefined): string {
  const { input = '', labels = {} } = run?.submitted ?? {};
  const about = [clip(input, SEARCHED_CHARS), ...Object.entries(labels).map((label) => label.join(':'))].join(
    ' ',
  );
  return encode('request', { ...request, about });
}

export function decodeSearchable(text: string): { request: Request; about: string } {
  const { about = '', ...request } = decode<Request & { about?: string }>(
    'request',
    text,
    'A stored request',
  );
  return { request, about };
}

export function decodeRequest(text: string): Request {
  return decodeSearchable(text).request;
}

export function toRun(stored: StoredRun): Run {
  const { run, childRequests = [] } = decodeRow(stored);
  return {
    ...run,
    // A row of format 1 has only some of the figures.
    usage: { ...noUsage(), ...run.usage },
    requests: [...stored.requests.map(decodeRequest), ...childRequests],
    receipt: stored.lines.map((line) => decode<Run['receipt'][number]>('receipt', line, 'A stored receipt')),
  };
}
