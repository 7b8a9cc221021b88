// What the production machines define. Every total that the suites must reach is read from here.
import type {
  AnyStateMachine,
  AnyStateNode,
  AnyTransitionDefinition,
  InspectionEvent,
  StateValue,
} from 'xstate';
import { agentLoop } from '../../machines/agent-loop.ts';
import { approval } from '../../machines/approval.ts';
import { delivery } from '../../machines/delivery.ts';
import { fiber } from '../../machines/fiber.ts';
import { limiter } from '../../machines/limiter.ts';
import { retry } from '../../machines/retry.ts';
import { session } from '../../machines/session.ts';
import { toolCall } from '../../machines/tool-call.ts';
import { workflow } from '../../machines/workflow.ts';

/** The tree of an agent's session. */
export const AGENT_MACHINES: AnyStateMachine[] = [session, agentLoop, toolCall, approval, retry];
export const STORED_MACHINES: AnyStateMachine[] = [...AGENT_MACHINES, workflow];
export const MACHINES: AnyStateMachine[] = [...STORED_MACHINES, fiber, delivery, limiter];

/** The node and all below it. */
export function nodesOf(node: AnyStateNode): AnyStateNode[] {
  return [node, ...Object.values<AnyStateNode>(node.states).flatMap(nodesOf)];
}

function choicesOf(node: AnyStateNode): AnyTransitionDefinition[][] {
  return [...node.transitions.values(), node.always ?? []];
}

/** Each guarded branch and each eventless transition counts as one. */
export function transitionsOf(machine: AnyStateMachine): AnyTransitionDefinition[] {
  return nodesOf(machine.root).flatMap(choicesOf).flat();
}

/** Such as `retry.firstAttempt: fail, branch 2 → retry.failed`. */
export function nameOf(transition: AnyTransitionDefinition): string {
  const { source, eventType, target } = transition;
  const branches = choicesOf(source).find((choice) => choice.includes(transition)) ?? [];
  const branch = branches.length > 1 ? `, branch ${branches.indexOf(transition) + 1}` : '';
  return `${source.id}: ${eventType || 'always'}${branch}${target?.[0] ? ` → ${target[0].id}` : ''}`;
}

/** Such as `planner.asking`. */
export function pathOf(value: StateValue): string {
  if (typeof value === 'string') return value;
  return Object.entries(value)
    .map(([key, child = '']) => `${key}.${pathOf(child)}`)
    .join();
}

/** An inspector that collects every transition that XState takes. */
export function recordingInto(taken: Set<AnyTransitionDefinition>): (event: InspectionEvent) => void {
  return (event) => {
    if (event.type === '@xstate.microstep')
      for (const transition of event._transitions) taken.add(transition);
  };
}

export function missedBy(taken: ReadonlySet<AnyTransitionDefinition>, machines: AnyStateMachine[]): string[] {
  return machines
    .flatMap(transitionsOf)
    .filter((transition) => !taken.has(transition))
    .map(nameOf);
}
