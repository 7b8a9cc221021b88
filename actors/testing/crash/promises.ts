// What must hold after a crash, whatever the user's own check says.
import type { Run } from '../../api/shapes.ts';
import type { Entry, EntryOf } from '../../journal/entries.ts';
import { entriesOf, type Moment } from './history.ts';

/** `calm` is how the run ended with no crash. */
export function brokenPromise(history: Moment[], run: Run, calm?: Run): string | undefined {
  const logged = history.find((moment) => moment.type === 'error');
  if (logged?.type === 'error') return `The runtime logged an error: ${logged.message}`;
  const at = history.findIndex(({ type }) => type === 'crash');
  const crash = history[at];
  if (crash?.type !== 'crash' || !calm) return undefined;

  const [before, after] = [entriesOf(history.slice(0, at)), entriesOf(history.slice(at))];
  const lie = crash.lost
    ? deniedWrite(crash.lost, after)
    : inventedWrite(entriesOf(history.slice(at - 1, at)), after);
  if (lie) return lie;

  const isInDoubt = ofType('call.started', before).some(
    ({ callId }) => !endOf(callId, before) && endOf(callId, after)?.outcome !== 'succeeded',
  );
  if (isInDoubt || endingOf(run) === endingOf(calm)) return undefined;
  return `The run is ${endingOf(run)}. With no crash it is ${endingOf(calm)}.`;
}

/** The lost commit shows that the tool had succeeded. */
function deniedWrite(lost: Entry[], after: Entry[]): string | undefined {
  const denied = ofType('call.ended', lost).find(({ callId, outcome }) => {
    const end = reconciledEndOf(callId, after);
    return outcome === 'succeeded' && end?.outcome === 'failed';
  });
  return denied && `The reconcile of ${denied.tool} said not_applied, of a call that had been applied.`;
}

/** The process died on storing the intent, so the tool was never called. */
function inventedWrite(lastStored: Entry[], after: Entry[]): string | undefined {
  const invented = ofType('call.started', lastStored).find(
    ({ callId }) => reconciledEndOf(callId, after)?.outcome === 'succeeded',
  );
  return invented && `The reconcile of ${invented.tool} said applied, of a call that had never begun.`;
}

/** A write that ends with no result of its own, and no reply from a person, was settled by `reconcile`. */
function reconciledEndOf(callId: string, entries: Entry[]): EntryOf<'call.ended'> | undefined {
  const end = endOf(callId, entries);
  const isResolved = ofType('request.closed', entries).some(
    (closed) => closed.callId === callId && closed.resolution === 'resolved',
  );
  return end?.own?.awaitsLateResult && !end.mayHaveApplied && !isResolved ? end : undefined;
}

function endOf(callId: string, entries: Entry[]): EntryOf<'call.ended'> | undefined {
  return ofType('call.ended', entries).find((end) => end.callId === callId);
}

function ofType<Type extends Entry['type']>(type: Type, entries: Entry[]): EntryOf<Type>[] {
  return entries.filter((entry): entry is EntryOf<Type> => entry.type === type);
}

function endingOf({ status, state, guardReason, error }: Run): string {
  const why = guardReason ?? error?.code;
  return `${status}${why ? ` (${why})` : ''}${state ? ` in state ${JSON.stringify(state)}` : ''}`;
}
