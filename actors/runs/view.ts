import { addedByCaller, isDroppedOnCaller } from '../../guardrails/goals.ts';
import type { Goal, Outcome, ReceiptLine } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import { foldMemo, type MemoEntries } from '../../harness/tools/memo.ts';
import { withUsed } from '../../harness/planner/selection.ts';
import type { Request, Run } from '../api/shapes.ts';
import type { Spending } from '../stores/store.ts';
import {
  type Cautions,
  callIdOf,
  type LateCall,
  type Entry,
  type EntryOf,
  type ForkedState,
  type FrozenCall,
  type JournalRecord,
} from '../journal/entries.ts';
import type { Index } from '../journal/lookup.ts';
import type { Fold } from '../journal/projection.ts';
import { addChild, addModelCall, noUsage } from './usage.ts';

type UntrustedEvidence = Extract<Request, { type: 'approval' }>['untrustedEvidence'];

const RECEIPT_INPUT_CHARS = 1000;

/** A run that has not ended, or ends in the commit that is being made. */
export interface RunView {
  id: string;
  submitted: EntryOf<'submitted'>;
  firstId: number;
  createdAt: number;
  ended?: { id: number; entry: EntryOf<'run.ended'> };
  goals: Goal[];
  /** The ids of the goals that the caller has added since the model was last asked. */
  unseenGoals: string[];
  usage: Run['usage'];
  receipt: ReceiptLine[];
  /** The calls of the latest reply that write, or may have been meant to. Those that have ended stay. */
  writes: CallView[];
  /** The request, then the steers. */
  requests: string[];
  repeats: Map<string, number>;
  /** The digests of the calls that a person rejected. */
  rejected: Set<string>;
  /** The calls whose doubt a person has seen in this run. */
  seenDoubts: string[];
  /** Why Policy stopped the run, if it did. */
  refusal?: string;
  lastFailure?: string;
  /** In its latest reply. */
  wroteCallAsText?: boolean;
  isPaused?: boolean;
  /** What came before the history in its latest prompt. */
  prompted?: EntryOf<'prompted'>;
  draft?: EntryOf<'drafted'>;
  /** Of a workflow's machine. */
  state?: Run['state'];
}

export interface CallView extends FrozenCall {
  runId: string;
  /** The id of the entry that froze it. */
  frozenId: number;
  /** Its place in the receipt. */
  line?: number;
  decided?: EntryOf<'call.decided'>;
  /** Its latest request, and how that closed. */
  request?: Request;
  requestedId?: number;
  closed?: EntryOf<'request.closed'>;
  isEdited?: boolean;
  approvedBy?: string[];
  isUntrusted?: boolean;
  attempt: number;
  reserved?: Spending[];
  suspended?: { at: number } & Pick<EntryOf<'kept'>['result'], 'artifacts'>;
  /** A result from `finishCall` that waits for the tool to suspend. */
  kept?: EntryOf<'kept'>['result'];
  /** What its child run last reported. */
  child?: Pick<Run, 'agent' | 'requests' | 'usage'>;
  /** Without its `Bulk`. */
  ended?: EntryOf<'call.ended'>;
}

/** In the index, under `evidence:<id>`. */
export interface EvidenceView {
  runId: string;
  tool: string;
  outcome: Outcome;
  /** The entry that ended the call, and the latest that corrected it. */
  entryId: number;
  correctionId?: number;
}

/** In the index, under `request:<id>`. */
export type ClosedRequest = EntryOf<'request.closed'> & { runId: string };

/** The control state: what commands and decisions need of the journal. It does not grow with the session. */
export class SessionView {
  readonly runs = new Map<string, RunView>();
  /** The calls that have not ended. */
  readonly calls = new Map<string, CallView>();
  /** The calls that the commit in progress has touched. Those that it ended are here and nowhere else. */
  readonly changedCalls = new Map<string, CallView>();
  /** The receipt lines that the commit in progress has changed, by call. */
  readonly changedLines = new Map<string, { runId: string; position: number; line: ReceiptLine }>();
  evidenceCount = 0;
  /** The first untrusted content that the session read, and the tools that were granted since. Nothing clears it. */
  untrusted: { source: string; evidence?: UntrustedEvidence; grants: Set<string> } | undefined;
  /** By tool. A doubt from a throw lasts for its run, and one from an unknown outcome until a person has seen it. */
  readonly doubts = new Map<string, { text: string; callId: string; entryId: number; runId?: string }>();
  /** The tools that were called or found, the latest last. */
  usedTools: string[] = [];
  /** The tool list behind the latest reply. Empty while all tools fit, and in a format 1 journal. */
  listedTools: string[] = [];
  memo: MemoEntries = [];
  previousRequest: string | undefined;
  /** Left open by a run that ended with a question. */
  carriedGoals: Goal[] = [];

  apply(record: JournalRecord, index: Index): void {
    const { id, at, runId, entry } = record;
    if (entry.type === 'submitted') this.runs.set(runId, newRun(runId, entry, id, at));
    if (entry.type === 'run.corrected') this.#correct(entry, id, index);
    if (entry.type === 'inherited') this.#inherit(entry.record, id, index);
    if (entry.type === 'forked') this.#takeOver(entry, id);
    if (entry.type === 'tainted') this.#taint(entry.source);
    if (entry.type === 'finished') index.set(`result:${entry.callId}`, { runId, digest: entry.digest });
    for (const { position, line } of entry.type === 'adopted' ? entry.lines : []) {
      index.set(`line:${line.callId}`, { position });
      this.#setLine(runId, position, line);
    }
    if (entry.type === 'call.ended' || entry.type === 'call.suspended' || entry.type === 'request.opened') {
      this.memo = foldMemo(this.memo, entry.own?.memo);
    }
    const run = this.runs.get(runId);
    if (!run) return;

    switch (entry.type) {
      case 'run.started':
        this.carriedGoals = [];
        return;
      case 'message':
        if (entry.role === 'user') run.requests.push(entry.text);
        return;
      case 'run.paused':
      case 'run.resumed':
        run.isPaused = entry.type === 'run.paused';
        return;
      case 'goals':
        run.unseenGoals.push(...addedByCaller(run.goals, entry.goals));
        run.goals = entry.goals;
        return;
      case 'cautioned':
        for (const [tool, { callId }] of this.doubts)
          if (entry.seen.includes(callId)) this.#clearDoubt(run, tool);
        for (const { tool, isLasting, ...doubt } of entry.doubts) {
          if (this.doubts.get(tool)?.callId === doubt.callId || run.seenDoubts.includes(doubt.callId))
            continue;
          this.doubts.set(tool, { ...doubt, entryId: id, runId: isLasting ? undefined : runId });
        }
        for (const digest of entry.rejected) run.rejected.add(digest);
        return;
      case 'drafted':
        run.draft = entry;
        return;
      case 'joined':
        run.unseenGoals = [];
        return;
      case 'spent':
        return addModelCall(run.usage, entry.usage);
      case 'prompted':
        run.prompted = entry;
        return;
      case 'replied':
        addModelCall(run.usage, entry.usage);
        run.wroteCallAsText = entry.isCallAsText;
        this.listedTools = entry.listedTools ?? this.listedTools;
        run.writes = [];
        for (const call of entry.calls) this.#freeze(run, call, id);
        return;
      case 'frozen':
        for (const call of entry.calls) this.#freeze(run, call, id);
        // No call of a workflow is stale for another's failure.
        run.writes = [];
        return;
      case 'state.changed':
        run.state = entry.state;
        return;
      case 'event.received':
        if (entry.eventId !== undefined) index.set(`event:${runId}:${entry.eventId}`, { entryId: id });
        return;
      case 'acknowledged':
        if (entry.found) this.usedTools = withUsed(this.usedTools, entry.found);
        return;
      case 'run.ended':
        run.ended = { id, entry };
        this.previousRequest = run.requests[0] ?? this.previousRequest;
        if (entry.outputKind === 'question') {
          this.carriedGoals = run.goals.filter((goal) => goal.status === 'open' || isDroppedOnCaller(goal));
        }
        return;
      default:
        this.#applyToCall(run, record, index);
    }
  }

  /** The open requests of the active run's children. */
  get childRequests(): Request[] {
    return [...this.calls.values()].flatMap(({ child }) => child?.requests ?? []);
  }

  cautionsOf(run: RunView): Cautions | undefined {
    const doubts = [...this.doubts]
      .filter(([, { runId = run.id }]) => runId === run.id)
      .map(([tool, { text, callId, runId }]) => ({ tool, text, callId, isLasting: runId === undefined }));
    if (doubts.length + run.seenDoubts.length + run.rejected.size === 0) return undefined;
    return { doubts, seen: run.seenDoubts, rejected: [...run.rejected] };
  }

  forFork(): ForkedState {
    const { usedTools, listedTools, previousRequest, carriedGoals } = this;
    const doubts = [...this.doubts].flatMap(([tool, { text, callId, runId }]) =>
      runId === undefined ? { tool, text, callId } : [],
    );
    return { doubts, usedTools, listedTools, previousRequest, carriedGoals };
  }

  /** After their last commit, ended runs and calls are in the store alone. */
  endCommit(): void {
    this.changedCalls.clear();
    this.changedLines.clear();
    for (const run of this.runs.values()) if (run.ended) this.runs.delete(run.id);
  }

  #applyToCall(run: RunView, { id, at, entry }: JournalRecord, index: Index): void {
    if (entry.type === 'call.ended') this.#record(run, entry, id, index);
    const callId = callIdOf(entry);
    const call = callId && this.calls.get(callId);
    if (!call) return;
    this.changedCalls.set(call.id, call);

    switch (entry.type) {
      case 'call.decided':
        call.decided = entry;
        call.tier = entry.tier;
        if (entry.decision === 'deny' || entry.decision === 'block') {
          run.refusal ??= `${call.tool}: ${entry.reason}`;
        }
        break;
      case 'request.opened':
        call.request = entry.request;
        call.requestedId = id;
        call.closed = undefined;
        if (entry.request.type === 'approval') call.approvedBy = undefined;
        break;
      case 'request.approved':
      case 'request.escalated':
        call.request = entry.request;
        break;
      case 'request.closed':
        call.closed = entry;
        if (entry.resolution === 'approved') {
          // Format 1 names the approver only in the reply.
          call.approvedBy = entry.own?.approvedBy ?? (entry.reply?.by ? [entry.reply.by] : undefined);
          const isGrant = entry.reply?.type === 'approve' && entry.reply.remember;
          if (isGrant && call.request?.type === 'approval' && !call.request.shadow)
            this.untrusted?.grants.add(call.tool);
        }
        index.set(`request:${entry.requestId}`, { ...entry, runId: run.id } satisfies ClosedRequest);
        if (entry.resolution !== 'rejected') break;
        for (const digest of [call.digest, call.writtenDigest]) if (digest) run.rejected.add(digest);
        break;
      case 'edited': {
        const { input, transformed, isRemade, digest, fingerprint = call.fingerprint } = entry;
        Object.assign(call, { input, transformed, isRemade, digest, fingerprint, isEdited: true });
        break;
      }
      case 'call.started':
        if (call.attempt === 0) run.usage.toolCalls += 1;
        call.attempt = entry.attempt;
        call.isUntrusted ||= entry.own?.untrusted;
        call.reserved ??= entry.own?.reserved;
        this.#clearDoubt(run, call.tool);
        break;
      case 'call.suspended':
        call.suspended = { at, artifacts: entry.own?.artifacts };
        break;
      case 'kept':
        call.kept = entry.result;
        break;
      case 'child.changed':
        if (!entry.own) break;
        addChild(run.usage, entry.own.usage, call.child?.usage);
        call.child = entry.own;
        break;
      case 'call.ended':
        if (call.isUntrusted) {
          const evidence = { runId: run.id, id: entry.evidenceId, tool: call.tool };
          this.#taint(`${evidence.id}, from ${call.tool}`, evidence);
        }
        call.kept = call.suspended = undefined;
        call.ended = { ...entry, output: undefined, artifacts: [] };
        this.calls.delete(call.id);
        if (entry.own?.awaitsLateResult) {
          const { tool, attempt, reserved, line: position = 0 } = call;
          const late = { runId: run.id, tool, attempt, entryId: id, position, line: lineOf(call), reserved };
          index.set(`late:${call.id}`, { ...late, released: entry.own.released } satisfies LateCall);
        }
        break;
      default:
    }
    if (call.line !== undefined) this.#setLine(run.id, call.line, lineOf(call));
  }

  #takeOver({ type: _type, doubts, ...state }: EntryOf<'forked'>, entryId: number): void {
    Object.assign(this, state);
    for (const { tool, ...doubt } of doubts) this.doubts.set(tool, { ...doubt, entryId });
  }

  /** Inherited evidence can be read and cited. All of it comes in one commit, so a correction finds it in memory. */
  #inherit({ runId, entry }: JournalRecord, entryId: number, index: Index): void {
    if (entry.type === 'call.ended') this.#indexEvidence(runId, entry, entryId, index);
    if (entry.type !== 'run.corrected') return;
    const key = `evidence:${entry.own?.line.evidenceId}`;
    const evidence = index.peek<EvidenceView>(key);
    if (evidence) index.set(key, { ...evidence, outcome: entry.outcome, correctionId: entryId });
  }

  #clearDoubt(run: RunView, tool: string): void {
    const doubt = this.doubts.get(tool);
    if (doubt) run.seenDoubts.push(doubt.callId);
    this.doubts.delete(tool);
  }

  #taint(source: string, evidence?: UntrustedEvidence): void {
    this.untrusted ??= { source, evidence, grants: new Set() };
  }

  #setLine(runId: string, position: number, line: ReceiptLine): void {
    this.changedLines.set(line.callId, { runId, position, line });
    const run = this.runs.get(runId);
    if (run) run.receipt[position] = line;
  }

  #freeze(run: RunView, frozen: FrozenCall, frozenId: number): void {
    const call: CallView = { ...frozen, runId: run.id, frozenId, attempt: 0 };
    this.calls.set(call.id, call);
    this.changedCalls.set(call.id, call);
    if (call.digest && !call.retrieval) this.usedTools = withUsed(this.usedTools, [call.tool]);
    if (!call.readOnly || call.isUnknownTool || call.delegates) run.writes.push(call);
    if (!call.readOnly) this.#setLine(run.id, (call.line = run.receipt.length), lineOf(call));
  }

  #indexEvidence(runId: string, entry: EntryOf<'call.ended'>, entryId: number, index: Index): void {
    const { evidenceId, tool, outcome, own } = entry;
    this.evidenceCount += 1;
    const evidence: EvidenceView = { runId, tool, outcome: own?.countsAs ?? outcome, entryId };
    index.set(`evidence:${evidenceId}`, evidence);
  }

  #record(run: RunView, entry: EntryOf<'call.ended'>, entryId: number, index: Index): void {
    const { callId, tool, outcome, own } = entry;
    this.#indexEvidence(run.id, entry, entryId, index);
    if (own?.resultHash) run.repeats.set(own.resultHash, (run.repeats.get(own.resultHash) ?? 0) + 1);
    if (own?.doubt) {
      this.doubts.set(tool, {
        text: own.doubt,
        callId,
        entryId,
        runId: outcome === 'unknown' ? undefined : run.id,
      });
    }
    if (!entry.answerReadiness) run.lastFailure = `${tool}: ${entry.error ?? entry.summary}`;
  }

  #correct(correction: EntryOf<'run.corrected'>, correctionId: number, index: Index): void {
    const { callId, tool, outcome, mayHaveApplied, own } = correction;
    // A format 1 journal is always folded from its beginning, so the call is still among the recent values.
    const late = own ?? index.peek<LateCall>(`late:${callId}`);
    if (!late) return;
    const { runId, entryId, position, line } = late;
    const evidence = { runId, tool, outcome, entryId, correctionId };
    index.set(`evidence:${line.evidenceId}`, evidence satisfies EvidenceView);
    // A late throw leaves the outcome unknown, so the doubt stays, and another attempt may still report.
    if (outcome === 'unknown') return;
    const corrected = { ...line, outcome, mayHaveApplied };
    const settled: LateCall = late.isConfirmed ? { ...late, line: corrected } : { ...late, isSettled: true };
    index.set(`late:${callId}`, settled);
    if (this.doubts.get(tool)?.callId === callId) this.doubts.delete(tool);
    this.#setLine(runId, position, corrected);
    const ended = this.runs.get(runId)?.writes.find(({ id }) => id === callId)?.ended;
    if (ended) ended.outcome = outcome;
  }
}

export const sessionFold: Fold<SessionView, Entry> = {
  name: 'control',
  version: '2',
  create: (saved?: SessionView) => Object.assign(new SessionView(), saved),
  save: (view) => view,
  apply: (view, record, index) => view.apply(record, index),
  endCommit: (view) => view.endCommit(),
};

export function openRequestOf({ request, closed }: CallView): Request | undefined {
  return closed ? undefined : request;
}

function lineOf(call: CallView): ReceiptLine {
  const { id: callId, tool, tier, ended, approvedBy, input: given, transformed = given } = call;
  const json = JSON.stringify(transformed);
  const input = json.length > RECEIPT_INPUT_CHARS ? clip(json, RECEIPT_INPUT_CHARS) : transformed;
  const line = { callId, tool, tier, input, approvedBy, edited: call.isEdited || undefined };
  if (ended)
    return {
      ...line,
      outcome: ended.outcome,
      mayHaveApplied: ended.mayHaveApplied,
      evidenceId: ended.evidenceId,
    };
  const isInDoubt = openRequestOf(call)?.type === 'unknown_outcome';
  return isInDoubt ? { ...line, outcome: 'unknown', mayHaveApplied: true } : { ...line, outcome: 'pending' };
}

function newRun(id: string, submitted: EntryOf<'submitted'>, firstId: number, createdAt: number): RunView {
  return {
    id,
    submitted,
    firstId,
    createdAt,
    usage: noUsage(),
    goals: [],
    unseenGoals: [],
    receipt: [],
    writes: [],
    requests: [],
    repeats: new Map(),
    rejected: new Set(),
    seenDoubts: [],
  };
}
