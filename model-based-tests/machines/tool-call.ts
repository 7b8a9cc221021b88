import type { CallContext } from '../../machines/tool-call-types.ts';
import { toolCall } from '../../machines/tool-call.ts';
import { childDone, type Spec } from './spec.ts';

const TIMEOUT_MS = 100;

const dispatches = [
  { tier: 'low' },
  { tier: 'mid' },
  { tier: 'high' },
  { tier: 'mid', simulate: true },
  { tier: 'mid', idempotent: true },
  { tier: 'mid', reconcilable: true },
  { tier: 'mid', cancellable: true },
  { tier: 'low', childRunId: 'child' },
].map((facts) => ({ type: 'dispatch', dispatch: { at: 0, timeoutMs: TIMEOUT_MS, ...facts } }));

const IDLE = ['refuse', 'cancel', 'ask'];
/** From the tool, and from `finishCall`. */
const RESULTS = ['returned', 'finish'];
const DELEGATED = ['returned', 'pause', 'resume', 'cancel'];

export const toolCallSpec: Spec = {
  machine: toolCall,
  inputs: [true, false].map((readOnly) => ({
    id: 'call',
    digest: 'digest',
    readOnly,
    retrieval: false,
    delegates: false,
  })),
  events: [
    { type: 'ask', requestId: 'request', expiresAt: 1000 },
    { type: 'approved', digest: 'digest' },
    ...dispatches,
    { type: 'refuse', outcome: 'denied' },
    { type: 'supersede' },
    { type: 'cancel' },
    { type: 'returned', attempt: 1, outcome: 'succeeded' },
    { type: 'returned', attempt: 1, outcome: 'failed' },
    { type: 'lost', at: 0, loss: 'crash' },
    { type: 'lost', at: 0, loss: 'timeout' },
    ...['applied', 'not_applied', 'unknown'].map((outcome) => ({ type: 'reconciled', askedAt: 0, outcome })),
    { type: 'reconciled', askedAt: TIMEOUT_MS, outcome: 'not_applied' },
    { type: 'resolve', outcome: 'applied' },
    { type: 'resolve', outcome: 'not_applied' },
    { type: 'deadline', at: TIMEOUT_MS },
    { type: 'suspend', at: 0, timeoutMs: TIMEOUT_MS },
    { type: 'finish', outcome: 'succeeded' },
    { type: 'finish', outcome: 'failed' },
    { type: 'childChanged', isWaiting: true },
    { type: 'childChanged', isWaiting: false },
    ...['notified', 'pause', 'resume'].map((type) => ({ type })),
    childDone('approval', { outcome: 'executed' }),
    childDone('approval', { outcome: 'rejected' }),
  ],
  neverTaken: [
    { type: 'deadline', at: -1 },
    // The failure of some other attempt says nothing of this one. A child has only the one.
    { type: 'returned', attempt: -1, outcome: 'failed', exceptIn: 'delegated' },
  ],
  essenceOf: (call: CallContext) => [call.dispatch, call.checks, call.attempt, call.cancels, call.isFinished],
  accepts: {
    'idle.frozen': [...IDLE, 'dispatch'],
    'idle.gated.asking': [...IDLE, 'approved', 'supersede', 'done approval'],
    'idle.gated.approved': [...IDLE, 'dispatch', 'supersede', 'done approval'],
    'running.executing': [...RESULTS, 'lost', 'cancel', 'suspend'],
    'running.simulating': RESULTS,
    'running.replaying': [...RESULTS, 'lost', 'cancel', 'suspend'],
    'running.aborting': [...RESULTS, 'lost', 'suspend'],
    'running.notifying': [...RESULTS, 'lost', 'notified'],
    'running.suspended': [...RESULTS, 'cancel', 'deadline'],
    'running.collecting': RESULTS,
    'running.inDoubt.reconciling': [...RESULTS, 'cancel', 'reconciled', 'lost'],
    'running.inDoubt.settling': [...RESULTS, 'cancel', 'deadline'],
    'running.inDoubt.unknown': [...RESULTS, 'cancel', 'resolve'],
    'delegated.working': [...DELEGATED, 'childChanged'],
    'delegated.waiting': [...DELEGATED, 'childChanged'],
    'delegated.cancelling': DELEGATED,
  },
};
