import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { agentLoop } from '../../machines/agent-loop.ts';
import { approval } from '../../machines/approval.ts';
import { fiber } from '../../machines/fiber.ts';
import { retry } from '../../machines/retry.ts';
import { session } from '../../machines/session.ts';
import { toolCall } from '../../machines/tool-call.ts';
import { workflow } from '../../machines/workflow.ts';
import type { Chart, ChartState, ChartTransition, MachineName } from '../api/diagnostics.ts';
import type { Caller } from '../runs/services.ts';
import { CompiledWorkflow } from '../workflow/compiled.ts';
import { transitionsOf } from '../workflow/engine/xstate.ts';

const MACHINES: Record<Exclude<MachineName, 'user'>, AnyStateMachine> = {
  session,
  agentLoop,
  workflow,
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

/** Gives an actor's name for its `src`. */
type NameOf = (src: string) => string;

function toState(node: AnyStateNode, nameOf: NameOf): ChartState {
  return {
    id: idOf(node),
    key: node.key,
    final: node.type === 'final',
    parallel: node.type === 'parallel' || undefined,
    history: node.type === 'history' ? node.history || 'shallow' : undefined,
    initial: node.type === 'compound' ? node.initial.target[0]?.key : undefined,
    invokes: node.invoke.flatMap(({ src }) => (typeof src === 'string' ? nameOf(src) : [])),
    states: childrenOf(node).map((child) => toState(child, nameOf)),
  };
}

/** `xstate.done.actor.retry` reads better as `retry done`. */
function labelOf({ source, eventType }: AnyTransitionDefinition, nameOf: NameOf): string {
  const [, ending, id] = /^xstate\.(done|error)\.actor\.(.*)/.exec(eventType) ?? [];
  const src = source.invoke.find((invoked) => invoked.id === id)?.src;
  if (id) return `${typeof src === 'string' ? nameOf(src) : id.replace(/\.\*$/, '')} ${ending}`;
  const delay = source.after.find((each) => each.eventType === eventType)?.delay;
  if (typeof delay === 'string' || typeof delay === 'number') return `after ${delay}`;
  return eventType.startsWith('xstate.done.state.') ? 'done' : eventType;
}

function toTransitions(node: AnyStateNode, nameOf: NameOf): ChartTransition[] {
  const own = transitionsOf(node).map((transition) => {
    const { source, target, guard } = transition;
    return {
      source: idOf(source),
      target: target?.[0] && idOf(target[0]),
      event: labelOf(transition, nameOf),
      guard: typeof guard === 'string' ? guard : typeof guard === 'object' ? guard.type : undefined,
    };
  });
  return [...own, ...childrenOf(node).flatMap((child) => toTransitions(child, nameOf))];
}

export function toChart(name: MachineName, machine: AnyStateMachine, nameOf: NameOf = (src) => src): Chart {
  return {
    name,
    root: toState(machine.root, nameOf),
    transitions: toTransitions(machine.root, nameOf),
    definition: JSON.stringify(machine.config, (key, value: unknown) => {
      // A user's context is data, and logic that is written inline has a chart of its own.
      if (name === 'user' && typeof value === 'object' && (key === 'context' || key === 'src'))
        return undefined;
      return typeof value === 'function' ? { type: value.name } : value;
    }),
  };
}

function chartsOfWorkflow({ name: workflow, engine }: CompiledWorkflow): Chart[] {
  const machines = [...engine.catalog.sources.values()].filter(({ kind }) => kind === 'machine');
  return machines.map(({ name, logic, children }) => ({
    ...toChart('user', logic as AnyStateMachine, (src) => children.get(src)?.name ?? src),
    source: { workflow, actor: name || undefined },
  }));
}

/** The machines that drive the runtime, and then the workflows' own, as plain data for drawing. */
export function charts(definitions: Iterable<Caller> = []): Chart[] {
  return [
    ...Object.entries(MACHINES).map(([name, machine]) => toChart(name as MachineName, machine)),
    ...[...definitions].filter((each) => each instanceof CompiledWorkflow).flatMap(chartsOfWorkflow),
  ];
}
