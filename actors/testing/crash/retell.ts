import { clip } from '../../../guardrails/wording.ts';
import type { Entry } from '../../journal/entries.ts';
import { leavesOf } from '../../kernel/tree.ts';
import { brief, duration } from '../story.ts';
import type { Moment } from './history.ts';

/** On each side of the crash. */
const MAX_LINES = 15;

export function retell(history: Moment[]): string[] {
  const crashAt = Math.max(
    0,
    history.findIndex(({ type }) => type === 'crash'),
  );
  const [before, after] = [
    history.slice(0, crashAt).flatMap(linesOf),
    history.slice(crashAt).flatMap(linesOf),
  ];
  if (before.length > MAX_LINES) before.splice(0, before.length - MAX_LINES, '(Earlier steps are left out.)');
  if (after.length > 2 * MAX_LINES)
    after.splice(MAX_LINES, after.length - 2 * MAX_LINES, '(Steps are left out.)');
  return [...before, ...after];
}

function linesOf(moment: Moment): string[] {
  switch (moment.type) {
    case 'commit':
      return moment.entries.flatMap((entry) => sentenceOf(entry, moment.child) ?? []);
    case 'crash': {
      if (!moment.lost) return ['CRASH, right after that is stored. Another process takes over.'];
      const unstored = moment.lost.flatMap((entry) => sentenceOf(entry, moment.child) ?? []);
      const hasStepped = moment.lost.some(({ type }) => type === 'state.changed');
      const actions = hasStepped ? ', though the actions of those states have run' : '';
      return [
        ...unstored.map((line) => `${line} (not stored)`),
        `CRASH, and the commit is lost${actions}. Another process takes over.`,
      ];
    }
    case 'time':
      return [`The clock moves on by ${duration(moment.ms)}.`];
    case 'refused':
    case 'error':
      return [moment.message];
  }
}

function sentenceOf(entry: Entry, child: string | undefined): string | undefined {
  switch (entry.type) {
    case 'run.started':
      return `A run of ${entry.agent} starts.`;
    case 'state.changed':
      return `The machine is in ${leavesOf(entry.state).join(', ')}.`;
    case 'event.received':
      return `The event ${brief(entry.event)} arrives.`;
    case 'request.opened':
      return entry.request.type === 'approval'
        ? `${entry.request.tool} waits for approval.`
        : `Nobody knows whether ${entry.request.tool} was applied, so a person is asked.`;
    case 'request.closed':
      return `The request is ${entry.resolution}.`;
    case 'call.started':
      return entry.attempt > 1
        ? `${entry.tool} is called again, since it is declared idempotent or read-only.`
        : `${entry.tool} is to be called with ${brief(entry.input)}.`;
    case 'call.suspended':
      return `${entry.tool} waits for its result.`;
    case 'call.ended':
      return `${entry.tool} ends as ${entry.outcome}. ${clip(entry.error ?? entry.summary, 120)}`;
    case 'run.ended':
      return `The run${child ? ` of ${child}` : ''} ends as ${entry.status}.${entry.error ? ` ${entry.error.message}` : ''}`;
    default:
      return undefined;
  }
}
