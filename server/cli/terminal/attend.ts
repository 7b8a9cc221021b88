import { DetentError, type Reply, type Run, type Runtime } from 'detent';
import type { TaskFlags } from '../flags.ts';
import { reasonOf } from '../misuse.ts';
import { onStopSignal } from '../signals.ts';
import { type Answer, ask, standBy } from './ask.ts';
import { requestCard } from './cards.ts';
import { Follower } from './follower.ts';
import { complain, isAttended, printJson } from './output.ts';
import { report } from './report.ts';
import { dim } from './text.ts';
import type { Transcript } from './transcript.ts';

/**
 * Stays with a run: shows its work, puts its requests to the person at the terminal, and says where it stopped.
 * Ctrl-C cancels the run. SIGTERM leaves it in the store, for a worker.
 */
export async function attend(
  runtime: Runtime,
  runId: string,
  transcript: Transcript,
  flags: TaskFlags,
): Promise<Run> {
  const { screen } = transcript;
  const follower = new Follower(runtime, runId, (event) => flags.json || transcript.show(event));
  const leaving = new AbortController();
  const canAsk = !flags.json && isAttended();
  const shown = new Set<string>();
  /** The requests that now wait for others: this person has approved them, or may not. */
  const leftToOthers = new Set<string>();
  let reported: Run | undefined;
  const cancel = (): Promise<unknown> => runtime.cancel(runId).catch((error) => complain(reasonOf(error)));
  const stopListening = onStopSignal((signal) => void (signal === 'SIGINT' ? cancel() : leaving.abort()));

  async function converse(): Promise<Run> {
    for (;;) {
      if (!flags.json) screen.busy('Thinking');
      const run = await follower.toNextStop(
        leaving.signal,
        canAsk || flags.until !== 'ended' ? undefined : () => false,
      );
      if (run.status !== 'waiting' || !canAsk) return run;
      const [request] = run.requests;
      // Whoever sits at the prompt holds no role, so every choice would be refused.
      const needsRole = request?.type === 'approval' && request.needs?.roles !== undefined;
      const isMine = request && !needsRole && !leftToOthers.has(request.id);
      if (isMine) {
        if (!shown.has(request.id)) screen.block(requestCard(request, run));
        shown.add(request.id);
      } else {
        reported = run;
        await report(runtime, run, transcript, flags);
        screen.block([
          dim('This goes on when the wait is over. Ctrl-D leaves the run waiting, and Ctrl-C cancels it.'),
        ]);
      }
      screen.settle();
      const answer = await unlessOvertaken(
        (signal) => (isMine ? ask(request, { signal, canWait: true }) : standBy(signal)),
        (signal) => (request ? follower.closing(request, signal) : follower.moving(signal)),
        leaving.signal,
      );
      if (answer === 'later') return run;
      if (answer === 'cancel') await cancel();
      else if (answer && request) await reply(request.id, answer);
    }
  }

  async function reply(requestId: string, answer: Reply): Promise<void> {
    try {
      await runtime.respond(runId, requestId, answer);
      leftToOthers.add(requestId);
    } catch (error) {
      explainRefusal(error);
      if (error instanceof DetentError && error.code === 'forbidden') leftToOthers.add(requestId);
    }
  }

  try {
    const run = await converse().catch((error: unknown) => {
      if (!leaving.signal.aborted) throw error;
      return runtime.get(runId);
    });
    if (flags.json) printJson(run);
    else if (run !== reported) await report(runtime, run, transcript, flags, shown);
    return run;
  } finally {
    screen.settle();
    stopListening();
  }
}

/** Gives nothing if the run moves on first, as when someone answers in the console. */
async function unlessOvertaken(
  prompt: (signal: AbortSignal) => Promise<Answer>,
  movingOn: (signal: AbortSignal) => Promise<void>,
  leaving: AbortSignal,
): Promise<Answer | undefined> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, leaving]);
  const end = (): void => over.abort();
  movingOn(signal).then(end, () => {});
  const answer = await prompt(signal);
  const wasTakenAway = signal.aborted;
  end();
  return wasTakenAway ? undefined : answer;
}

/** A refused edit is asked for again, and a reply that came second gives way. */
export function explainRefusal(error: unknown): void {
  if (!(error instanceof DetentError) || error.code === 'store_unavailable') throw error;
  complain(error.message);
}
