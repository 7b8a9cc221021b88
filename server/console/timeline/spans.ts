// Where a run's time went: its journal and its trace, as spans.
import type { TraceStep } from '../../../actors/api/diagnostics.ts';
import type { StoredEvent } from '../../../actors/api/events.ts';
import { stateText } from '../../wording.ts';

export interface Span {
  kind: 'model' | 'call' | 'person' | 'state' | 'pause';
  name: string;
  start: number;
  /** Absent while it lasts. */
  end?: number;
  callId?: string;
  /** A call's arguments, which tell it from the tool's other calls. */
  input?: unknown;
  /** Of a model call: its place among the run's steps, by which its prompt is found. */
  step?: number;
  usage?: TraceStep['usage'];
}

/** The states of the agent loop in which the model works. */
const MODEL_WORK: Record<string, string> = {
  'planner.asking': 'Model',
  'planner.compacting': 'Compaction',
  'generate.explaining': 'Explanation',
};

/** In the order of their beginnings. */
export function spansOf(events: StoredEvent[], trace: TraceStep[]): Span[] {
  const spans: (Span & { order: number })[] = [];
  const open = new Map<string, Span>();

  function close(key: string, { at }: { at: string }): void {
    const span = open.get(key);
    if (span) span.end = Date.parse(at);
    open.delete(key);
  }
  function begin(key: string, mark: { id: number; at: string }, what: Omit<Span, 'start'>): void {
    close(key, mark);
    const span = { ...what, start: Date.parse(mark.at), order: mark.id };
    open.set(key, span);
    spans.push(span);
  }

  let replies = 0;
  for (const step of trace) {
    if (step.event === 'normalized') replies++;
    const asking = open.get('model');
    if (asking && step.usage) asking.usage = [...(asking.usage ?? []), ...step.usage];
    for (const { state = '' } of step.moves.filter(({ machine }) => machine === 'agentLoop')) {
      const name = MODEL_WORK[state];
      if (name)
        begin('model', step, { kind: 'model', name, step: name === 'Compaction' ? undefined : replies + 1 });
      else close('model', step);
    }
  }
  for (const event of events) {
    if (event.type === 'call.started' && !open.has(event.callId)) {
      begin(event.callId, event, {
        kind: 'call',
        name: event.tool,
        callId: event.callId,
        input: event.input,
      });
    } else if (event.type === 'request.opened') {
      const { type, tool, callId } = event.request;
      close(callId, event);
      const name = `${type === 'approval' ? 'Approval' : 'Outcome'} of ${tool}`;
      begin(event.requestId, event, { kind: 'person', name, callId });
    } else if (event.type === 'call.ended') close(event.callId, event);
    else if (event.type === 'request.closed') close(event.requestId, event);
    else if (event.type === 'state.changed' && open.get('state')?.name !== stateText(event.state)) {
      begin('state', event, { kind: 'state', name: stateText(event.state) });
    } else if (event.type === 'run.paused') begin('pause', event, { kind: 'pause', name: 'Paused' });
    else if (event.type === 'run.resumed') close('pause', event);
    else if (event.type === 'run.ended') for (const key of open.keys()) close(key, event);
  }
  return spans.sort((a, b) => a.order - b.order);
}
