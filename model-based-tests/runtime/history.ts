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
}

export type Sighting =
  | Played
  | ({ type: 'rule threw' } & Provisional)
  | { type: 'asked'; question: Question; prompt: LanguageModelV4Prompt }
  | { type: 'streamed' }
  | { type: 'executed'; callId: string; tool: ToolName; input: unknown }
  | { type: 'committed'; event: StoredEvent }
  | { type: 'died'; where?: string; heldLease: boolean }
  | { type: 'thawed' }
  | { type: 'outspent' }
  | { type: 'logged'; message: string }
  | { type: 'at rest'; runs: Run[]; budgetUsed: number; isWorking: boolean; applied: Set<string> };

function consequenceOf(event: StoredEvent): string | undefined {
  if (event.type === 'call.ended') return `${event.tool} is recorded as ${event.outcome}`;
  if (event.type === 'request.opened')
    return `a person is asked about ${event.request.tool} (${event.request.type})`;
  if (event.type !== 'run.ended') return undefined;
  return `the run ends as ${[event.status, event.outputKind, event.guardReason, event.error?.code].filter(Boolean).join(' / ')}`;
}

/** A line for each move and each crash, with what followed from it. */
export function retell(history: Sighting[]): string[] {
  const lines: string[] = [];
  const append = (what: string | undefined) => what && lines.push(`${lines.pop()}\n        → ${what}`);
  for (const sighting of history) {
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
