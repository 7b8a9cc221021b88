import type { AnyActorRef } from 'xstate';
import type { Counters } from '../../guardrails/budget.ts';
import { DetentError } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import type { ModelReply, TokenUsage } from '../../harness/models/call.ts';
import type { Exposure } from '../../harness/planner/exposure.ts';
import { callIdOf, type Entry, type JournalRecord } from '../journal/entries.ts';
import type { CallView, RunView, SessionView } from '../runs/view.ts';
import type { Spending } from '../stores/store.ts';
import { agentNamed, type Services } from '../runs/services.ts';
import type { SessionState } from './state.ts';
import { type EventFor, type LoopActor, stateOf, type Tree } from './tree.ts';

/** What came of asking the Planner: a reply, or why the provider refused the call that the model wrote. */
export type Planned = { exposure: Exposure; usage: TokenUsage } & (
  | { reply: ModelReply }
  | { refused: string }
);

const ERROR_CHARS = 1000;

/** One commit in the making: the events that the tree took, and all that follows from them. */
export class Transaction {
  readonly services: Services;
  readonly state: SessionState;
  readonly tree: Tree;
  readonly view: SessionView;
  /** Whether the commit is made as the lease's holder. Only then can it lead to effects. */
  readonly holdsLease: boolean;

  readonly entries: JournalRecord[] = [];
  readonly spendings: Spending[] = [];
  /** The calls whose line in the receipt may have changed. */
  readonly touchedCalls = new Set<CallView>();
  /** The agent's stored settings, if a verdict rests on them. */
  settings: string | undefined;
  isProfileChanged: boolean;

  // Handed from one step to the next. Both are always in one commit, so none of this is stored.
  planned: Planned | undefined;
  answer: { text: string; object?: Json } | undefined;
  readonly results = new Map<string, CallResult>();
  /** What each allowed call will reserve, if the loop dispatches it. */
  readonly charges = new Map<string, Spending>();

  readonly #at: number;
  readonly #steps = new Map<string, string[]>();

  constructor(services: Services, state: SessionState, holdsLease: boolean) {
    this.services = services;
    this.state = state;
    this.tree = state.tree;
    this.view = state.view;
    this.holdsLease = holdsLease;
    this.isProfileChanged = state.version === 0;
    this.#at = services.env.now();
  }

  get agent(): CompiledAgent {
    return agentNamed(this.services, this.state.key.agent);
  }

  get loop(): LoopActor {
    return this.tree.loop ?? missing('loop');
  }

  /** The active run. */
  get run(): RunView {
    return this.view.runs.get(this.tree.runId ?? '') ?? missing('active run');
  }

  get isDirty(): boolean {
    return this.entries.length > 0 || this.#steps.size > 0;
  }

  now(): number {
    return this.services.env.now();
  }

  call(id: string): CallView {
    return this.view.calls.get(id) ?? missing(`call ${id}`);
  }

  write(entry: Entry, runId = this.tree.runId ?? ''): void {
    const record = { id: this.state.version + this.entries.length + 1, at: this.#at, runId, entry };
    // Before and after, since an entry may take its call out of the view, or bring it in.
    this.#touchCallsOf(entry);
    this.view.apply(record);
    this.#touchCallsOf(entry);
    this.entries.push(record);
  }

  /** Sends an event that the tree may rightly refuse, such as a late result. */
  trySend<Target extends AnyActorRef>(
    target: Target,
    event: EventFor<Target> & { type: string },
    runId?: string,
  ): boolean {
    const activeBefore = this.tree.runId;
    const step = this.tree.send(target, event);
    if (step === undefined) return false;
    const owner = runId ?? activeBefore ?? this.tree.runId ?? '';
    const steps = this.#steps.get(owner) ?? [];
    steps.push(step);
    this.#steps.set(owner, steps);
    return true;
  }

  /** An event that the tree cannot take is a conflict, and is never ignored. */
  send<Target extends AnyActorRef>(
    target: Target,
    event: EventFor<Target> & { type: string },
    runId?: string,
  ): void {
    if (this.trySend(target, event, runId)) return;
    throw new DetentError('conflict', `"${event.type}" is not possible in the state ${stateOf(target)}.`);
  }

  /** Ends the run as Terminal. The message is kept in the snapshot, so it is bounded. */
  fail(code: string, message: string): void {
    this.send(this.loop, { type: 'fail', error: { code, message: clip(message, ERROR_CHARS) } });
  }

  /** Reserves, or with a `sign` of -1 releases. The store checks the sum for each day against the caps. */
  spend({ day, amounts, caps }: Spending, sign: 1 | -1): void {
    let total = this.spendings.find((spending) => spending.day === day);
    if (!total) this.spendings.push((total = { day, amounts: {} }));
    total.amounts = sum(total.amounts, amounts, sign);
    // Only those that it draws on, since a late result in the same commit may rightly pass another.
    const drawnOn = Object.entries(caps ?? {}).filter(([counter]) => counter in amounts);
    total.caps = { ...total.caps, ...Object.fromEntries(drawnOn) };
  }

  /** The use of a day's budget, once this commit is stored. */
  spentAfter(day: string, stored: Counters): Counters {
    return sum(stored, this.spendings.find((spending) => spending.day === day)?.amounts ?? {}, 1);
  }

  /** Ends the tx with its trace. Every commit has an entry, since its version is its last entry's id. */
  seal(): [JournalRecord, ...JournalRecord[]] {
    for (const [runId, steps] of this.#steps) this.write({ type: 'moved', steps }, runId);
    if (this.entries.length === 0) this.write({ type: 'moved', steps: [] });
    return this.entries as [JournalRecord, ...JournalRecord[]];
  }

  #touchCallsOf(entry: Entry): void {
    if (entry.type === 'replied') for (const id of entry.actions) this.#touch(id);
    else this.#touch(callIdOf(entry));
  }

  #touch(callId: string | undefined): void {
    if (callId === undefined) return;
    const call = this.view.calls.get(callId) ?? this.view.unheard.get(callId);
    if (call?.line !== undefined) this.touchedCalls.add(call);
  }
}

function sum(base: Counters, more: Counters, sign: 1 | -1): Counters {
  const total = { ...base };
  for (const [counter, amount] of Object.entries(more)) {
    total[counter] = (total[counter] ?? 0) + sign * amount;
  }
  return total;
}

function missing(what: string): never {
  throw new Error(`The session has no ${what}, though its state needs one.`);
}
