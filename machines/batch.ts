// The calls of one reply: which of them start, wait or end on Policy's verdicts.
import type { Ask, CallEvent, CallInput, CallOutcome, Dispatch } from './tool-call-types.ts';

/** A call of the model's latest reply that has not ended. The loop keeps them in the model's order. */
export interface OpenCall {
  id: string;
  /** The id of its actor. */
  slot: string;
  readOnly: boolean;
  retrieval?: boolean;
  delegates?: boolean;
  started?: boolean;
  /** It is suspended, or its child run waits. */
  isWaiting?: boolean;
}

/** What Policy says of one call. `hold` means that its request still waits for a person. */
export type Verdict = { id: string } & (
  | { decision: 'allow'; dispatch: Dispatch }
  | ({ decision: 'ask' } & Ask)
  | { decision: 'hold' | 'deny' | 'block' | 'supersede' | 'reject' }
);

/** What the journal holds of one write of the latest reply, whether or not it has ended. */
export interface Write {
  id: string;
  outcome?: CallOutcome | 'invalid';
  /** It was put to a person. */
  asked: boolean;
  /** A person changed its arguments. */
  edited: boolean;
}

/** Policy's verdicts on the open calls, and every write of their reply, in the model's order. */
export interface Judgement {
  verdicts: Verdict[];
  writes: Write[];
}

/** An event for one call's actor. */
export interface Order {
  slot: string;
  event: CallEvent;
}

const REFUSALS = { deny: 'denied', block: 'blocked', supersede: 'superseded', reject: 'rejected' } as const;

/** By position, not by call id: an actor's name is in its events' types, which XState caches for good. */
export function slotAt(position: number): string {
  return `call.${position}`;
}

export function openCalls(calls: readonly CallInput[]): OpenCall[] {
  return calls.map(({ id, readOnly, retrieval, delegates }, position) => ({
    id,
    slot: slotAt(position),
    readOnly,
    retrieval,
    delegates,
  }));
}

export function isRefusal({ decision }: Verdict): boolean {
  return decision in REFUSALS;
}

/** What a verdict tells its call. */
export function eventFor(verdict: Verdict): CallEvent | undefined {
  if (verdict.decision === 'hold') return undefined;
  if (verdict.decision === 'allow') return { type: 'dispatch', dispatch: verdict.dispatch };
  if (verdict.decision !== 'ask') return { type: 'refuse', outcome: REFUSALS[verdict.decision] };
  const { id: _id, decision: _decision, ...ask } = verdict;
  return { type: 'ask', ...ask };
}

/**
 * The model wrote each write of a reply expecting those before it to succeed as written. Once one has not,
 * the later ones are stale: an email may announce a refund that was rejected. A write that was put to a
 * person is theirs to decide. Maps the id of each stale write to that of the write that went otherwise.
 */
export function staleWrites({ verdicts, writes }: Judgement): Map<string, string> {
  const refused = new Set(verdicts.filter(isRefusal).map(({ id }) => id));
  const stale = new Map<string, string>();
  let cause: string | undefined;
  for (const { id, outcome, asked, edited } of writes) {
    if (cause && !outcome && !asked && !refused.has(id)) stale.set(id, cause);
    const hasFailed = outcome ? outcome !== 'succeeded' && outcome !== 'simulated' : refused.has(id);
    if (hasFailed || edited) cause ??= id;
  }
  return stale;
}

/** Raises every approval at once, and ends the refused and stale calls. A deny cancels all calls after it. */
export function ordersFor(calls: readonly OpenCall[], judgement: Judgement): Order[] {
  const { verdicts } = judgement;
  const stale = staleWrites(judgement);
  const orders: Order[] = [];
  let denied: string | undefined;
  for (const { id, slot } of calls) {
    const verdict = verdicts.find((candidate) => candidate.id === id);
    const cause = stale.get(id);
    if (denied) {
      orders.push({ slot, event: { type: 'refuse', outcome: 'cancelled', cause: denied } });
    } else if (cause) {
      orders.push({ slot, event: { type: 'refuse', outcome: 'cancelled', cause } });
    } else if (verdict && verdict.decision !== 'allow') {
      const event = eventFor(verdict);
      if (event) orders.push({ slot, event });
      if (verdict.decision === 'deny') denied = id;
    }
  }
  return orders;
}

/** Starts the first call if Policy allows it. Neighbouring reads start together, and so do neighbouring children. */
export function dispatchesFor(calls: readonly OpenCall[], verdicts: readonly Verdict[]): Order[] {
  const orders: Order[] = [];
  for (const { id, slot, readOnly, delegates } of calls) {
    const verdict = verdicts.find((candidate) => candidate.id === id);
    if (
      verdict?.decision !== 'allow' ||
      (orders.length > 0 && (!readOnly || delegates !== calls[0]?.delegates))
    )
      break;
    orders.push({ slot, event: { type: 'dispatch', dispatch: verdict.dispatch } });
    if (!readOnly) break;
  }
  return orders;
}

/** Starts the first call with no verdict, as a search does. */
export function dispatchFirst([first]: readonly OpenCall[], dispatch: Dispatch): Order[] {
  return first ? [{ slot: first.slot, event: { type: 'dispatch', dispatch } }] : [];
}

export function withStarted(calls: readonly OpenCall[], orders: readonly Order[]): OpenCall[] {
  return calls.map((call) =>
    orders.some(({ slot }) => slot === call.slot) ? { ...call, started: true } : call,
  );
}

/** Why the answer must be guarded, if Policy refused a call in a way that the Planner cannot mend. */
export function stopAfter(verdicts: readonly Verdict[]): 'policy_denied' | 'budget_exhausted' | undefined {
  const stop = verdicts.find(({ decision }) => decision === 'deny' || decision === 'block');
  return stop && (stop.decision === 'deny' ? 'policy_denied' : 'budget_exhausted');
}
