import { DetentError, type Request, type Run, type Runtime } from 'detent';
import type { Flags } from '../flags.ts';
import { reasonOf } from '../misuse.ts';
import { onStopSignal } from '../signals.ts';
import { type Answer, ask } from './ask.ts';
import { requestCard } from './cards.ts';
import { Follower } from './follower.ts';
import { complain, isAttended, printJson } from './output.ts';
import { report } from './report.ts';
import type { Transcript } from './transcript.ts';

/**
 * Stays with a run: shows its work, puts its requests to the person at the terminal, and says where it stopped.
 * Ctrl-C cancels the run. SIGTERM leaves it in the store, for a worker.
 */
export async function attend(
  runtime: Runtime,
  runId: string,
  transcript: Transcript,
  flags: Flags,
): Promise<Run> {
  const { screen } = transcript;
  const follower = new Follower(runtime, runId, (event) => flags.json || transcript.show(event));
  const leaving = new AbortController();
  const shown = new Set<string>();
  const cancel = (): Promise<unknown> => runtime.cancel(runId).catch((error) => complain(reasonOf(error)));
  const stopListening = onStopSignal((signal) => void (signal === 'SIGINT' ? cancel() : leaving.abort()));

  async function converse(): Promise<Run> {
    for (;;) {
      if (!flags.json) screen.busy('Thinking');
      const run = await follower.toNextStop(leaving.signal);
      const [request] = run.requests;
      if (run.status !== 'waiting' || !request || flags.json || !isAttended()) return run;
      if (!shown.has(request.id)) screen.block(requestCard(request));
      shown.add(request.id);
      screen.settle();
      const answer = await askUnlessAnswered(request, follower, leaving.signal);
      if (answer === 'later') return run;
      if (answer === 'cancel') await cancel();
      else if (answer) await runtime.respond(runId, request.id, answer).catch(explainRefusal);
    }
  }

  try {
    const run = await converse().catch((error: unknown) => {
      if (!leaving.signal.aborted) throw error;
      return runtime.get(runId);
    });
    if (flags.json) printJson(run);
    else report(run, transcript, flags, shown);
    return run;
  } finally {
    screen.settle();
    stopListening();
  }
}

/** Gives nothing if someone else answers first, such as in the console. */
async function askUnlessAnswered(
  request: Request,
  follower: Follower,
  leaving: AbortSignal,
): Promise<Answer | undefined> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, leaving]);
  const end = (): void => over.abort();
  follower.closing(request.id, signal).then(end, () => {});
  const answer = await ask(request, { signal, canWait: true });
  const wasTakenAway = signal.aborted;
  end();
  return wasTakenAway ? undefined : answer;
}

/** A refused edit is asked for again, and a reply that came second gives way. */
export function explainRefusal(error: unknown): void {
  if (!(error instanceof DetentError) || error.code === 'store_unavailable') throw error;
  complain(error.message);
}
