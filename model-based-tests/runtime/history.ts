// All that could be seen of one replay from outside the runtime, in order.
import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import type { StoredEvent } from '../../actors/api/events.ts';
import type { Run } from '../../actors/api/shapes.ts';
import { type Move, sentenceOf, type ToolName } from '../tree/vocabulary.ts';

export type Question = 'plan' | 'explanation' | 'summary';

/** It counts only once a commit has followed it. A crash before that leaves it without effect. */
interface Provisional {
  hasLanded?: true;
}

export interface Played extends Provisional {
  type: 'move';
  move: Move;
  callId?: string;
  /** Of a steer. */
  text?: string;
  isAcknowledged?: true;
  /** The code that it was refused with. */
  refusal?: string;
}

export interface Rest {
  type: 'at rest';
  /** With the child, if there is one. */
  runs: Run[];
  /** The ids of the requests in the inbox. */
  inbox: string[];
  budgetUsed: number;
  /** Whether each of them has an effect in flight. */
  isWorking: { parent: boolean; child: boolean };
  applied: Set<string>;
  /** The calls whose result was lost in a crash, and has yet to be sent again. */
  unreported: Set<string>;
  /** The sessions whose lease the worker holds, and how many it has in memory. */
  leases: string[];
  inMemory: number;
  /** A write that the worker began has not returned, though its call may have ended. */
  isWriting: boolean;
}

export type Sighting = { inChild?: true } & (
  | Played
  | ({ type: 'rule threw' } & Provisional)
  | { type: 'asked'; question: Question; prompt: LanguageModelV4Prompt }
  | { type: 'streamed' }
  | { type: 'executed'; callId: string; tool: ToolName; input: unknown }
  | { type: 'notified'; callId: string }
  | { type: 'committed'; event: StoredEvent }
  | { type: 'died'; where?: string; leases: string[] }
  | { type: 'thawed' }
  | { type: 'outspent' }
  | { type: 'logged'; message: string }
  | Rest
);

function consequenceOf(event: StoredEvent): string | undefined {
  if (event.type === 'call.ended') return `${event.tool} is recorded as ${event.outcome}`;
  if (event.type === 'run.corrected') return `${event.tool} is corrected to ${event.outcome}`;
  if (event.type === 'request.opened')
    return `a person is asked about ${event.request.tool} (${event.request.type})`;
  if (event.type !== 'run.ended') return undefined;
  return `the run ends as ${[event.status, event.outputKind, event.guardReason, event.error?.code].filter(Boolean).join(' / ')}`;
}

/** A line for each move and each crash, with what followed from it. */
export function retell(history: Sighting[]): string[] {
  const lines: string[] = [];
  for (const sighting of history) {
    const append = (what: string | undefined) =>
      what && lines.push(`${lines.pop()}\n        → ${sighting.inChild ? 'in the child, ' : ''}${what}`);
    if (sighting.type === 'move') lines.push(sentenceOf(sighting.move));
    if (sighting.type === 'died' && sighting.where)
      lines.push(`CRASH ${sighting.where}; another worker takes over`);
    if (sighting.type === 'thawed') lines.push('the worker was only frozen, and wakes up');
    if (sighting.type === 'outspent') append('another worker spends the rest of the budget first');
    if (sighting.type === 'asked') append(`the model is asked for its ${sighting.question}`);
    if (sighting.type === 'executed') append(`${sighting.tool} executes`);
    if (sighting.type === 'committed') append(consequenceOf(sighting.event));
  }
  return lines;
}
