import { agentLoop } from '../../machines/agent-loop.ts';
import { retry } from '../../machines/retry.ts';
import { session } from '../../machines/session.ts';
import { callCharts } from '../calls/charts.ts';
import type { Chart, StoredActor } from '../kernel/snapshot.ts';

/** Version 1 of `retry` did not know what it was retrying. Only its parent's state tells. */
function withWork(parent: StoredActor, name: string): StoredActor {
  const child = parent.children?.retry;
  if (!child) return parent;
  const context = { ...child.context, work: { name, key: 'migrated' } };
  return { ...parent, children: { ...parent.children, retry: { ...child, context } } };
}

/** The charts of an agent's session. A change to one's states or context keys needs a migration here. */
export const agentCharts: Chart[] = [
  { machine: session, migrations: [(actor) => withWork(actor, 'compact')] },
  {
    machine: agentLoop,
    migrations: [
      ({ context: { requests, ...context }, ...loop }) =>
        withWork(
          { ...loop, context: { ...context, modelCalls: requests } },
          typeof loop.state === 'object' && 'generate' in loop.state ? 'explain' : 'plan',
        ),
    ],
  },
  // Its parents add `work`.
  { machine: retry, migrations: [(actor) => actor] },
  ...callCharts,
];
