import { listOpen } from '../../guardrails/goals.ts';
import type { Goal } from '../../guardrails/types.ts';
import type { ControlName } from './controls.ts';

/** Everything that can hold back an answer or a question. */
export interface Objections {
  kind: 'answer' | 'question';
  /** Why it fails Evaluate, if it does. */
  flaw: string | undefined;
  /** The ReflectGate is armed. */
  mustReflect: boolean;
  goals: readonly Goal[];
  /** A steer arrived while the model wrote it. */
  isStale: boolean;
}

export const NOT_DELIVERED = 'That was not delivered.';
export const NOT_REFLECTED = 'You have changed something and not reflected on the result.';

/** Names every objection at once, so that the model's next reply can meet them all. */
export function explainObjections(
  { kind, flaw, mustReflect, goals, isStale }: Objections,
  nameOf: (control: ControlName) => string,
): string {
  // A question may leave goals open.
  const open = kind === 'answer' && listOpen(goals);
  const then = kind === 'question' ? `then ${nameOf('ask_user')}` : 'with your reply in its answer';
  const objections = [
    flaw,
    mustReflect && `${NOT_REFLECTED} Call ${nameOf('reflect')}, ${then}.`,
    open && `These goals are open. Finish them, then close them with ${nameOf('plan')}:\n${open}`,
    isStale && 'Read what follows, then give your whole reply.',
  ].filter(Boolean);
  const together = objections.length > 1 ? ' One reply can meet all of these.\n' : ' ';
  return NOT_DELIVERED + together + objections.join('\n');
}
