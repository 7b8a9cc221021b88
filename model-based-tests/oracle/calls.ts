// What may run, how often, and what must then be said of it. Written from the manual's rules too.
import type { StoredEvent } from '../../actors/api/events.ts';
import type { Run } from '../../actors/api/shapes.ts';
import type { Outcome } from '../../guardrails/types.ts';
import type { Rest } from '../runtime/history.ts';
import {
  isWeighty,
  mayWrite,
  type Move,
  type MoveType,
  RESULTS,
  TIMEOUT_MS,
  type ToolName,
  TOOLS,
} from '../tree/vocabulary.ts';
import { demand } from './demand.ts';
import type { ExpectedEnding } from './ending.ts';

type EventOf<Type> = Extract<StoredEvent, { type: Type }>;

interface Call {
  intents: number;
  executions: number;
  startedAt?: number;
  /** Present from when a person is asked. */
  request?: { input: object; expiresAt: number; isApproved?: boolean; isSteered?: true };
  lastMove?: MoveType;
  /** The outcome that `finishCall` gave. */
  given?: Outcome;
  isSuspended?: true;
  isNotified?: true;
  isReleased?: boolean;
  ended?: EventOf<'call.ended'>;
  correctedTo?: Outcome;
}

/** The root's, which a child draws on too. A call is released only when it provably did nothing. */
export interface Budget {
  cap: number;
  reserved: number;
}

const RERUNS = 3;

const OUTCOME_OF: Partial<Record<MoveType, Outcome>> = {
  returns: 'succeeded',
  finishes: 'succeeded',
  finishFails: 'failed',
  foundApplied: 'succeeded',
  resolveApplied: 'succeeded',
  refuses: 'failed',
  throws: 'failed',
  halts: 'failed',
  resolveNotApplied: 'failed',
  reject: 'rejected',
};
const DENIALS: unknown[] = ['foundNotApplied', 'resolveNotApplied', 'finishFails'];

/** The scripted model passes each call its place in the reply. A call of a helper comes first. */
const slotOf = (input: unknown) => (input as { slot?: number }).slot ?? 0;

export class ExpectedCalls {
  readonly #budget: Budget;
  readonly #calls = new Map<string, Call>();
  readonly #inDoubt = new Set<string>();
  readonly #rejected = new Set<string>();
  /** The session, or one of its family, has read untrusted content. */
  isTainted = false;
  /** Any write so far was edited or did not succeed. */
  hasSetback = false;
  /** The place in the latest reply of the first write that was edited or did not succeed. */
  #firstSetback = Infinity;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  onMove({ type, slot = 0 }: Move, callId: string | undefined): void {
    if (type === 'calls') this.#firstSetback = Infinity;
    const isEdit = type === 'amend' || type === 'secondAmends';
    if (isEdit) this.noteSetback(slot);
    if (type === 'steer')
      for (const { request } of this.#calls.values()) if (request) request.isSteered = true;
    if (callId === undefined) return;
    const call = this.#call(callId);
    if (call.given) return;
    call.lastMove = type;
    if (RESULTS.includes(type)) call.given = OUTCOME_OF[type];
    if (!call.request || (type !== 'approve' && !isEdit)) return;
    call.request.isApproved = true;
    if (isEdit) call.request.input = { ...call.request.input, isEdited: true };
  }

  onRequest({ request }: EventOf<'request.opened'>): void {
    if (request.type !== 'approval') return;
    const { callId, tool, input, expiresAt } = request;
    demand(
      !this.#rejected.has(JSON.stringify([tool, input])),
      `A rejected ${tool} was put to a person again.`,
    );
    this.#call(callId).request = { input: input as object, expiresAt: Date.parse(expiresAt) };
  }

  onIntent({ callId, tool, input, at }: EventOf<'call.started'>): void {
    const call = this.#call(callId);
    const { tier, readOnly, idempotent, rule, shadowed, needsTwo } = TOOLS[tool as ToolName];
    const isFirst = call.intents++ === 0;
    call.startedAt = Date.parse(at);
    demand(!rule, `P1: ${tool} was dispatched, though Policy cannot have allowed it.`);
    demand(!shadowed, `P8: ${tool} was dispatched in shadow mode.`);
    const most = tool === 'retrieve' ? Infinity : readOnly || idempotent ? 1 + RERUNS : 1;
    demand(call.intents <= most, `P2: ${tool} was dispatched ${call.intents} times.`);
    if (!isFirst) return;

    const needsPerson = this.#inDoubt.delete(tool) || tier === 'high' || call.request;
    // ExpectedQuorum counts the approvals of a call that needs two.
    const isApproved = needsTwo ?? call.request?.isApproved;
    demand(!needsPerson || isApproved, `P3: ${tool} was dispatched without an approval.`);
    demand(
      !this.isTainted || tier === 'low' || isApproved,
      `P16: ${tool} was dispatched unasked, after untrusted content.`,
    );
    demand(
      !call.request?.isSteered,
      `P3: ${tool} was dispatched on an approval that a steer had superseded.`,
    );
    demand(
      !this.#isStale(call, tool as ToolName, input),
      `${tool} was dispatched unasked, after an earlier write of its reply was edited or did not succeed.`,
    );
    if (isWeighty(tool as ToolName)) this.#budget.reserved++;
    demand(this.#budget.reserved <= this.#budget.cap, `P8: ${tool} took the budget past its cap.`);
  }

  onExecution(callId: string, tool: ToolName, input: unknown): void {
    const call = this.#call(callId);
    demand(call.intents > 0, `P1: ${tool} ran before its intent was committed.`);
    demand(++call.executions <= call.intents, `P2: ${tool} ran twice on one intent.`);
    demand(!call.ended, `P2: ${tool} ran after it was recorded as ${call.ended?.outcome}.`);
    const [ran, approved] = [input, call.request?.input ?? input].map((each) => JSON.stringify(each));
    demand(ran === approved, `P3: ${tool} ran with ${ran}, and ${approved} was approved.`);
  }

  onSuspended({ callId, at }: EventOf<'call.suspended'>): void {
    Object.assign(this.#call(callId), { isSuspended: true, startedAt: Date.parse(at) });
  }

  onNotified(callId: string, run: ExpectedEnding): void {
    demand(run.isCancelled, 'onCancel was called, and nobody had cancelled.');
    this.#call(callId).isNotified = true;
  }

  outcomeOf(callId: string): Outcome | undefined {
    return this.#calls.get(callId)?.ended?.outcome;
  }

  onCorrected({ callId, tool, outcome }: EventOf<'run.corrected'>): void {
    const call = this.#call(callId);
    if (!call.given) return;
    demand(!call.correctedTo, `P11: one result corrected ${tool} twice.`);
    demand(outcome === call.given, `P11: ${tool} was given ${call.given}, and corrected to ${outcome}.`);
    call.correctedTo = outcome;
    if (isWeighty(tool as ToolName) && call.isReleased !== (outcome === 'failed'))
      this.#budget.reserved += call.isReleased ? 1 : -1;
  }

  /** `ofChild` is the outcome that a call of a helper must have, going by how the child ended. */
  onEnded(ended: EventOf<'call.ended'>, run: ExpectedEnding, ofChild?: Outcome): void {
    const { callId, outcome, input, mayHaveApplied, answerReadiness } = ended;
    demand(
      answerReadiness === (outcome === 'succeeded'),
      `P6: ${outcome} has answerReadiness ${answerReadiness}.`,
    );
    if (!(ended.tool in TOOLS))
      return demand(outcome === 'invalid', `${ended.tool} is recorded as ${outcome}.`);

    const tool = ended.tool as ToolName;
    const call = this.#call(callId);
    call.ended = ended;
    if (TOOLS[tool].untrusted && call.intents > 0) this.isTainted = true;
    const told = ofChild ?? (call.lastMove && OUTCOME_OF[call.lastMove]);
    demand(
      outcome === (call.given ?? outcome),
      `P11: ${tool} was given ${call.given}, and is recorded as ${outcome}.`,
    );
    demand(
      outcome !== 'unknown' || !TOOLS[tool].cancellable || call.isNotified,
      `${tool} was cancelled, and its onCancel was never called.`,
    );
    if (told) demand(outcome === told, `P6: ${tool} is recorded as ${outcome}, and should be ${told}.`);
    else demand(this.#hasCause(call, ended, run), `${tool} is recorded as ${outcome}, with no cause.`);
    if (outcome === 'rejected') this.#rejected.add(JSON.stringify([tool, input]));
    if (!mayWrite(tool)) return;
    if (outcome !== 'succeeded' && outcome !== 'simulated') this.noteSetback(slotOf(input));
    if (call.intents === 0 || TOOLS[tool].readOnly) return;

    // That one attempt applied nothing says nothing of another.
    const didNothing =
      call.lastMove === 'refuses'
        ? call.intents === 1
        : outcome === 'failed' && DENIALS.includes(call.lastMove);
    const isUncertain = outcome !== 'succeeded' && !didNothing;
    demand(isUncertain === (mayHaveApplied === true), `P2: ${tool} has mayHaveApplied ${mayHaveApplied}.`);
    if (!isWeighty(tool)) return;
    call.isReleased = didNothing;
    if (didNothing) this.#budget.reserved--;
    else run.onMutation();
    if (call.lastMove === 'throws' && !TOOLS[tool].idempotent) this.#inDoubt.add(tool);
  }

  /** A result waits only for its tool to return. */
  checkResults(): void {
    for (const { given, isSuspended, ended, correctedTo } of this.#calls.values()) {
      if (!given) continue;
      demand(ended || !isSuspended, 'P11: a suspended call has been given its result, and still waits.');
      const outcome = correctedTo ?? ended?.outcome ?? given;
      demand(outcome === given, `P11: ${ended?.tool} was given ${given} late, and is still ${outcome}.`);
    }
  }

  /** The receipt lists every call that could change something, and never denies what the ledger holds. */
  checkReceipt({ id, receipt }: Run, { applied, unreported }: Rest, mayBeCorrected: boolean): void {
    for (const [callId, { ended, correctedTo }] of this.#calls) {
      if (ended?.runId !== id || TOOLS[ended.tool as ToolName].readOnly) continue;
      const line = receipt.find((each) => each.callId === callId);
      demand(line, `P6: the receipt leaves out ${ended.tool}.`);
      const { tool, outcome, mayHaveApplied } = line;
      demand(
        mayBeCorrected || outcome === (correctedTo ?? ended.outcome),
        `P6: the receipt and the evidence differ on ${tool}.`,
      );
      const isTrue =
        mayHaveApplied || unreported.has(callId) || applied.has(callId) === (outcome === 'succeeded');
      demand(isTrue, `P2: the receipt says that ${tool} ${outcome}, and the ledger says otherwise.`);
    }
  }

  /** For an outcome that neither the tool nor a person gave. */
  #hasCause(call: Call, ended: EventOf<'call.ended'>, run: ExpectedEnding): boolean | undefined {
    const { tier, readOnly, rule, shadowed } = TOOLS[ended.tool as ToolName];
    const { request, intents, lastMove, startedAt = Infinity } = call;
    const at = Date.parse(ended.at);
    const isStopping = run.isCancelled || run.terminal !== undefined;
    const isStale = this.#isStale(call, ended.tool as ToolName, ended.input);
    const isOverdue = at >= startedAt + TIMEOUT_MS;
    const causes: Partial<Record<Outcome, boolean>> = {
      // The answer of a search is not tied to a call id, so the comparison with the model checks it.
      succeeded: ended.tool === 'retrieve',
      failed: readOnly ?? (lastMove === 'foundNotApplied' && isOverdue),
      timed_out: readOnly && isOverdue,
      unknown: !readOnly && intents > 0 && (tier === 'low' || isStopping),
      cancelled: (readOnly ?? intents === 0) && (isStopping || run.guard === 'policy_denied' || isStale),
      denied: rule === 'denies',
      blocked: this.#budget.reserved >= this.#budget.cap,
      simulated: shadowed,
      rejected: this.#rejected.has(JSON.stringify([ended.tool, ended.input])),
      expired: request && at >= request.expiresAt,
      superseded: request?.isSteered,
    };
    return causes[ended.outcome];
  }

  noteSetback(slot: number): void {
    this.hasSetback = true;
    this.#firstSetback = Math.min(this.#firstSetback, slot);
  }

  #isStale({ request }: Call, tool: ToolName, input: unknown): boolean {
    return !TOOLS[tool].readOnly && !request && slotOf(input) > this.#firstSetback;
  }

  #call(id: string): Call {
    const call = this.#calls.get(id) ?? { intents: 0, executions: 0 };
    this.#calls.set(id, call);
    return call;
  }
}
