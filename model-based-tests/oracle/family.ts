// P13: what the public API must say of a parent and its child, once the mail between them has been taken.
import { isDeepStrictEqual } from 'node:util';
import type { Run } from '../../actors/api/shapes.ts';
import { demand } from './demand.ts';

export function checkFamily(parent: Run, child: Run, inbox: string[]): void {
  const adopted = parent.receipt.filter(({ runId }) => runId === child.id);
  const lines = child.receipt.map((line) => ({ ...line, runId: child.id }));
  demand(
    isDeepStrictEqual(adopted, lines),
    "P13: the parent's receipt does not show what its child changed.",
  );

  const shown = parent.requests.filter(({ runId }) => runId === child.id);
  demand(isDeepStrictEqual(shown, child.requests), "P13: the parent does not show its child's requests.");
  const listed = parent.requests.map(({ id }) => id);
  demand(
    isDeepStrictEqual(inbox.toSorted(), listed.sort()),
    'P13: the inbox does not list each request once.',
  );

  if (child.finishReason) {
    demand(parent.blockedOn?.reason !== 'child', 'P13: the parent waits for a child that has ended.');
    demand(parent.usage.toolCalls > child.usage.toolCalls, "P13: the parent's usage leaves out its child's.");
  } else {
    demand(!parent.finishReason, `P13: the child outlives its ${parent.status} parent.`);
    // A child that waits for a person takes a pause only once they have answered.
    const isPausing = parent.status === 'paused' && child.status === 'waiting';
    demand(
      parent.status === child.status || isPausing,
      `P13: the parent is ${parent.status}, and its child ${child.status}.`,
    );
  }
}
