import type { Request, Run } from 'detent';
import { hasEnded } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { requestCard } from './cards.ts';
import { commandLine } from './command-line.ts';
import type { Transcript } from './transcript.ts';
import { brief, cyan, yellow } from './text.ts';

/** Where the run stands: how it ended, or what it waits for and the commands that move it on. */
export function report(run: Run, transcript: Transcript, flags: Flags, shown = new Set<string>()): void {
  const { screen } = transcript;
  if (hasEnded(run)) return transcript.conclude(run);
  if (run.status === 'running') transcript.showUnfinished();
  for (const request of run.requests) {
    if (!shown.has(request.id)) screen.block(requestCard(request));
    screen.block(replyCommands(run, request, flags).map((command) => `  ${cyan(command)}`));
  }
  screen.block([yellow(standing(run))]);
}

export function replyCommands(run: Run, request: Request, flags: Flags): string[] {
  const ids = run.requests.length > 1 ? [run.id, request.id] : [run.id];
  if (request.type === 'approval')
    return ['approve', 'reject'].map((verb) => commandLine(flags, verb, ...ids));
  return ['applied', 'not_applied'].map((outcome) =>
    commandLine(flags, 'resolve', ...ids, '--outcome', outcome),
  );
}

function standing({ id, status, blockedOn }: Run): string {
  const state = `Run ${brief(id)} is ${status}`;
  if (status === 'waiting') return `${state}. It is stored: reply as above, now or later.`;
  if (status === 'paused') return `${state}. Resume it in the console, or over HTTP.`;
  if (!blockedOn) return `${state}. It is stored, and goes on with any worker that has its agent.`;
  const { reason, detail, until } = blockedOn;
  return brief(`${state}, blocked on: ${reason}${until ? ` until ${until}` : ''}. ${detail ?? ''}`, 400);
}
