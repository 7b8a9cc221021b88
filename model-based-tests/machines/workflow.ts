import type { WorkflowContext } from '../../machines/workflow-setup.ts';
import { workflow } from '../../machines/workflow.ts';
import { childDone, type Spec } from './spec.ts';

const call = { id: 'a', digest: 'digest', readOnly: false };
const stepped = (change: object) => ({
  type: 'stepped',
  started: [],
  stopped: [],
  awaited: { events: [] },
  ...change,
});
const WHILE_ACTIVE = ['stepped', 'done call', 'approved', 'pause', 'complete', 'fail', 'cancel'];

export const workflowSpec: Spec = {
  machine: workflow,
  events: [
    ...['rested', 'complete', 'pause', 'resume', 'cancel'].map((type) => ({ type })),
    stepped({ started: [call] }),
    stepped({ stopped: ['a'], awaited: { events: ['go'], timerAt: 100 } }),
    { type: 'judged', verdict: { id: 'a', decision: 'hold' } },
    { type: 'judged', verdict: { id: 'a', decision: 'deny' } },
    { type: 'approved', id: 'a' },
    { type: 'deadline', at: 100 },
    { type: 'fail', error: { code: 'machine_error', message: 'A guard threw.' } },
    childDone('call.0', { id: 'a', outcome: 'succeeded' }),
  ],
  neverTaken: [
    { type: 'deadline', at: 99 },
    { type: 'judged', verdict: { id: 'never made', decision: 'hold' } },
  ],
  essenceOf: ({ calls, ...rest }: WorkflowContext) => [
    calls.slice(0, 2).map((each) => each.needsVerdict),
    rest,
  ],
  accepts: {
    'active.stepping': [...WHILE_ACTIVE, 'rested'],
    'active.judging': [...WHILE_ACTIVE, 'judged'],
    'active.waiting': [...WHILE_ACTIVE, 'deadline'],
    paused: ['done call', 'approved', 'resume', 'fail', 'cancel'],
    stopping: ['done call', 'cancel'],
  },
};
