import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { isScripted, useViewer } from '../viewer.ts';
import { sentenceCase } from './format.ts';

const TONES = {
  good: ['completed', 'succeeded', 'covered', 'answered', 'ACTIVE'],
  busy: ['running', 'LOADING', 'UNLOADING'],
  attention: ['waiting', 'unknown', 'guarded', 'question', 'may_have_applied', 'dropped', 'PENDING'],
  bad: ['failed', 'timed_out', 'invalid', 'denied', 'blocked', 'FAILED'],
  shadow: ['simulated'],
};

/** Any status, outcome or state. They are open sets, so one that is not listed is simply grey. */
export function Status({ of }: { of: string }): JSX.Element {
  const [tone] = Object.entries(TONES).find(([, members]) => members.includes(of)) ?? ['neutral'];
  return <span class={`status ${tone}`}>{sentenceCase(of)}</span>;
}

/** A guarded answer or a question completes a run too, and must not look like a task that is done. */
export function RunStatus({ run: { status, outputKind } }: { run: Run }): JSX.Element {
  return (
    <Status of={status === 'completed' && outputKind && outputKind !== 'answer' ? outputKind : status} />
  );
}

export function TierTag({ tier }: { tier: Run['receipt'][number]['tier'] }): JSX.Element {
  return <span class={`tag tier-${tier}`}>{tier} tier</span>;
}

export function AgentName({ name, isChild }: { name: string; isChild?: boolean }): JSX.Element {
  const { agents, workflows } = useViewer();
  const agent = agents.find((known) => known.name === name);
  return (
    <span class="agent-name" title={agent?.model}>
      {name}
      {workflows.some((known) => known.name === name) && <span class="tag">workflow</span>}
      {isChild && <span class="tag">child</span>}
      {agent && isScripted(agent) && <span class="tag">scripted</span>}
    </span>
  );
}
