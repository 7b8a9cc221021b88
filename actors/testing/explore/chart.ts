// Reading a machine's definition.
import type { AnyStateMachine, AnyStateNode, StateValue } from 'xstate';
import type { Source } from '../../workflow/engine/catalog.ts';
import { isReserved } from '../../workflow/engine/engine.ts';

export function rootOf({ logic }: Source): AnyStateNode {
  return (logic as AnyStateMachine).root;
}

/** Without history states, which are never active. */
export function statesOf(node: AnyStateNode): AnyStateNode[] {
  return Object.values<AnyStateNode>(node.states).filter(({ type }) => type !== 'history');
}

export function activeIn(node: AnyStateNode, value: StateValue = {}): AnyStateNode[] {
  const below = typeof value === 'string' ? { [value]: {} } : value;
  const children = statesOf(node).filter(({ key }) => Object.hasOwn(below, key));
  return [node, ...children.flatMap((child) => activeIn(child, below[child.key]))];
}

/** A wildcard such as `parcel.*` is given as an event that matches it. */
export function eventTypesOf(node: AnyStateNode): Set<string> {
  const own = [...node.transitions.keys()].map((type) => type.replace('*', 'any'));
  const below = statesOf(node).flatMap((child) => [...eventTypesOf(child)]);
  return new Set([...own.filter((type) => !isReserved(type)), ...below]);
}
