// How a child run is tied to its ancestors: the ids that it gets, the tags that find it, and its reports.
import type { Run } from '../api/shapes.ts';
import type { SessionKey } from '../stores/store.ts';
import type { Ancestor } from './messages.ts';
import { rowOf } from './rows.ts';
import type { Profile, Transaction } from './services.ts';
import { openRequestOf } from './view.ts';

export const tag = {
  labelled: (label: string): string => `label:${label.toWellFormed()}`,
  childOf: (runId: string): string => `parent:${runId}`,
  descendantOf: (rootSessionId: string): string => `family:${rootSessionId}`,
};

/** A child shows its root's labels, but is found only through its root. */
export function tagsOf({ ancestors = [] }: Profile, labels: Run['labels'] = {}): string[] {
  const [root, parent] = [ancestors[0], ancestors.at(-1)];
  if (root && parent) return [tag.childOf(parent.runId), tag.descendantOf(root.sessionId)];
  return Object.entries(labels).map((entry) => tag.labelled(entry.join(':')));
}

/** Made from the call's id, so that the call names its child before that exists. */
export function childIdsOf(callId: string): { runId: string; sessionId: string } {
  const unique = callId.replace(/^call_/, '');
  return { runId: `run_${unique}`, sessionId: `ses_${unique}` };
}

/** A child's request bears its run's id, so that a reply given through an ancestor finds it. */
export function newRequestId({ services, state, tree }: Transaction): string {
  return `req_${services.env.id()}${state.profile.ancestors ? `.${tree.work.runId}` : ''}`;
}

export function childRunOfRequest(requestId: string): string | undefined {
  return /^req_\w+\.(run_\w+)$/.exec(requestId)?.[1];
}

export function sessionOfAncestor({ sessionId, agent }: Ancestor, tenant: string | undefined): SessionKey {
  return { id: sessionId, agent, tenant };
}

/** The untrusted content that the session has read, named so that another run's request can point to it. */
export function untrustedIn({ view, state }: Transaction, runId: string): string | undefined {
  return view.untrusted && `${view.untrusted.source}, by way of ${state.key.agent}'s run ${runId}`;
}

/**
 * Sends the parent what this commit changed of the child's status, requests or receipt. Usage goes along, but
 * is no reason for a report, or every step of a child would cost its parent a commit.
 */
export function reportToParent(tx: Transaction): void {
  const { state, view, tree, records } = tx;
  const parent = state.profile.ancestors?.at(-1);
  if (!parent) return;
  const childRunId = childIdsOf(parent.callId).runId;
  const entries = records.map(({ entry }) => entry);
  const lines = [...view.changedLines.values()].map(({ line }) => ({ runId: childRunId, ...line }));
  const hasNews =
    lines.length > 0 ||
    tree.work.status !== tx.workBefore.status ||
    entries.some(
      ({ type }) => type === 'run.ended' || type === 'child.changed' || type.startsWith('request.'),
    );
  if (!hasNews) return;

  const corrections = entries
    .filter((entry) => entry.type === 'run.corrected')
    .map(({ output: _output, artifacts: _artifacts, own: _own, ...correction }) => ({
      childRunId,
      ...correction,
    }));
  const run = view.runs.get(childRunId);
  const own = [...view.calls.values()].flatMap((call) => openRequestOf(call) ?? []);
  const child: Run | undefined = run && {
    ...rowOf(state, run, tx.now(), undefined).run,
    requests: [...own, ...view.childRequests],
    receipt: run.ended ? run.receipt : [],
  };
  const progress = child && { status: child.status, requests: child.requests, usage: child.usage };
  tx.post(sessionOfAncestor(parent, state.key.tenant), {
    type: 'report',
    runId: parent.runId,
    callId: parent.callId,
    childRunId,
    lines,
    corrections,
    progress,
    cautions: run && view.cautionsOf(run),
    untrusted: untrustedIn(tx, childRunId),
    ended: run?.ended && child,
  });
}
