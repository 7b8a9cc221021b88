import type { Run, RunEvent, Runtime } from 'detent';
import { familyOf, membersOf } from '../family.ts';
import { hasEnded } from './exit.ts';

export type SuspendedCall = Extract<RunEvent, { type: 'call.suspended' }>;

/** Of a run and its descendants, those that have not ended. */
export async function unfinishedMembers(runtime: Runtime, run: Run): Promise<Run[]> {
  return membersOf(await familyOf(runtime, run)).filter((member) => !hasEnded(member));
}

/** The calls of these runs that wait for a result. */
export async function suspendedCalls(runtime: Runtime, runs: Run[]): Promise<SuspendedCall[]> {
  const calls = new Map<string, SuspendedCall>();
  for (const { id } of runs) {
    for await (const event of runtime.events(id, { follow: false })) {
      if (event.type === 'call.suspended') calls.set(event.callId, event);
      if (event.type === 'call.ended') calls.delete(event.callId);
      // Its time has passed, and a person is asked.
      if (event.type === 'request.opened') calls.delete(event.request.callId);
    }
  }
  return [...calls.values()];
}
