// A run's events, folded into what its screen shows.
import type { DeltaEvent, RunEvent, StoredEvent } from '../../../actors/api/events.ts';

export type EventOf<Type extends StoredEvent['type']> = Extract<StoredEvent, { type: Type }>;

/** The events of one call, as one entry. */
export interface Call {
  type: 'call';
  id: number;
  at: string;
  callId: string;
  tool: string;
  decided?: EventOf<'call.decided'>;
  opened?: EventOf<'request.opened'>;
  /** Who has approved the open request, short of its quorum. */
  approvers?: string[];
  closings: (EventOf<'request.closed'> & { approvers?: string[] })[];
  started?: EventOf<'call.started'>;
  /** The latest report of the attempt that is running. */
  progress?: EventOf<'call.progress'>;
  suspended?: EventOf<'call.suspended'>;
  /** The last news of the child run that it started. */
  child?: EventOf<'child.changed'>;
  ended?: EventOf<'call.ended'>;
}

export type Entry = StoredEvent | Call;

/** Text on its way from the model. `end` is the offset that the next piece should have. */
interface Draft {
  text: string;
  end: number;
}

export interface Journal {
  events: StoredEvent[];
  drafts: Partial<Record<DeltaEvent['type'], Draft>>;
}

export const EMPTY_JOURNAL: Journal = { events: [], drafts: {} };

export function withEvents(journal: Journal, arrived: RunEvent[]): Journal {
  let { drafts } = journal;
  const stored: StoredEvent[] = [];
  for (const event of arrived) {
    if (event.id === undefined) {
      drafts = { ...drafts, [event.type]: withDelta(drafts[event.type], event) };
      continue;
    }
    stored.push(event);
    // The reply is over. Either a message now holds its text, or that text was never an answer.
    if (event.type !== 'message' || event.role !== 'user') drafts = {};
  }
  return { events: stored.length > 0 ? [...journal.events, ...stored] : journal.events, drafts };
}

function withDelta(draft: Draft | undefined, { text, offset }: DeltaEvent): Draft {
  const end = offset + text.length;
  if (offset === 0) return { text, end };
  if (offset === draft?.end) return { text: draft.text + text, end };
  const beforeGap = draft && draft.end < offset ? `${draft.text} ` : '';
  return { text: `${beforeGap}… ${text}`, end };
}

export function entriesOf(events: StoredEvent[]): Entry[] {
  const entries: Entry[] = [];
  const calls = new Map<string, Call>();

  function callOf({ id, at }: StoredEvent, { callId, tool }: Pick<Call, 'callId' | 'tool'>): Call {
    const known = calls.get(callId);
    if (known) return known;
    const call: Call = { type: 'call', id, at, callId, tool, closings: [] };
    calls.set(callId, call);
    entries.push(call);
    return call;
  }

  for (const event of events) {
    if (event.type === 'call.decided') callOf(event, event).decided = event;
    else if (event.type === 'call.started')
      Object.assign(callOf(event, event), { started: event, progress: undefined });
    else if (event.type === 'call.progress') callOf(event, event).progress = event;
    else if (event.type === 'call.suspended') callOf(event, event).suspended = event;
    else if (event.type === 'child.changed') callOf(event, { ...event, tool: '' }).child = event;
    else if (event.type === 'call.ended') callOf(event, event).ended = event;
    else if (event.type === 'request.opened') callOf(event, event.request).opened = event;
    else if (event.type === 'request.approved' && event.request.type === 'approval') {
      callOf(event, event.request).approvers = event.request.approvals?.map(({ by }) => by);
    } else if (event.type === 'request.closed') {
      const call = callOf(event, { ...event, tool: '' });
      call.closings.push({ ...event, approvers: call.approvers });
      call.approvers = undefined;
    } else entries.push(event);
  }
  return entries;
}

/** A call's latest arguments, which are a person's from the moment that they edit them. */
export function argumentsOf({ opened, closings, started, ended }: Call): {
  input?: unknown;
  effectiveInput?: unknown;
} {
  const { reply } = closings.find(({ requestId }) => requestId === opened?.requestId) ?? {};
  const edited = reply?.type === 'approve' ? reply.input : undefined;
  if (opened && edited === undefined) return opened.request;
  return { input: (ended ?? started)?.input ?? edited };
}
