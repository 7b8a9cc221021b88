import { approval } from '../../machines/approval.ts';
import { toolCall } from '../../machines/tool-call.ts';
import type { Chart } from '../kernel/snapshot.ts';

export const callCharts: Chart[] = [
  // Version 2 only adds a state, and context that may be absent.
  { machine: approval, migrations: [(actor) => actor] },
  {
    machine: toolCall,
    migrations: [
      // Version 1 counted replays in a child actor, as well as in `attempt`.
      ({ children: { retry: _retry, ...children } = {}, ...call }) => ({ ...call, children }),
    ],
  },
];
