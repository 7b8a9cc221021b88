import type { Request, Run, Runtime } from 'detent';
import { blockerText, eventText } from '../../wording.ts';
import { hasEnded } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { type SuspendedCall, suspendedCalls, unfinishedMembers } from '../suspended-calls.ts';
import { requestCard } from './cards.ts';
import { commandLine } from './command-line.ts';
import type { Transcript } from './transcript.ts';
import { bold, brief, cyan, dim, wrap, yellow } from './text.ts';

/** Where the run stands: how it ended, or what it waits for and the commands that move it on. */
export async function report(
  runtime: Runtime,
  run: Run,
  transcript: Transcript,
  flags: Flags,
  shown = new Set<string>(),
): Promise<void> {
  const { screen } = transcript;
  if (hasEnded(run)) return transcript.conclude(run);
  if (run.status === 'running') transcript.showUnfinished();
  const members = await unfinishedMembers(runtime, run);
  for (const member of members) {
    const lines = await workflowLines(runtime, member, flags);
    if (lines.length > 0) screen.block(lines);
  }
  for (const call of await suspendedCalls(runtime, members)) {
    const { tool, note, until } = call;
    screen.block([
      `${yellow('◌')} ${bold(brief(tool, 64))} waits for its result until ${until}${note ? dim(` · ${brief(note)}`) : ''}`,
      `  ${cyan(finishCommand(call, flags))}`,
    ]);
  }
  for (const request of run.requests) {
    if (!shown.has(request.id)) screen.block(requestCard(request, run));
    screen.block(replyCommands(run, request, flags).map((command) => `  ${cyan(command)}`));
  }
  screen.block(wrap(standing(run), 0).map(yellow));
}

/** A workflow's timers, and the commands that send the events that it waits for. */
async function workflowLines(
  runtime: Runtime,
  { id, state, blockedOn }: Run,
  flags: Flags,
): Promise<string[]> {
  if (state === undefined) return [];
  let timers: string[] = [];
  for await (const event of runtime.events(id, { follow: false })) {
    if (event.type !== 'state.changed') continue;
    timers = event.timers.map(
      (timer) => `${yellow('◷')} ${brief(eventText(timer.event))} ${dim(`· ${timer.until}`)}`,
    );
  }
  const awaited = (blockedOn?.reason === 'event' && blockedOn.detail?.split(', ')) || [];
  return [...timers, ...awaited.map((type) => `  ${cyan(commandLine(flags, 'send', id, type))}`)];
}

export function finishCommand({ runId, callId }: SuspendedCall, flags: Flags): string {
  return commandLine(flags, 'finish', runId, callId, '--output', '<json>');
}

export function replyCommands(run: Run, request: Request, flags: Flags): string[] {
  const ids = run.requests.length > 1 ? [run.id, request.id] : [run.id];
  if (request.type === 'approval') {
    const roles = request.needs?.roles ? ['--roles', '<role>'] : [];
    return ['approve', 'reject'].map((verb) => commandLine(flags, verb, ...ids, ...roles));
  }
  return ['applied', 'not_applied'].map((outcome) =>
    commandLine(flags, 'resolve', ...ids, '--outcome', outcome),
  );
}

function standing({ id, status, requests, blockedOn }: Run): string {
  const state = `Run ${brief(id)} is ${status}`;
  if (requests.length > 0 && status === 'waiting' && blockedOn?.reason !== 'incompatible') {
    return `${state}. It is stored: reply as above, now or later.`;
  }
  if (blockedOn)
    return brief(
      `Run ${id} is ${status === 'waiting' ? status : `${status}, and waits`} for ${blockerText(blockedOn)}.`,
      600,
    );
  if (status === 'paused') return `${state}. Resume it in the console, or over HTTP.`;
  return `${state}. It is stored, and goes on with any worker that has its agent.`;
}
