// How handlers reach one call: its actor in the tree, and what the journal holds of it.
import type { ActorRefFrom } from 'xstate';
import type { approval } from '../../machines/approval.ts';
import { toolCall } from '../../machines/tool-call.ts';
import { childrenOf, type Tree } from '../kernel/tree.ts';
import { type InSession, missing } from '../runs/active-run.ts';
import type { CallView } from '../runs/view.ts';

export type CallActor = ActorRefFrom<typeof toolCall>;
export type ApprovalActor = ActorRefFrom<typeof approval>;

/** The calls that have not ended, in the order in which they were made. */
export function callsIn(tree: Tree): CallActor[] {
  return tree.actorsOf(toolCall);
}

export function findCall(tree: Tree, id: string): CallActor | undefined {
  return callsIn(tree).find((call) => call.getSnapshot().context.id === id);
}

export function approvalOf(call: CallActor): ApprovalActor | undefined {
  return childrenOf(call).approval as ApprovalActor | undefined;
}

/** A call that is open, or that the commit in progress has ended. */
export function callOf({ state }: Pick<InSession, 'state'>, id: string): CallView {
  const { calls, changedCalls } = state.control.view;
  return calls.get(id) ?? changedCalls.get(id) ?? missing(`call ${id}`);
}
