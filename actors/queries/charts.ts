import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { agentLoop } from '../../machines/agent-loop.ts';
import { approval } from '../../machines/approval.ts';
import { fiber } from '../../machines/fiber.ts';
import { retry } from '../../machines/retry.ts';
import { session } from '../../machines/session.ts';
import { toolCall } from '../../machines/tool-call.ts';
import type { Chart, ChartState, ChartTransition, MachineName } from '../api/diagnostics.ts';

const MACHINES: Record<MachineName, AnyStateMachine> = {
  session,
  agentLoop,
  toolCall,
  approval,
  retry,
  fiber,
};

function idOf(node: AnyStateNode): string {
  return node.path.join('.');
}

function childrenOf(node: AnyStateNode): AnyStateNode[] {
  return Object.values(node.states);
}

function toState(node: AnyStateNode): ChartState {
  return {
    id: idOf(node),
    key: node.key,
    final: node.type === 'final',
    initial: node.type === 'compound' ? node.initial.target[0]?.key : undefined,
    invokes: node.invoke.flatMap(({ src }) => (typeof src === 'string' ? src : [])),
    states: childrenOf(node).map(toState),
  };
}

/** `xstate.done.actor.retry` reads better as `retry done`. */
function labelOf(eventType: string): string {
  return eventType.replace(/^xstate\.done\.actor\.(\w+).*/, '$1 done');
}

function toTransition({ source, target, eventType, guard }: AnyTransitionDefinition): ChartTransition {
  return {
    source: idOf(source),
    target: target?.[0] && idOf(target[0]),
    event: labelOf(eventType),
    guard: typeof guard === 'string' ? guard : undefined,
  };
}

function transitionsOf(node: AnyStateNode): ChartTransition[] {
  const own = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  return [...own.map(toTransition), ...childrenOf(node).flatMap(transitionsOf)];
}

/** The machines that drive the runtime, as plain data for drawing. */
export function charts(): Chart[] {
  return Object.entries(MACHINES).map(([name, machine]) => ({
    name: name as MachineName,
    root: toState(machine.root),
    transitions: transitionsOf(machine.root),
    definition: JSON.stringify(machine.config, (_key, value: unknown) =>
      typeof value === 'function' ? { type: value.name } : value,
    ),
  }));
}
