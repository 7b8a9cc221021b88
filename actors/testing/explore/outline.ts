// A machine with its code taken out, to explore without samples. Each transition becomes an event of its own, so
// the outline can do all that the machine can: a state that it cannot reach, or cannot finish from, is a true fault.
import {
  and,
  type AnyStateMachine,
  type AnyStateNode,
  type AnyTransitionDefinition,
  createMachine,
  fromPromise,
  or,
  stateIn,
} from 'xstate';
import type { Source } from '../../workflow/engine/catalog.ts';
import { rootOf, statesOf } from './chart.ts';
import { type Samples, sentenceOfTimer } from './system.ts';

export function outlineOf(source: Source): Samples & { machine: AnyStateMachine } {
  const sentences = new Map<string, string>();
  const actors: Record<string, ReturnType<typeof fromPromise>> = {};

  function configOf(node: AnyStateNode): object {
    const { id, type, history, config } = node;
    const choices = [...node.transitions.values(), node.always ?? []];
    const on = choices.flatMap(takeable).map((transition) => {
      const { target, reenter, eventType } = transition;
      const event = `t${sentences.size}`;
      sentences.set(event, sentenceOf(transition, source));
      const guard = eventType === `xstate.done.state.${id}` ? isDone(node) : undefined;
      // Without an action, XState would not count a transition that has no target.
      return [event, { target: target?.map(referenceTo), reenter, guard, actions() {} }];
    });
    // Only a call that has no `onError` is kept, so that its failure is found.
    const invoke = node.invoke.flatMap(({ id: actorId, src }) => {
      const callee = source.children.get(src);
      if (callee?.kind !== 'call' || handles(node, `xstate.error.actor.${actorId}`)) return [];
      actors[callee.name] ??= fromPromise<unknown, unknown>(() => Promise.resolve());
      return { src: callee.name };
    });
    const initial = typeof config.initial === 'object' ? config.initial.target : config.initial;
    const states = Object.entries<AnyStateNode>(node.states).map(([key, child]) => [key, configOf(child)]);
    const structure = { id, type, history, initial, target: config.target };
    return { ...structure, invoke, on: Object.fromEntries(on), states: Object.fromEntries(states) };
  }

  const machine = createMachine(configOf(rootOf(source)), { actors });
  return { machine, sentences, events: [...sentences.keys()].map((type) => ({ type })) };
}

function referenceTo({ id }: AnyStateNode): string {
  return `#${id.replaceAll(/[.\\]/g, '\\$&')}`;
}

/** No branch after an unguarded one is ever taken. */
function takeable(branches: AnyTransitionDefinition[]): AnyTransitionDefinition[] {
  const last = branches.findIndex(({ guard }) => !guard);
  return last < 0 ? branches : branches.slice(0, last + 1);
}

function isDone(node: AnyStateNode): ReturnType<typeof stateIn> {
  if (node.type === 'final') return stateIn(referenceTo(node));
  if (node.type === 'parallel') return and(statesOf(node).map(isDone) as never);
  return or(
    statesOf(node)
      .filter(({ type }) => type === 'final')
      .map(isDone) as never,
  );
}

/** A region beside the state may handle the error too. */
function handles(node: AnyStateNode, eventType: string): boolean {
  const matches = (descriptor: string): boolean =>
    descriptor === eventType || (descriptor.endsWith('*') && eventType.startsWith(descriptor.slice(0, -1)));
  const takes = (each: AnyStateNode): boolean => each.transitions.keys().some(matches);
  const takesBelow = (each: AnyStateNode): boolean => takes(each) || statesOf(each).some(takesBelow);
  for (let above = node.parent; above; above = above.parent) {
    if (above.type === 'parallel' ? takesBelow(above) : takes(above)) return true;
  }
  return takesBelow(node);
}

function sentenceOf({ eventType, source: node }: AnyTransitionDefinition, source: Source): string {
  const state = node.path.join('.') || node.id;
  for (const { id, src } of node.invoke) {
    const actor = source.children.get(src)?.name ?? id;
    if (eventType === `xstate.done.actor.${id}`) return `${actor} succeeds.`;
    if (eventType === `xstate.error.actor.${id}`) return `${actor} fails.`;
  }
  const after = node.after.find((each) => each.eventType === eventType);
  if (after) return sentenceOfTimer(after.delay);
  if (eventType.startsWith('xstate.done.state.')) return `${state} is done.`;
  return eventType ? `The event "${eventType}" arrives.` : `${state} takes an eventless transition.`;
}
